package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestItAgreesWithTheJudgeOnDeletedAndDoubledRows(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic = w.Topic(3)
	w.config = w.Config(w.topic, rig.Config{})
	sent := w.topic.Send(3000)
	w.drain()
	queries, rows := w.queries(func() {
		w.expect(w.verify(clean), slices.Repeat([]string{"[0,1000) stored=1000"}, 3)...)
	})
	if queries != 1 || rows != 3 {
		t.Errorf("a whole table took %d queries and %d rows, want one query and a row for each partition", queries, rows)
	}

	w.delete(rig.Table, "id * 7919 % 101 < 3 OR message_offset IN (0, 999)")
	w.double(rig.Table, "id * 104729 % 89 < 2")
	w.double(rig.Table, "id * 104729 % 89 = 0")
	got := map[string]bool{}
	want := map[string]bool{}
	for _, r := range w.verify(problem) {
		for kind, ranges := range map[string][]offsets{"missing": r.MissingOffsets, "duplicated": r.DuplicatedOffsets} {
			for _, o := range ranges {
				for offset := o.First; offset <= o.Last; offset++ {
					got[fmt.Sprint(kind, r.Partition, offset)] = true
				}
			}
		}
	}
	verdict := w.Judge(rig.Table, sent)
	for kind, events := range map[string][]rig.Sent{"missing": verdict.Missing, "duplicated": verdict.Duplicated} {
		for _, event := range events {
			want[fmt.Sprint(kind, event.Partition, event.Offset)] = true
		}
	}
	if len(want) < 100 || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("verify found\n%v\nand the judge\n%v", got, want)
	}
}

func TestTheReportNamesTheOffsets(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic.Send(20)
	w.drain()
	w.topic.Send(5)
	w.double(rig.Table, "message_offset = 12")
	w.expect(w.verify(problem), "[0,20) stored=20 pending=5 duplicated=1[12-12]")
	w.delete(rig.Table, "message_offset IN (3, 4, 5, 9)")
	process := w.run(problem)
	want := strings.NewReplacer("NAME_", w.Name, "TOPIC_1", w.topic.Name).Replace(
		`PIPELINE  OUTPUT  PARTITION  OFFSETS  STORED  DEAD-LETTERED  SKIPPED  PENDING  MISSING  DUPLICATED  UNVERIFIABLE
NAME_     events  TOPIC_1/0  0-19     16      0              0        5        4        1           0

TOPIC_1/0 at events: missing 3-5, 9
TOPIC_1/0 at events: duplicated 12
4 missing, 1 duplicated, 0 unverifiable; 16 stored, 0 dead-lettered, 5 pending.
`)
	if process.Stdout() != want {
		t.Errorf("got\n%swant\n%s", process.Stdout(), want)
	}
	w.expectMention(process.Stderr(), "20 offsets read")
	if committed := w.topic.Committed(); committed[0] != 20 {
		t.Errorf("the group's offset moved to %d", committed[0])
	}
}

func TestLongListsAreCutShortAndCountsAreNot(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic.Send(24_000)
	w.drain()
	// These runs fill more than one page of results, and a spool's memory.
	w.delete(rig.Table, "message_offset % 2 = 1")
	r := w.verify(problem)[0]
	if r.Stored != 12_000 || r.Missing != 12_000 || len(r.MissingOffsets) != 1000 || !r.Truncated {
		t.Errorf("%d stored, and %d missing in %d ranges; truncated: %t", r.Stored, r.Missing, len(r.MissingOffsets), r.Truncated)
	}
}

func TestARunningPipelineCausesNoFinding(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.Start("run", "-c", w.config)
	w.topic.Send(10)
	w.topic.AwaitCommitted()
	w.BigQuery.SetFaults(fakebq.Faults{Stall: true})
	w.topic.Send(7)
	w.expect(w.verify(clean), "[0,10) stored=10 pending=7")
	w.BigQuery.SetFaults(fakebq.Faults{})
	w.topic.AwaitCommitted()
	w.expect(w.verify(clean), "[0,17) stored=17")
}

func TestBeforeTheFirstCommitAllIsPending(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic.Send(4)
	results := w.verify(clean)
	w.expect(results, "[0,0) pending=4")
	w.expectMention(fmt.Sprint(results[0].Notes), "the group has no offset")
}

func TestItWaitsOutSlowQueriesAndPassingErrors(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic.Send(4)
	w.drain()
	w.BigQuery.SetFaults(fakebq.Faults{QueryPolls: 2, Failures: []fakebq.Failure{
		{Call: fakebq.CallQuery, Times: 1, Code: codes.Unavailable},
		{Call: fakebq.CallGetQueryResults, Times: 1, Code: codes.Internal},
		{Call: fakebq.CallGetTable, Table: rig.Table, Times: 1, Code: codes.Unavailable},
	}})
	w.expect(w.verify(clean), "[0,4) stored=4")
}

func TestItShowsProgressAndOutlastsRetentionDuringAQuery(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic.Send(4)
	w.drain()
	w.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallQuery, Stall: true}}})
	process := w.Start("verify", "-c", w.config)
	w.Await(func() error {
		return rig.Want(strings.Contains(process.Stderr(), "querying acme.lake.events; 0 of 4 offsets read"), "stderr has %q", process.Stderr())
	})
	w.topic.DeleteBefore(0, 3)
	w.delete(rig.Table, "message_offset = 1")
	w.BigQuery.SetFaults(fakebq.Faults{})
	process.ExpectExit(clean)
	w.expectMention(process.Stdout(), "unverifiable 1 (Kafka has deleted the records")
	w.expectMention(process.Stdout(), "1 unverifiable; 3 stored")
}

func TestWhatCannotBeReadIsAnErrorAndNoVerdict(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic.Send(4)
	w.drain()
	for _, permission := range []fakebq.Permission{fakebq.JobsCreate, fakebq.TablesGetData} {
		w.BigQuery.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: permission}}})
		process := w.run(problem)
		w.expectMention(process.Stderr(), "grant weir's account bigquery.jobs.create on the project and bigquery.tables.getData")
		if process.Stdout() != "" {
			t.Errorf("without %s it still printed %q", permission, process.Stdout())
		}
	}
	w.BigQuery.SetFaults(fakebq.Faults{})
	w.expectMention(w.run(misuse, "--output", "other").Stderr(), `no output is named "other"`)

	w.config = w.Config(nil, rig.Config{Pipeline: rig.Keys{"topics": []string{w.topic.Name, w.Name + "_absent"}}})
	process := w.run(problem)
	w.expectMention(process.Stderr(), "_absent does not exist")
	w.expectMention(process.Stdout(), "4 stored")
}

func TestRowsThatAwaitTheirFlushArePending(t *testing.T) {
	w := newWorld(t, rig.Config{Pipeline: rig.Keys{"delivery": "exactly-once"}})
	w.Start("run", "-c", w.config)
	w.topic.Send(10)
	w.topic.AwaitCommitted()
	w.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallFlush, Stall: true}}})
	w.topic.Send(7)
	w.Await(func() error {
		return rig.Want(w.BigQuery.Stats().InjectedFailures > 0, "no intent has come to its flush")
	})
	w.expect(w.verify(clean), "[0,10) stored=10 pending=7")
	w.BigQuery.SetFaults(fakebq.Faults{})
	w.topic.AwaitCommitted()
	w.expect(w.verify(clean), "[0,17) stored=17")
}
