package schemas

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

// Each of these tests is a fault that users of another sink's load jobs have reported. A failed
// job that passes for a success is in TestAFailedJobIsNoSuccessAndKeepsItsFiles.

func TestPipelinesThatShareABucketLoadOnlyTheirOwnFiles(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{})
	w.sendIDs(0, 6)
	w.send("more", []byte(`{"id":6}`))
	loading := func(name, topic, table string) string {
		return fmt.Sprintf("{name: %s, topics: [%s], format: json, %s, outputs: [{table: %s}]}", name, topic, loaded, table)
	}
	w.drain(loading("events", "events", "events"), loading("more", "more", "events"), loading("copy", "events", "copy"))
	w.expectRows("events", numbered(`{"id":%d}`, 0, 7)...)
	w.expectRows("copy", numbered(`{"id":%d}`, 0, 6)...)
}

func TestOwnersOfTheSameRecordsNeverChooseTheSameFileName(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallInsertObject, Object: "chain.json", Code: codes.Unavailable}},
		Denials: []fakebq.Denial{{Permission: fakebq.ObjectsDelete}}})
	w.sendIDs(0, 3)
	first := w.start(events(schemaless, loaded, ""))
	w.await("the first owner's files", func() bool { return len(w.stagedFiles()) == partitions })
	first.stop()
	// The next owner's files begin at the same offsets, and hold more.
	w.sendIDs(3, 9)
	w.loadOften(fakebq.Faults{})
	w.drain(events(schemaless, loaded, ""))
	w.expectRows("events", numbered(`{"id":%d}`, 0, 9)...)
	w.expectSame("staged files", w.stagedFiles(), nil)
}

func TestRecordsThatTrickleInShareTheirFiles(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{LoadPending: fakebq.Duration(patience)})
	began := time.Now()
	p := w.start(events(schemaless, loaded, ""))
	for n := range 500 {
		w.sendIDs(n, n+1)
	}
	w.await("the rows to be staged", func() bool { return p.counts().Written == 500 && w.box.BigQuery().Stats().LoadJobs > 0 })
	files := len(w.stagedFiles())
	if most := partitions * intervalsSince(began); files > most {
		w.Errorf("there are %d files, and one for each partition and interval would be %d", files, most)
	}
}

// intervalsSince counts the seconds of the clock that a time up to now touches.
func intervalsSince(began time.Time) int { return int(time.Since(began)/time.Second) + 2 }

func TestAJobWhoseAnswersAreLostIsNotRunAgainUnderANewID(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{Failures: []fakebq.Failure{
		{Call: fakebq.CallInsertJob, Code: codes.Unavailable, Applied: true}, {Call: fakebq.CallGetJob, Skip: 1, Times: 3, Code: codes.Unavailable},
	}})
	w.sendIDs(0, 6)
	w.start(events(schemaless, loaded, ""))
	w.await("the job", func() bool { return w.box.BigQuery().Stats().LoadedRows > 0 })
	w.sendIDs(6, 9)
	w.catchUp()
	w.expectRows("events", numbered(`{"id":%d}`, 0, 9)...)
}

func TestOtherFilesNeverGetAJobsIDEvenInAnEmptiedBucket(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{})
	for round := range 2 {
		w.sendIDs(3*round, 3*round+3)
		w.drain(events(schemaless, loaded, ""))
		for _, name := range w.box.BigQuery().Objects(staging) {
			w.must(w.box.BigQuery().DeleteObject(name))
		}
	}
	w.expectRows("events", numbered(`{"id":%d}`, 0, 6)...)
	w.expectLoadedRows(6)
}

func TestLoadingStreamsNothingAndLeavesNothingButTheChain(t *testing.T) {
	w := newWorld(t)
	w.loadOften(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallDeleteObject, Code: codes.Unavailable, Times: 2}}})
	w.sendIDs(0, 6)
	w.drain(events(schemaless, loaded, ""))
	w.expectTables("events")
	if left := w.box.BigQuery().Objects(staging); len(left) != 1 || !strings.HasSuffix(left[0], "/chain.json") {
		w.Errorf("the bucket has %v", left)
	}
	if stats := w.box.BigQuery().Stats(); stats.AppendRequests > 0 || stats.LoadedRows != 6 {
		w.Errorf("the stand-in counted %+v", stats)
	}
}

func TestTenPodsMakeNoMoreJobsThanOneCould(t *testing.T) {
	const pods, rounds = 10, 3
	w := newWorld(t)
	w.loadOften(fakebq.Faults{})
	w.must(w.box.Kafka().CreateTopic("events", pods, nil))
	for range pods {
		w.start(events(schemaless, loaded, ""))
	}
	w.await("a partition for each pod", func() bool {
		return !slices.ContainsFunc(w.pods, func(p *pod) bool { return len(p.status().Partitions) != 1 })
	})
	began := time.Now()
	for round := range rounds {
		var records []*kgo.Record
		for partition := range pods {
			records = append(records, &kgo.Record{Partition: int32(partition), Value: fmt.Appendf(nil, `{"id":%d}`, round*pods+partition)})
		}
		w.sendRecords("events", records...)
		w.catchUp()
	}
	w.expectRows("events", numbered(`{"id":%d}`, 0, rounds*pods)...)
	jobs := int(w.box.BigQuery().Stats().LoadJobs)
	if intervals := intervalsSince(began); jobs > intervals {
		w.Errorf("there were %d jobs in %d intervals", jobs, intervals)
	}
	w.Logf("%d jobs in %s", jobs, time.Since(began))
}
