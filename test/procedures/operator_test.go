package procedures

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/goccy/go-yaml"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// block is a fenced block of the runbook.
type block struct{ language, text string }

// readProcedures returns each procedure's blocks, by its heading.
func readProcedures(t *testing.T) map[string][]block {
	text, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	_, all, _ := strings.Cut(string(text), "\n## Procedures\n")
	procedures := map[string][]block{}
	for _, section := range strings.Split(all, "\n### ")[1:] {
		heading, _, _ := strings.Cut(section, "\n")
		for _, found := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(section, -1) {
			procedures[heading] = append(procedures[heading], block{found[1], found[2]})
		}
	}
	return procedures
}

// operator follows one procedure, beside a running weir.
type operator struct {
	*rig.Rig
	t     *testing.T
	topic *rig.Topic
	weir  *rig.Weir
	// pipeline is what the config at path has.
	pipeline rig.Keys
	path     string
	// blocks are those that are still to be followed, and blanks are pairs of a name in them and its value here.
	blocks []block
	blanks []string
}

// newOperator starts with a pipeline that has delivered the orders 1 to 4, which are two on each of 1 and 2 March.
func newOperator(t *testing.T, blocks []block) *operator {
	o := &operator{Rig: rig.New(t), t: t, blocks: blocks, blanks: []string{"events.", rig.Dataset + "."}}
	o.topic = o.Topic(2)
	o.pipeline = rig.Keys{"name": "orders", "group": o.Group, "topics": []string{o.topic.Name}, "format": "json", "outputs": []rig.Keys{{"table": "orders"}}}
	o.path = o.Config(nil, rig.Config{Top: rig.Keys{"pipelines": []rig.Keys{o.pipeline}}})
	o.weir = o.Start("run", "-c", o.path)
	o.order(1, 1, 2)
	o.order(2, 3, 4)
	o.topic.AwaitCommitted()
	return o
}

func (o *operator) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func noonOf(day int) time.Time { return time.Date(2026, 3, day, 12, 0, 0, 0, time.UTC) }

// order sends orders on a day of March.
func (o *operator) order(day int, ids ...int32) {
	for _, id := range ids {
		o.topic.Produce(&kgo.Record{Partition: id % 2, Value: fmt.Appendf(nil, `{"id":%d}`, id), Timestamp: noonOf(day)})
	}
}

// next takes the procedure's next block, which must be in a language.
func (o *operator) next(language string) string {
	o.t.Helper()
	if len(o.blocks) == 0 || o.blocks[0].language != language {
		o.t.Fatalf("want a block of %s, and what is left is %v", language, o.blocks)
	}
	text := o.blocks[0].text
	o.blocks = o.blocks[1:]
	return strings.NewReplacer(o.blanks...).Replace(text)
}

// configure gives the pipeline the next block's keys.
func (o *operator) configure() {
	o.t.Helper()
	var changes rig.Keys
	o.must(yaml.Unmarshal([]byte(o.next("yaml")), &changes))
	o.change(changes)
}

// change gives the pipeline some keys, and waits until weir has started it anew.
func (o *operator) change(changes rig.Keys) {
	o.t.Helper()
	restarts := func() (n int) {
		for _, line := range o.weir.Logged("the config is reloaded") {
			n += strings.Count(fmt.Sprint(line["started"]), "orders")
		}
		return n
	}
	before := restarts()
	maps.Copy(o.pipeline, changes)
	o.must(os.Rename(o.Config(nil, rig.Config{Top: rig.Keys{"pipelines": []rig.Keys{o.pipeline}}}), o.path))
	o.weir.Signal(syscall.SIGHUP)
	o.Await(func() error { return rig.Want(restarts() > before, "weir has not reloaded") })
}

// run runs the next block's commands, which must succeed, and returns what they printed.
func (o *operator) run() (printed string) {
	o.t.Helper()
	for line := range strings.Lines(o.next("sh")) {
		printed += o.command(0, strings.TrimPrefix(line, "weir "))
	}
	return printed
}

func (o *operator) command(code int, line string) (printed string) {
	o.t.Helper()
	w := o.Start(append(strings.Fields(line), "-c", o.path)...)
	w.ExpectExit(code)
	return w.Stdout() + w.Stderr()
}

// query runs GoogleSQL, and returns its rows.
func (o *operator) query(sql string) (rows [][]any) {
	o.t.Helper()
	client, err := table.Open(table.Config{EmulatorHTTP: o.BigQuery.HTTPAddr(), EmulatorGRPC: o.BigQuery.GRPCAddr()})
	o.must(err)
	err = client.Query(o.t.Context(), rig.Project, sql, nil, func(row []any) error {
		rows = append(rows, row)
		return nil
	})
	o.must(errors.Join(err, client.Close()))
	return rows
}

// expectIDs waits until the pipeline has caught up, and compares a table's orders.
func (o *operator) expectIDs(table, want string) {
	o.t.Helper()
	o.topic.AwaitCommitted()
	o.expect("the ids in "+table, o.Query("select group_concat(id, ' ') from (select id from %s order by id)", table)[0][0], want)
}

func (o *operator) expect(what string, got any, want string) {
	o.t.Helper()
	if fmt.Sprint(got) != want {
		o.t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func (o *operator) expectSaid(printed, part string) {
	o.t.Helper()
	if !strings.Contains(printed, part) {
		o.t.Errorf("%q is not in:\n%s", part, printed)
	}
}

func (o *operator) partitioningOf(table string) *bigquery.TimePartitioning {
	metadata, err := o.Dataset().Table(table).Metadata(o.t.Context())
	o.must(err)
	return metadata.TimePartitioning
}
