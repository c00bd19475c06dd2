package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	storage "cloud.google.com/go/bigquery/storage/apiv1"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/offline"
	"github.com/weir/weir/internal/testkit/rig"
)

var realProject = os.Getenv("WEIR_CONFORMANCE_PROJECT")

// patience bounds each wait for BigQuery to catch up with a change.
const patience = 10 * time.Minute

// weir returns the path of the binary.
var weir func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "weir-conformance-")
	if err != nil {
		panic(err)
	}
	if weir, err = rig.Build(dir); err != nil {
		panic(err)
	}
	var tests offline.Runner = m
	if realProject == "" {
		tests = offline.Guard(m)
	}
	code := tests.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// env is one test's BigQuery, with a dataset of its own.
type env struct {
	*testing.T
	project string
	server  *fakebq.Server // nil on a real project
	dir     string

	client  *bigquery.Client
	dataset *bigquery.Dataset
	managed *managedwriter.Client
	// rest and write are the generated clients, which hide no error behind a retry.
	rest  *bq.Service
	write *storage.BigQueryWriteClient
}

// anywhere starts a test that holds for BigQuery and the stand-in alike.
func anywhere(t *testing.T) *env {
	t.Helper()
	if realProject == "" {
		return standIn(t)
	}
	e := &env{T: t, project: realProject}
	e.connect(nil, func() []option.ClientOption { return nil })
	e.dataset = e.client.Dataset("weir_conformance_" + rand.Text())
	// The expiry tidies up after a run that is killed.
	e.ok(e.dataset.Create(t.Context(), &bigquery.DatasetMetadata{Location: "US", DefaultTableExpiration: 24 * time.Hour}))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
		defer cancel()
		e.ok(e.dataset.DeleteWithContents(ctx))
	})
	return e
}

// standIn starts a test of a fault, or of the stand-in's choice where BigQuery's answer is unknown.
func standIn(t *testing.T) *env {
	t.Helper()
	if realProject != "" {
		t.Skip("for the stand-in only")
	}
	e := &env{T: t, project: "any-project", dir: t.TempDir()}
	e.start()
	e.ok(e.dataset.Create(t.Context(), nil))
	return e
}

func (e *env) start() {
	server, err := fakebq.Start(fakebq.Options{Dir: e.dir})
	e.ok(err)
	e.Cleanup(func() { e.ok(server.Close()) })
	e.server = server
	e.connect([]option.ClientOption{
		option.WithHTTPClient(&http.Client{Transport: &http.Transport{}}),
		option.WithEndpoint("http://" + server.HTTPAddr() + "/bigquery/v2/"),
	}, e.dialStandIn)
	e.dataset = e.client.Dataset("events")
}

func (e *env) dialStandIn() []option.ClientOption {
	conn, err := grpc.NewClient(e.server.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	e.ok(err)
	return []option.ClientOption{option.WithGRPCConn(conn)}
}

func (e *env) restart() {
	e.ok(e.server.Close())
	e.start()
}

func (e *env) connect(rest []option.ClientOption, dial func() []option.ClientOption) {
	ctx := context.WithoutCancel(e.Context()) // clients keep it, and outlive the test into its cleanup
	client, err := bigquery.NewClient(ctx, e.project, rest...)
	e.ok(err)
	e.rest, err = bq.NewService(ctx, rest...)
	e.ok(err)
	managed, err := managedwriter.NewClient(ctx, e.project, dial()...)
	e.ok(err)
	write, err := storage.NewBigQueryWriteClient(ctx, dial()...)
	e.ok(err)
	write.CallOptions = new(storage.BigQueryWriteCallOptions)
	e.client = client
	e.managed = managed
	e.write = write
	e.Cleanup(func() {
		_ = client.Close()
		_ = managed.Close()
		_ = write.Close()
	})
}

// run is t.Run, for a subtest that shares the dataset.
func (e *env) run(name string, test func(*env)) {
	e.Run(name, func(t *testing.T) {
		sub := *e
		sub.T = t
		test(&sub)
	})
}

func (e *env) ok(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *env) equal(got, want any) {
	e.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
		e.Fatalf("-want +got:\n%s", diff)
	}
}

// until polls for something that takes time on the stand-in too.
func (e *env) until(what string, done func() bool) {
	e.Helper()
	pause := time.Millisecond
	limit := time.Minute
	if e.server == nil {
		pause = 2 * time.Second
		limit = patience
	}
	for deadline := time.Now().Add(limit); !done(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			e.Fatalf("gave up waiting until %s", what)
		}
	}
}

// settled waits out propagation on a real project. The stand-in gets one try.
func (e *env) settled(what string, done func() bool) {
	e.Helper()
	if e.server == nil {
		e.until(what, done)
	} else if !done() {
		e.Fatalf("it is not so that %s", what)
	}
}

func (e *env) outcomes(o fakebq.Outcomes) { e.server.SetFaults(fakebq.Faults{Outcomes: o}) }

func (e *env) inject(failures ...fakebq.Failure) {
	e.server.SetFaults(fakebq.Faults{Failures: failures})
}

type (
	column  = bq.TableFieldSchema
	columns = []*bq.TableFieldSchema
)

func col(name, columnType string, fields ...*column) *column {
	return &column{Name: name, Type: columnType, Fields: fields}
}

func mode(mode string, c *column) *column {
	c.Mode = mode
	return c
}

func withColumns(fields ...*column) *bq.Table {
	return &bq.Table{Schema: &bq.TableSchema{Fields: fields}}
}

func (e *env) insert(name string, table *bq.Table) (*bq.Table, error) {
	table.TableReference = &bq.TableReference{ProjectId: e.project, DatasetId: e.dataset.DatasetID, TableId: name}
	return e.rest.Tables.Insert(e.project, e.dataset.DatasetID, table).Context(e.Context()).Do()
}

func (e *env) patch(name string, change *bq.Table) (*bq.Table, error) {
	return e.rest.Tables.Patch(e.project, e.dataset.DatasetID, name, change).Context(e.Context()).Do()
}

func (e *env) get(name string) (*bq.Table, error) {
	return e.rest.Tables.Get(e.project, e.dataset.DatasetID, name).Context(e.Context()).Do()
}

// table creates a table that the Write API can see, and returns its name.
func (e *env) table(fields ...*column) string {
	e.Helper()
	return e.create(withColumns(fields...))
}

func (e *env) create(table *bq.Table) string {
	e.Helper()
	name := "t" + rand.Text()
	_, err := e.insert(name, table)
	e.ok(err)
	e.settled("the Write API sees the table", func() bool {
		_, err := e.write.GetWriteStream(e.Context(), &storagepb.GetWriteStreamRequest{Name: e.defaultStream(name)})
		return err == nil
	})
	return name
}

func (e *env) path(table string) string {
	return managedwriter.TableParentFromParts(e.project, e.dataset.DatasetID, table)
}

func (e *env) defaultStream(table string) string { return e.path(table) + "/streams/_default" }

// rows reads a table through tabledata.list, once it holds n rows.
func (e *env) rows(table string, n int) (rows [][]bigquery.Value) {
	e.Helper()
	e.settled("the table holds the expected number of rows", func() bool {
		rows = nil
		for it := e.dataset.Table(table).Read(e.Context()); ; {
			var row []bigquery.Value
			err := it.Next(&row)
			if errors.Is(err, iterator.Done) {
				e.Logf("read %d rows, expecting %d", len(rows), n)
				return len(rows) == n
			}
			e.ok(err)
			rows = append(rows, row)
		}
	})
	return rows
}

// holds checks the first column of a table of integers, in any order.
func (e *env) holds(table string, want ...int64) {
	e.Helper()
	var got []int64
	for _, row := range e.rows(table, len(want)) {
		got = append(got, row[0].(int64))
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(func(a, b int64) bool { return a < b })); diff != "" {
		e.Fatalf("-want +got:\n%s", diff)
	}
}

// refused checks a REST error's status and reason.
func (e *env) refused(err error, status int, reason string) {
	e.Helper()
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok || refusal.Code != status || len(refusal.Errors) == 0 || refusal.Errors[0].Reason != reason {
		e.Fatalf("got %v, want HTTP %d with the reason %s", err, status, reason)
	}
}

// errOf drops a call's result.
func errOf[T any](_ T, err error) error { return err }
