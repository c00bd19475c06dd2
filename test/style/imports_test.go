package style

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// names is a list of patterns. One that ends in /... also takes all below it, and one that
// begins with - takes back what it matches. Our own packages and files go by their path in
// the repository. A use of time.Now counts as an import of that name, and so for all of time and fmt.
type names string

const (
	inputOutput names = "os/... net/... syscall io/fs io/ioutil log/... database/... fmt.Print fmt.Printf fmt.Println " +
		"github.com/twmb/franz-go/... cloud.google.com/... google.golang.org/api/... google.golang.org/grpc/... gocloud.dev/... modernc.org/... go.uber.org/zap/..."
	clock   names = "time.Now time.Since time.Until time.Sleep time.After time.AfterFunc time.Tick time.NewTicker time.NewTimer"
	schemas names = "descriptor/... internal/record/model internal/record/tape internal/record/layout"
	product names = "... -test/... -internal/testkit/..."
)

// rule says that no file among from has any of never. Test files are free.
type rule struct {
	says        string
	from, never names
	// indirectly also follows the imports of our own packages.
	indirectly bool
	// breach is a file and an import that the rule must catch.
	breach [2]string
}

var rules = []rule{
	{
		says: "worker knows no schema and no consumer",
		from: "worker/...", never: schemas + " consumer/... internal/sink/table", indirectly: true,
		breach: [2]string{"worker/pool.go", "internal/record/raw"},
	},
	{
		says: "consumer is handed its row function, and knows no descriptor, worker or table",
		from: "consumer/...", never: "descriptor/... worker/... quality/... internal/sink/table internal/record/layout", indirectly: true,
		breach: [2]string{"consumer/poll.go", "internal/sink/deadletter"},
	},
	{
		says: "committer reaches Kafka and BigQuery only through the interfaces that it is given",
		from: "committer/...", never: inputOutput, indirectly: true,
		breach: [2]string{"committer/committer.go", "internal/client/cluster"},
	},
	{
		says: "committer's deciding core reads no clock and waits for nothing",
		from: "committer/... -committer/committer.go -committer/publish.go", never: clock + " math/rand/... crypto/rand", indirectly: true,
		breach: [2]string{"committer/owner.go", "time.Now"},
	},
	{
		says: "quality does no I/O",
		from: "quality/...", never: inputOutput, indirectly: true,
		breach: [2]string{"quality/store.go", "net/http"},
	},
	{
		says: "only the service runs a consumer, and only the pipeline handles its batches",
		from: product + " -internal/service -internal/pipeline -consumer/...", never: "consumer",
		breach: [2]string{"internal/sink/table/table.go", "consumer"},
	},
	{
		says: "the converter commits nothing and starts nothing, so that any command can build one",
		from: "internal/pipeline/convert", never: "consumer internal/pipeline internal/service/... internal/tool/...", indirectly: true,
		breach: [2]string{"internal/pipeline/convert/table.go", "internal/pipeline"},
	},
	{
		says: "the pipeline is one batch's way, and knows no service, monitor or tool",
		from: "internal/pipeline/...", never: "internal/service/... internal/monitor/... internal/tool/...",
		breach: [2]string{"internal/pipeline/ship.go", "internal/monitor/lag"},
	},
	{
		says:   "the parts know neither the config nor what wires them",
		from:   product + " -cmd/... -internal/config/... -internal/pipeline/... -internal/service/... -internal/tool/... -internal/monitor/watch",
		never:  "internal/config/... internal/pipeline/... internal/service/... internal/tool/...",
		breach: [2]string{"internal/monitor/check/check.go", "internal/config"},
	},
	{
		says: "cmd/weir is only flags and printing",
		from: "cmd/...", never: "consumer committer worker internal/sink/produce internal/schema/registry internal/client/bucket internal/record/tape database/... net/http " +
			"github.com/twmb/... cloud.google.com/... google.golang.org/... gocloud.dev/... modernc.org/...",
		breach: [2]string{"cmd/weir/run.go", "github.com/twmb/franz-go/pkg/kgo"},
	},
	{
		says: "the sandbox shares no encoding code with the sink, only the reading of files",
		from: "internal/sandbox/...", never: "consumer/... committer/... worker/... descriptor/... quality/... internal/... " +
			"-internal/sandbox/... -internal/schema/protosource -internal/support/textfile -internal/support/avrofile", indirectly: true,
		breach: [2]string{"internal/schema/protosource/set.go", "internal/record/decimal"},
	},
	{
		says: "the sink takes nothing from the sandbox",
		from: product + " -cmd/... -internal/tool/demo -internal/tool/preview -internal/sandbox/...", never: "internal/sandbox/...",
		breach: [2]string{"descriptor/decoder.go", "internal/sandbox/lax"},
	},
	{
		says: "product code imports no test helper",
		from: product + " -descriptor/internal/rowtest", never: "test/... internal/testkit/...",
		breach: [2]string{"internal/tool/demo/demo.go", "internal/testkit/rig"},
	},
	{
		says: "the binary links no test helper",
		from: "cmd/...", never: "testing", indirectly: true,
		breach: [2]string{"internal/service/service.go", "internal/testkit/offline"},
	},
}

func (n names) has(name string) (found bool) {
	for pattern := range strings.FieldsSeq(string(n)) {
		pattern, takesBack := strings.CutPrefix(pattern, "-")
		if top, below := strings.CutSuffix(pattern, "..."); name == pattern || below && strings.HasPrefix(name+"/", top) {
			found = !takesBack
		}
	}
	return found
}

// hasFile goes by the file's own path where a pattern names it, and otherwise by its package's.
func (n names) hasFile(file string) bool {
	return n.has(path.Dir(file)) && !slices.Contains(strings.Fields(string(n)), "-"+file)
}

// source is what the rules need of a Go file.
type source struct {
	imports []string
	// offers says that it exports a name from a package other than main.
	offers bool
}

// tree has every Go file that is no test, whatever its build tags, by path.
type tree map[string]source

func readTree(t *testing.T) tree {
	found := tree{}
	eachGoFile(t, func(name string, text []byte) {
		if !strings.HasSuffix(name, "_test.go") {
			found[name] = parseSource(t, text)
		}
	})
	return found
}

func parseSource(t *testing.T, text []byte) (s source) {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	check(t, err)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			imported, _ := strconv.Unquote(node.Path.Value)
			s.imports = append(s.imports, strings.TrimPrefix(imported, module))
		case *ast.SelectorExpr:
			if from, ok := node.X.(*ast.Ident); ok && (from.Name == "time" || from.Name == "fmt") {
				s.imports = append(s.imports, from.Name+"."+node.Sel.Name)
			}
		}
		return true
	})
	s.offers = file.Name.Name != "main" && ast.FileExports(file)
	return s
}

// breaches returns the chains of imports that break a rule.
func (all tree) breaches(r rule) (chains []string) {
	files := slices.Sorted(maps.Keys(all))
	inPackage := map[string][]string{}
	for _, file := range files {
		inPackage[path.Dir(file)] = append(inPackage[path.Dir(file)], file)
	}
	visited := map[string]bool{}
	var visit func(file, chain string)
	visit = func(file, chain string) {
		if visited[file] {
			return
		}
		visited[file] = true
		for _, imported := range all[file].imports {
			if r.never.has(imported) {
				chains = append(chains, chain+file+" > "+imported)
			} else if r.indirectly {
				for _, next := range inPackage[imported] {
					visit(next, chain+file+" > ")
				}
			}
		}
	}
	for _, file := range files {
		if r.from.hasFile(file) {
			visit(file, "")
		}
	}
	return chains
}

func TestImportsFollowTheDesign(t *testing.T) {
	t.Parallel()
	all := readTree(t)
	for _, r := range rules {
		for _, chain := range all.breaches(r) {
			t.Errorf("%s, but: %s", r.says, chain)
		}
		file := r.breach[0]
		imported := r.breach[1]
		planted := maps.Clone(all)
		planted[file] = source{imports: append(slices.Clone(all[file].imports), imported)}
		if _, exists := all[file]; !exists || len(planted.breaches(r)) <= len(all.breaches(r)) {
			t.Errorf("the rule that %s is out of date: %s is gone, or may import %s", r.says, file, imported)
		}
	}
}

func (all tree) importable() (packages []string) {
	for file, s := range all {
		if folder := path.Dir(file); s.offers && !slices.Contains(strings.Split(folder, "/"), "internal") {
			packages = append(packages, folder)
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}

func TestOnlyThePublicPackagesAreImportable(t *testing.T) {
	t.Parallel()
	all := readTree(t)
	expect(t, "the packages that other modules can import", all.importable(), slices.Sorted(slices.Values(public)))

	planted := tree{}
	for file, text := range map[string]string{
		"descriptor/avro/a.go":          "package avro; func Decode() {}",
		"descriptor/internal/avro/a.go": "package avro; func Decode() {}",
		"tools/a.go":                    "package main; func Decode() {}",
		"test/suite/doc.go":             "package suite",
	} {
		planted[file] = parseSource(t, []byte(text))
	}
	expect(t, "among planted packages", planted.importable(), []string{"descriptor/avro"})
}

// go install refuses a module that has either.
func TestTheModuleReplacesAndExcludesNothing(t *testing.T) {
	t.Parallel()
	directive := regexp.MustCompile(`(?m)^\s*(replace|exclude)[\s(].*`)
	text, err := os.ReadFile(filepath.Join(root, "go.mod"))
	check(t, err)
	if found := directive.Find(text); found != nil {
		t.Errorf("go.mod has %q", found)
	}
	for _, planted := range []string{"replace example.org/a => ../a", "replace (\n)", "exclude example.org/a v1.0.0"} {
		expect(t, "finds "+planted, directive.Match(fmt.Appendln(slices.Clone(text), planted)), true)
	}
}
