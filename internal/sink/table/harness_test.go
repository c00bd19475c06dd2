package table_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/offline"
	"github.com/weir/weir/worker"
)

const deadline = 45 * time.Second

func TestMain(m *testing.M) {
	// These tests mostly wait.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	offline.Main(m)
}

var evolve = layout.Policy{Evolve: true, OnUnmapped: layout.Drop}

// recordType has id, text and at, and then a string for each of more.
func recordType(more ...string) *model.Type {
	record := &model.Type{Kind: model.Record, Fields: []*model.Field{
		{Name: "id", Type: model.Scalar(model.Int)},
		{Name: "text", Type: model.Scalar(model.String), Nullable: true},
		{Name: "at", Type: model.Scalar(model.Timestamp), Nullable: true},
	}}
	for _, name := range more {
		record.Fields = append(record.Fields, &model.Field{Name: name, Type: model.Scalar(model.String), Nullable: true})
	}
	return record
}

// row encodes the first two fields of recordType. An empty text is NULL.
func row(id int, text string) []byte {
	data := protowire.AppendVarint([]byte{1 << 3}, uint64(id))
	if text == "" {
		return data
	}
	return protowire.AppendString(append(data, 2<<3|2), text)
}

func rows(n int, text string) (all [][]byte) {
	for id := range n {
		all = append(all, row(id, text))
	}
	return all
}

// world is a stand-in, a client of it, and a pool.
type world struct {
	*testing.T
	server *fakebq.Server
	client *table.Client
	pool   *worker.Pool

	mu     sync.Mutex
	errors []error
}

// newWorld also makes its test parallel.
func newWorld(t *testing.T, config worker.Config) *world {
	t.Parallel()
	server, err := fakebq.Start(fakebq.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	w := &world{T: t, server: server}
	w.client = w.open()
	config.OnError = func(_ worker.Destination, err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.errors = append(w.errors, err)
	}
	w.pool = worker.New(config)
	var running sync.WaitGroup
	running.Go(func() { w.pool.Run(t.Context()) })
	t.Cleanup(running.Wait)
	w.rest("POST", "", `{"datasetReference": {"projectId": "p", "datasetId": "d"}}`)
	return w
}

func (w *world) open() *table.Client {
	client, err := table.Open(table.Config{EmulatorHTTP: w.server.HTTPAddr(), EmulatorGRPC: w.server.GRPCAddr()})
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { _ = client.Close() })
	return client
}

// rest is an operator's call, to a path below the project's datasets.
func (w *world) rest(method, path, body string) string {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), method, "http://"+w.server.HTTPAddr()+"/bigquery/v2/projects/p/datasets"+path, strings.NewReader(body))
	if err != nil {
		w.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= 300 {
		w.Fatalf("%s %s: %s, %v", method, path, answer, err)
	}
	return string(answer)
}

// create makes table t as an operator would, with an id and the given fields.
func (w *world) create(fields string) {
	w.Helper()
	w.rest("POST", "/d/tables", `{"tableReference": {"projectId": "p", "datasetId": "d", "tableId": "t"},
		"schema": {"fields": [{"name": "id", "type": "INTEGER"}, `+fields+`]}}`)
}

func named(name string) table.Name { return table.Name{Project: "p", Dataset: "d", Table: name} }

func (w *world) prepare(name string, more ...string) *table.Prepared {
	w.Helper()
	prepared, err := w.client.Table(named(name)).Prepare(w.Context(), recordType(more...), evolve, table.Spec{PartitionColumn: "at"})
	if err != nil {
		w.Fatal(err)
	}
	return prepared
}

// send returns a function that waits for the receipt.
func (w *world) send(to *table.Prepared, rows ...[]byte) func() worker.Receipt {
	return w.sendTo(to.Stream, rows...)
}

func (w *world) sendTo(to worker.Destination, rows ...[]byte) func() worker.Receipt {
	done := make(chan worker.Receipt, 1)
	w.pool.Submit(context.Background(), worker.Delivery{To: to, Rows: rows, Done: func(r worker.Receipt) { done <- r }})
	return func() worker.Receipt {
		w.Helper()
		select {
		case receipt := <-done:
			return receipt
		case <-time.After(deadline):
			w.Fatalf("no receipt; the troubles are %v", w.pool.Troubles())
			return worker.Receipt{}
		}
	}
}

// expect checks how many rows were stored, and which were refused as their own fault.
func (w *world) expect(receipt worker.Receipt, stored int, refused ...int) {
	w.Helper()
	var got []int
	for _, refusal := range receipt.Refused {
		got = append(got, refusal.Row)
	}
	if receipt.Stored != stored || !slices.Equal(got, refused) {
		w.Errorf("got %+v, want %d stored and %v refused", receipt, stored, refused)
	}
}

// expectRows checks that a table has n rows, with n ids.
func (w *world) expectRows(name string, n int) {
	w.Helper()
	result, err := w.server.Query(w.Context(), "select count(*), count(distinct id) from "+name)
	if err != nil {
		w.Fatal(err)
	}
	got := fmt.Sprint(result.Rows[0])
	want := fmt.Sprint([]int{n, n})
	if got != want {
		w.Errorf("%s has rows and ids %s, want %s", name, got, want)
	}
}

func (w *world) await(what string, reached func() bool) {
	w.Helper()
	for began := time.Now(); !reached(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > deadline {
			w.Fatalf("waited in vain for %s; the errors were %v", what, w.failures())
		}
	}
}

func (w *world) failures() []error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.errors)
}

func (w *world) awaitFailure(class fault.Class, id fault.ID) {
	w.Helper()
	w.await(string(id), func() bool {
		return slices.ContainsFunc(w.failures(), func(err error) bool { return fault.Of(err).Class == class && fault.Of(err).ID == id })
	})
}

// inEachChannel runs a test under each way in which BigQuery might deliver an error.
func inEachChannel(t *testing.T, test func(*world, fakebq.Outcomes)) {
	t.Parallel()
	for name, outcomes := range map[string]fakebq.Outcomes{
		"in band":          {Channel: fakebq.InBand},
		"rpc":              {Channel: fakebq.RPCLevel},
		"in band, vaguely": {Channel: fakebq.InBand, NoStorageErrors: true, AbsentTableNotFound: true, UnlistedRowErrors: true, NarrowPartitionWindow: true},
		"rpc, vaguely":     {Channel: fakebq.RPCLevel, NoStorageErrors: true, AbsentTableNotFound: true, UnlistedRowErrors: true, OmittedRequiredFailsDescriptor: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, worker.Config{})
			w.server.SetFaults(fakebq.Faults{Outcomes: outcomes})
			test(w, outcomes)
		})
	}
}
