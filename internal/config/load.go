package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/internal/support/suggest"
)

// Options change how a config is read. The zero value reads it as written.
type Options struct {
	LookupEnv func(string) (string, bool) // default os.LookupEnv
	Sandbox   *Sandbox
	Pipeline  string // keep only this one; the others are still checked
	// ContainerMemory is the limit on the process, in bytes, or 0 without one.
	ContainerMemory int64
	Groups          []string // keep only what reads as these consumer groups, and watch those that nothing does
}

// Sandbox replaces every cluster, registry and BigQuery endpoint, and drops
// their credentials. Brokers, project and dataset become optional.
type Sandbox struct {
	Kafka, BigQueryHTTP, BigQueryGRPC string // host:port
	Registry                          string // URL
}

// Load reads a file, or every *.yaml and *.yml of a folder. A folder's pipelines, checks
// and watches are joined, and each other block may stand in one file, or in several alike.
// The error is a Findings.
func Load(path string, opts Options) (*Config, error) { return newLoader(opts).load(path) }

// Peek returns as much of a config as can be read, whatever its mistakes. It is for offering names, not for running.
func Peek(path string) *Config {
	l := newLoader(Options{})
	_, _ = l.load(path)
	return l.config
}

func (l *loader) load(path string) (*Config, error) {
	var roots []*node
	l.config.source.root = path
	names := l.list(path)
	for _, name := range names {
		l.config.source.files.add(name)
		text, err := readLimited(name)
		if err != nil {
			l.unreadable(name, err)
		} else if root := parseFile(name, text, &l.findings); root != nil {
			roots = append(roots, root)
		}
	}
	return l.finish(roots, len(roots) == len(names))
}

// Parse reads text as if it were the file name. The error is a Findings.
func Parse(name string, text []byte, opts Options) (*Config, error) {
	l := newLoader(opts)
	root := parseFile(name, text, &l.findings)
	if root == nil {
		return nil, l.findings.sorted()
	}
	return l.finish([]*node{root}, true)
}

// loader gathers findings while it decodes and checks one config.
type loader struct {
	Options
	config   *Config
	findings Findings
	// broken holds the key paths whose mistake is already reported, so that it
	// does not come back as "missing" or as a conflict.
	broken map[string]bool
	// These are made when they are first needed, so that no check compares each pipeline with every other.
	topicReaders *readers
	tableWriters *writers
}

func newLoader(opts Options) *loader {
	if opts.LookupEnv == nil {
		opts.LookupEnv = os.LookupEnv
	}
	source := sourceMap{positions: map[string]position{}, pipelines: map[string]string{}, readOnce: map[string]string{}, files: Files{}}
	return &loader{Options: opts, config: &Config{source: source}, broken: map[string]bool{}}
}

func (l *loader) list(path string) []string {
	if !isFolder(path) {
		return []string{path}
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		l.unreadable(path, err)
		return nil
	}
	var names []string
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		ext := strings.ToLower(filepath.Ext(entry.Name()))
		if (ext == ".yaml" || ext == ".yml") && !strings.HasPrefix(entry.Name(), ".") && !isFolder(name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		l.findings.add(position{file: path}, "the folder has no *.yaml or *.yml file")
	}
	return names
}

// isFolder follows links, of which a mounted ConfigMap is made.
func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readLimited stops one byte past the limit, which is enough to refuse the file.
func readLimited(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

func (l *loader) unreadable(name string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; %s", err, whereElse(name))
	}
	l.findings.add(position{file: name}, "cannot read the config: %v", err)
}

// whereElse finds a missing file under another extension, such as the .txt that Notepad adds.
func whereElse(name string) string {
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	for _, other := range []string{stem + ".yaml", stem + ".yml", name + ".txt"} {
		if _, err := os.Stat(other); err == nil {
			return "name " + other + " with -c, if that is meant"
		}
	}
	return "go to its folder, or give its path with -c"
}

func (l *loader) finish(roots []*node, everyFileParsed bool) (*Config, error) {
	if len(roots) > 0 {
		root := l.merge(roots)
		l.config.source.positions[""] = root.at
		config := reflect.ValueOf(l.config).Elem()
		setDefaults(config)
		l.decodeStruct(root, config, "")
		// What seems missing may stand in the file that did not parse.
		if everyFileParsed {
			l.applySandbox()
			l.check()
			l.narrow()
			l.narrowToGroups()
		}
	}
	if len(l.findings) > 0 {
		return nil, l.findings.sorted()
	}
	return l.config, nil
}

// merge makes one top-level mapping of a folder's files.
func (l *loader) merge(roots []*node) *node {
	merged := &node{kind: mappingNode, at: roots[0].at}
	for _, root := range roots {
		for _, e := range root.entries {
			first := merged.find(e.key)
			switch {
			case strings.HasPrefix(e.key, "x-"): // a place to keep anchors
			case first == nil:
				merged.entries = append(merged.entries, e)
			case e.key != "pipelines" && e.key != "checks" && e.key != "watch":
				if !first.value.equal(e.value) {
					l.findings.add(e.at, "%q differs from the one at %s; keep it in one file, or make them the same", e.key, first.at.from(e.at))
				}
			case e.value.kind != listNode:
				l.findings.add(e.at, "%q must be a list", e.key)
			case first.value.kind == listNode:
				first.value = &node{kind: listNode, at: first.value.at, items: slices.Concat(first.value.items, e.value.items)}
			}
		}
	}
	return merged
}

func (l *loader) applySandbox() {
	s := l.Sandbox
	c := l.config
	if s == nil {
		return
	}
	redirect := func(k *Kafka) {
		*k = Kafka{Brokers: []string{s.Kafka}, SessionTimeout: k.SessionTimeout, GroupProtocol: k.GroupProtocol}
	}
	redirect(&c.Kafka)
	c.Registry = Registry{URL: s.Registry}
	for i := range c.Pipelines {
		c.Pipelines[i].Registry = nil
		if own := c.Pipelines[i].Kafka; own != nil {
			redirect(own)
		}
	}
	c.BigQuery.CredentialsFile = ""
	c.BigQuery.Impersonate = ""
	c.BigQuery.Emulator = &Emulator{HTTP: s.BigQueryHTTP, GRPC: s.BigQueryGRPC}
	c.BigQuery.Project = cmp.Or(c.BigQuery.Project, "sandbox")
	c.BigQuery.Dataset = cmp.Or(c.BigQuery.Dataset, "weir")
}

func (l *loader) narrow() {
	c := l.config
	if l.Pipeline == "" || len(c.Pipelines) == 0 {
		return
	}
	var names []string
	for i, p := range c.Pipelines {
		if p.Name == l.Pipeline {
			c.Pipelines = c.Pipelines[i : i+1]
			c.Checks = nil
			c.Watch = nil
			return
		}
		names = append(names, p.Name)
	}
	hint := cmp.Or(suggest.Hint(l.Pipeline, names), "; there is "+either(names))
	l.report("pipelines", "no pipeline is named %q%s", l.Pipeline, hint)
}
