package schemas

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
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
