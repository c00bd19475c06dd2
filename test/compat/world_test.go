package compat

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// ordersPipeline is the start of the pipeline in most samples. Its indented keys may follow.
const ordersPipeline = `
pipelines:
  - name: orders
    topics: [orders]
    format: json
`

// opening is when a topic's first record was made. Each of the next is a minute later.
var opening = time.Date(2026, 3, 1, 10, 0, 10, 0, time.UTC)

// world has a broker of its own, since the names in a sample are fixed. Its topic orders has one partition.
type world struct {
	*rig.Rig
	t        *testing.T
	dir      string
	producer *kgo.Client
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{Rig: rig.On(t, rig.OwnBroker(t)), t: t}
	w.dir = filepath.Dir(w.WriteFile("weir.yaml", ""))
	w.producer = w.Producer(kgo.ProducerBatchMaxBytes(16 << 20))
	w.createTopic("orders", nil)
	return w
}

func (w *world) createTopic(name string, settings map[string]*string) {
	w.t.Helper()
	_, err := w.Admin.CreateTopic(w.t.Context(), 1, 1, settings, name)
	check(w.t, err)
}

// configure writes weir.yaml, with the world's endpoints.
func (w *world) configure(text string) {
	w.WriteFile("weir.yaml", fmt.Sprintf(`
kafka: {brokers: [%q]}
bigquery: {project: %s, dataset: %s, emulator: {http: %q, grpc: %q}}
listen: 127.0.0.1:0
%s`, w.Broker, rig.Project, rig.Dataset, w.BigQuery.HTTPAddr(), w.BigQuery.GRPCAddr(), text))
}

// run expects a command to exit with a code.
func (w *world) run(code int, args ...string) *rig.Weir {
	w.t.Helper()
	process := w.Start(args...)
	process.ExpectExit(code)
	return process
}

func (w *world) drain() { w.t.Helper(); w.run(0, "run", "--until-caught-up") }

func (w *world) order(records ...*kgo.Record) { w.t.Helper(); w.send("orders", records) }

func (w *world) send(topic string, records []*kgo.Record) {
	w.t.Helper()
	for i, r := range records {
		r.Topic = topic
		r.Timestamp = opening.Add(time.Duration(i) * time.Minute)
	}
	check(w.t, w.producer.ProduceSync(w.t.Context(), records...).FirstErr())
}

func valued(values ...string) (records []*kgo.Record) {
	for _, value := range values {
		records = append(records, &kgo.Record{Value: []byte(value)})
	}
	return records
}

// awaitHold returns the trouble that holds the first pipeline, which must have this error id.
func (w *world) awaitHold(process *rig.Weir, id string) rig.Trouble {
	w.t.Helper()
	troubles := process.AwaitState("held").Troubles
	if len(troubles) != 1 || troubles[0].Error != id {
		w.t.Fatalf("held by %+v, want %s", troubles, id)
	}
	return troubles[0]
}

func expectSaid(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q does not say %q", text, want)
	}
}
