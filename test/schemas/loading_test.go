package schemas

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/backfill"
)

const (
	staging = "gs://acme-weir/staging"
	loaded  = "load: {staging: '" + staging + "', every: 1s}"
)

func (w *world) loadOften(faults fakebq.Faults) {
	faults.NoLoadRateLimit = true
	w.box.BigQuery().SetFaults(faults)
}

func (w *world) stagedFiles() []string {
	return slices.DeleteFunc(w.box.BigQuery().Objects(staging), func(name string) bool { return !strings.HasSuffix(name, ".avro") })
}

func (w *world) expectLoadedRows(want int64) {
	w.Helper()
	if got := w.box.BigQuery().Stats().LoadedRows; got != want {
		w.Errorf("jobs loaded %d rows, want %d", got, want)
	}
}

func (w *world) sendIDs(first, end int) {
	w.Helper()
	w.produce(schemaless, event(id), numbered(`{"id":%d}`, first, end)...)
}

func TestALoadedTableGrowsAsAStreamedOneDoes(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.loadOften(fakebq.Faults{})
		w.produce(f, event(id), `{"id":1}`)
		w.produce(f, basket, `{"id":2,"meta":{"shop":{"city":"Oslo"}},"lines":[{"sku":"a","cents":-1},{"sku":"b"}]}`)
		w.send("events", []byte("no record"))
		w.drain(events(f, loaded, ""))
		w.expectRows("events", `{"id":1}`, `{"id":2,"meta":{"shop":{"city":"Oslo"}},"lines":[{"sku":"a","cents":-1},{"sku":"b"}]}`)
		w.expectLoadedRows(2)
		w.expectLetters("")
		w.expectSame("staged files", w.stagedFiles(), nil)
	})
}

func TestOffsetsWaitForTheJob(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{LoadRunning: fakebq.Duration(patience)})
	w.sendIDs(0, 6)
	p := w.start(events(schemaless, loaded, ""))
	w.await("a job", func() bool { return w.box.BigQuery().Stats().JobGets > 3 })
	if status := p.status(); w.committed("events", "events") != 0 || status.LagRecords != 6 || len(status.Troubles) > 0 {
		w.Errorf("while the job runs, the status is %+v", status)
	}
	w.loadOften(fakebq.Faults{})
	w.catchUp()
	w.expectRows("events", numbered(`{"id":%d}`, 0, 6)...)
}

func TestAPipelineThatStreamsAgainLoadsWhatWasStaged(t *testing.T) {
	w := newWorld(t)
	w.sendIDs(0, 3)
	w.drain(events(schemaless, "", ""))
	w.loadOften(fakebq.Faults{LoadPending: fakebq.Duration(patience)})
	w.sendIDs(3, 9)
	p := w.start(events(schemaless, loaded, ""))
	w.await("a job", func() bool { return w.box.BigQuery().Stats().LoadJobs > 0 })
	p.stop()
	w.loadOften(fakebq.Faults{})
	w.sendIDs(9, 12)
	w.drain(events(schemaless, "", ""))
	w.expectRows("events", numbered(`{"id":%d}`, 0, 12)...)
}

func TestAFailedJobIsNoSuccessAndKeepsItsFiles(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallLoad, Code: codes.ResourceExhausted, Reason: "quotaExceeded"}}})
	w.sendIDs(0, 6)
	p := w.start(events(schemaless, loaded, ""))
	w.expectMentions(w.awaitTrouble(p).Cause, "quotaExceeded")
	if w.committed("events", "events") != 0 || len(w.stagedFiles()) == 0 {
		w.Error("the failed job's records were given up")
	}
	w.loadOften(fakebq.Faults{})
	w.catchUp()
	w.expectRows("events", numbered(`{"id":%d}`, 0, 6)...)
	w.expectLoadedRows(6)
}

func TestTheRecordThatFailsAJobIsFoundWithoutAnotherJob(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{})
	var records []*kgo.Record
	for _, place := range []string{"POINT(1 2)", "POLYGON((0 0, 1 1))", "POINT(3 4)"} {
		records = append(records, &kgo.Record{Value: fmt.Appendf(nil, `{"place":%q}`, place)})
	}
	w.sendRecords("events", records...)
	w.drain(events(schemaless, loaded, "columns: {types: {place: GEOGRAPHY}}"))
	w.expectResult(w.query("select message_offset from events"), `{"message_offset":0}`, `{"message_offset":2}`)
	w.expectLetters("row-refused")
	if stats := w.box.BigQuery().Stats(); stats.FailedLoadJobs != 1 || stats.LoadJobs > 2 {
		w.Errorf("the stand-in counted %+v", stats)
	}
}

func TestRecordsWhoseFilesWereDeletedAreReadAgain(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{LoadPending: fakebq.Duration(patience)})
	w.sendIDs(0, 6)
	w.start(events(schemaless, loaded, ""))
	w.await("a job", func() bool { return w.box.BigQuery().Stats().LoadJobs > 0 })
	for _, name := range w.stagedFiles() {
		w.must(w.box.BigQuery().DeleteObject(name))
	}
	w.loadOften(fakebq.Faults{})
	w.catchUp()
	w.expectRows("events", numbered(`{"id":%d}`, 0, 6)...)
}

func TestAColumnThatAvroCannotSpellIsNotDropped(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{})
	w.start(events(schemaless, loaded, ""))
	w.sendIDs(0, 3)
	w.catchUp()
	w.send("events", []byte(`{"id":3,"größe":4}`))
	w.catchUp()
	w.expectRows("events", append(numbered(`{"id":%d}`, 0, 3), `{"id":3,"größe":4}`)...)
	w.expectLoadedRows(3)
}

func TestATableThatTurnsOutToNeedStreamingIsStreamedFromTheOlderSchemaToo(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{})
	w.produce(jsonSchema, event(id), numbered(`{"id":%d}`, 0, 3)...)
	w.produce(jsonSchema, event(id, integer.called("größe")), numbered(`{"id":%d,"größe":1}`, 3, 6)...)
	w.drain(events(jsonSchema, loaded, ""))
	w.expectRows("events", append(numbered(`{"id":%d}`, 0, 3), numbered(`{"id":%d,"größe":1}`, 3, 6)...)...)
}

func TestWhatWasDroppedIsMadeAgainBeforeAJobCanDropItsValues(t *testing.T) {
	t.Parallel()
	for name, drop := range map[string]func(*world){
		"a column": func(w *world) {
			w.must(w.bigQuery().Tables.Delete(project, dataset, "events").Do())
			w.createTable("events", "other STRING")
		},
		"the table":   func(w *world) { w.must(w.bigQuery().Tables.Delete(project, dataset, "events").Do()) },
		"the dataset": func(w *world) { w.must(w.bigQuery().Datasets.Delete(project, dataset).DeleteContents(true).Do()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.loadOften(fakebq.Faults{})
			w.sendIDs(0, 3)
			w.start(events(schemaless, loaded, ""))
			w.catchUp()
			drop(w)
			w.sendIDs(3, 6)
			w.catchUp()
			w.expectRows("events", numbered(`{"id":%d}`, 3, 6)...)
		})
	}
}

func TestValuesThatAnAppendWouldRefuseFailNoJob(t *testing.T) {
	t.Parallel()
	for _, typ := range []string{"TIMESTAMP", "DATETIME", "DATE"} {
		t.Run(typ, func(t *testing.T) {
			w := newWorld(t)
			w.loadOften(fakebq.Faults{})
			w.createTable("other")
			_, err := w.bigQuery().Tables.Insert(project, dataset, &rest.Table{
				TableReference:   &rest.TableReference{ProjectId: project, DatasetId: dataset, TableId: "events"},
				TimePartitioning: &rest.TimePartitioning{Type: "DAY", Field: "at"},
				Schema: &rest.TableSchema{Fields: []*rest.TableFieldSchema{
					{Name: "at", Type: typ, Mode: "REQUIRED"}, {Name: "code", Type: "STRING", MaxLength: 2}, {Name: "price", Type: "NUMERIC", Precision: 3, Scale: 1},
				}},
			}).Do()
			w.must(err)
			at := func(years, days int) string {
				spelling := map[string]string{"TIMESTAMP": time.RFC3339, "DATETIME": "2006-01-02T15:04:05", "DATE": time.DateOnly}[typ]
				return fmt.Sprintf(`"at":%q`, time.Now().UTC().AddDate(years, 0, days).Format(spelling))
			}
			var records []*kgo.Record
			for _, members := range []string{at(-10, 2), at(1, -2), at(-10, -2), at(1, 2), at(0, 0) + `,"code":"abc"`, at(0, 0) + `,"price":100`} {
				records = append(records, &kgo.Record{Value: []byte("{" + members + "}")})
			}
			w.sendRecords("events", records...)
			w.drain(events(schemaless, loaded, "on_unmapped: dead-letter"))
			w.expectLetters("10 years", "10 years", "limit of 2", "price")
			w.expectLoadedRows(2)
		})
	}
}

func TestARequiredColumnThatIsRelaxedTakesNullsInTheSameJob(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{})
	w.createTable("events", "id INTEGER", "name STRING REQUIRED")
	w.produce(avro, event(id, required(text.called("name"))), numbered(`{"id":%d,"name":"a"}`, 0, 3)...)
	w.produce(avro, event(id, text.called("name")), numbered(`{"id":%d}`, 3, 6)...)
	w.drain(events(avro, loaded, ""))
	w.expectRows("events", append(numbered(`{"id":%d,"name":"a"}`, 0, 3), numbered(`{"id":%d}`, 3, 6)...)...)
	w.expectLoadedRows(6)
}

func TestTwoOutputsToOneTableAreLoadedAndReplayedAlike(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallLoad, Code: codes.InvalidArgument, Reason: "invalid", Times: 1}}})
	p := w.start("{name: events, topics: [events], format: json, " + loaded +
		", outputs: [{table: events, filter: record.id < 4}, {table: events, filter: record.id >= 4}]}")
	w.sendIDs(0, 6)
	w.catchUp()
	w.sendIDs(6, 9)
	w.catchUp()
	w.expectRows("events", numbered(`{"id":%d}`, 0, 9)...)
	if slices.ContainsFunc(p.status().Errors, func(e pipeline.ErrorCount) bool { return e.ID == fault.StreamLost }) {
		w.Error("a refused job was counted as a lost stream, which raises the alarm of doubled rows")
	}
}

func TestAPartitionIsNotReadWhileItsFilesCannotBeUploaded(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.ObjectsCreate}}})
	w.sendRecords("events", kgo.StringRecord(`{"id":0}`))
	p := w.start(events(schemaless, loaded, ""))
	w.expectMentions(w.awaitTrouble(p).Remedy, "roles/storage.objectUser")
	w.sendRecords("events", kgo.StringRecord(`{"id":1}`))
	w.await("the partition to wait", func() bool {
		return slices.ContainsFunc(p.status().Troubles, func(t pipeline.Trouble) bool { return t.Topic == "events" })
	})
	if written := p.counts().Written; written != 1 {
		w.Errorf("%d rows are staged", written)
	}
	w.loadOften(fakebq.Faults{})
	w.catchUp()
	w.expectRows("events", numbered(`{"id":%d}`, 0, 2)...)
}

func TestRecordsThatNeitherTheBucketNorKafkaHasAreCountedAsLost(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{LoadPending: fakebq.Duration(patience)})
	w.sendRecords("events", kgo.StringRecord(`{"id":0}`), kgo.StringRecord(`{"id":1}`))
	first := w.start(events(schemaless, loaded, ""))
	w.await("a job", func() bool { return w.box.BigQuery().Stats().LoadJobs > 0 })
	first.stop()
	for _, name := range w.stagedFiles() {
		w.must(w.box.BigQuery().DeleteObject(name))
	}
	var cut kadm.Offsets
	cut.AddOffset("events", 0, 1, -1)
	_, err := kadm.NewClient(w.producer).DeleteRecords(w.Context(), cut)
	w.must(err)
	w.loadOften(fakebq.Faults{})
	p := w.start(events(schemaless, loaded+", on_gap: skip", ""))
	w.catchUp()
	w.expectRows("events", `{"id":1}`)
	if lost := p.status().Topics[0].Lost; lost != 1 {
		w.Errorf("%d records are counted as lost", lost)
	}
}

func TestABackfillDoesNotRepeatWhatAnInterruptedOneHadStaged(t *testing.T) {
	w := newWorld(t)
	w.sendIDs(0, 6)
	w.drain(events(schemaless, "", "filter: record.id == 0"))
	load := backfill.Backfill{From: time.UnixMilli(1), To: time.Now().Add(time.Hour)}

	w.loadOften(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallInsertJob, Code: codes.PermissionDenied}}})
	c := w.load(events(schemaless, loaded, ""))
	c.Drain = time.Second
	live, err := service.Compile(w.Context(), w.load(events(schemaless, loaded, "")))
	w.must(err)
	w.must(load.Rewrite(c))
	survey, err := load.Survey(w.Context(), live, c, nil)
	w.must(err)
	first, err := load.New(w.Context(), c, survey, zap.NewNop())
	w.must(err)
	ctx, interrupt := context.WithCancel(w.Context())
	defer interrupt()
	ended := make(chan error, 1)
	go func() { ended <- first.Run(ctx) }()
	w.await("rows that wait for a job", func() bool {
		return slices.ContainsFunc(w.box.BigQuery().Objects(staging), func(name string) bool { return strings.Contains(name, "/offers/") })
	})
	interrupt()
	<-ended

	w.loadOften(fakebq.Faults{})
	c = w.load(events(schemaless, loaded, ""))
	w.must(load.Rewrite(c))
	survey, err = load.Survey(w.Context(), live, c, nil)
	w.must(err)
	second, err := load.New(w.Context(), c, survey, zap.NewNop())
	w.must(err)
	w.must(second.Run(w.Context()))
	w.expectRows("events", numbered(`{"id":%d}`, 0, 6)...)
}
