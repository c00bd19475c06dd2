package compat

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

const (
	exactlyOnce  = ordersPipeline + "    delivery: exactly-once\n    outputs: [{table: orders}]\n"
	countedCheck = `
checks:
  - name: counted
    window: 1m
    idle_after: 1h
    sql: {source: {topic: orders, format: json}, query: select count(*) as n from source}
`
)

var threeOrders = []string{`{"id":1}`, `{"id":2}`, `{"id":3}`}

// commit is a group's, in the one partition of orders.
type commit struct {
	Offset   int64  `json:"offset"`
	Metadata string `json:"metadata"`
}

func (w *world) commitOf(group string) commit {
	fetched, _ := w.Admin.FetchOffsets(w.t.Context(), group) // a group that is not there yet has none
	found, _ := fetched.Lookup("orders", 0)
	return commit{found.At, found.Metadata}
}

func (w *world) awaitCommit(group string, ok func(commit) bool) []byte {
	w.t.Helper()
	var c commit
	w.Await(func() error {
		c = w.commitOf(group)
		return rig.Want(ok(c), "%s has committed %+v", group, c)
	})
	return toLines(w.t, []commit{c})
}

func (w *world) restoreCommit(group string, c commit) {
	w.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "orders", At: c.Offset, LeaderEpoch: -1, Metadata: c.Metadata})
	check(w.t, w.Admin.CommitAllOffsets(w.t.Context(), group, offsets))
}

func writeCommits(t *testing.T) files {
	w := newWorld(t)
	w.configure(exactlyOnce)
	w.order(valued(threeOrders...)...)
	w.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallFlush, Stall: true}}})
	w.Start("run")
	intent := w.awaitCommit("weir-orders", func(c commit) bool { return strings.Contains(c.Metadata, "intent=") })
	w.BigQuery.SetFaults(fakebq.Faults{})
	plain := w.awaitCommit("weir-orders", func(c commit) bool { return c.Offset == 3 })

	w = newWorld(t)
	w.configure(mirrored)
	w.order(valued(threeOrders...)...)
	w.drain()
	w.run(0, "offsets", "set", "--to-offset", "orders/0@1")
	moved := w.commitOf("weir-orders")
	w.drain()
	return files{"intent.json": intent, "plain.json": plain, "floor.json": toLines(t, []commit{moved}), "clock.json": toLines(t, []commit{w.commitOf("weir-orders")})}
}

func TestCommitV1(t *testing.T) {
	t.Parallel()
	stored := sample(t, "commit/v1")
	read := func(name string) committer.Metadata {
		c := fromJSON[commit](t, stored[name])
		return committer.ParseMetadata(c.Metadata, c.Offset)
	}
	plain := read("plain.json")
	promised := read("intent.json")
	expect(t, "the topic's id", hex.EncodeToString(plain.TopicID[:]), "d7f5128a47004bce7ba6aa47751dd063")
	expect(t, "the plain commit", plain, committer.Metadata{TopicID: promised.TopicID})
	expect(t, "the intent", promised.Intent, &committer.Intent{
		Next: committer.Position{Offset: 3}, Streams: []committer.Mark{{Stream: "acme/lake/orders/XZhD2HnKGKFz0OhmLhMbM8g8qDQzGjIDLGqDU9Oh94FChKen1VLJJyPB", Rows: 3}},
	})
}

func TestCommitV2(t *testing.T) {
	t.Parallel()
	stored := sample(t, "commit/v2")
	read := func(name string) committer.Metadata {
		c := fromJSON[commit](t, stored[name])
		return committer.ParseMetadata(c.Metadata, c.Offset)
	}
	plain := read("plain.json")
	expect(t, "a copy in another cluster", plain.Origin("another", plain.TopicID), committer.OtherCluster)
	expect(t, "partitions", plain.Partitions, int32(1))
	expect(t, "the intent's end", read("intent.json").Intent.Next.Offset, int64(3))
	last := opening.Add(2 * time.Minute).UnixMilli()
	expect(t, "the clock", read("clock.json").Memo.Clock, last)
	expect(t, "the memo after a move back", read("floor.json").Memo, committer.Memo{Floor: committer.Floor{Offset: 3, Clock: last}})
}

func TestAPipelineHoldsAtALaterCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(exactlyOnce)
	w.order(valued(threeOrders...)...)
	later := fromJSON[commit](t, sample(t, "commit/v1").with(t, "weir1", "weir99")["intent.json"])
	w.restoreCommit("weir-orders", later)
	process := w.Start("run")
	expectSaid(t, w.awaitHold(process, "newer-format").Cause, "a later version of weir")
	process.Stop()
	expect(t, "the commit", w.commitOf("weir-orders"), later)
	expect(t, "rows", w.Count("orders"), 0)
	verified := w.Start("verify")
	verified.Wait()
	expectSaid(t, verified.Stdout()+verified.Stderr(), "a later version of weir")
}

func writeCheckCommit(t *testing.T) files {
	w := newWorld(t)
	w.configure(countedCheck)
	w.order(valued(threeOrders...)...)
	w.Start("run")
	return files{"commit.json": w.awaitCommit("weir-check-counted", func(c commit) bool { return c.Offset == 2 })}
}

func TestCheckCommitV1(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(countedCheck)
	w.order(valued(append(threeOrders, `{"id":4}`)...)...)
	// From offset 0, so that only the metadata can keep the first two windows from being reported again, or counted as late.
	w.restoreCommit("weir-check-counted", commit{0, fromJSON[commit](t, sample(t, "check-commit/v1")["commit.json"]).Metadata})
	process := w.Start("run")
	w.awaitCommit("weir-check-counted", func(c commit) bool { return c.Offset == 3 })
	var page struct {
		Results []struct {
			Time  string
			Value map[string]any
		}
	}
	process.GetJSON("/api/v1/checks/counted/results", &page)
	if len(page.Results) != 1 {
		t.Fatalf("got %+v, want the one window that was still open", page.Results)
	}
	expect(t, "the window", page.Results[0].Time, "2026-03-01T10:02:00Z")
	expect(t, "its value", page.Results[0].Value, map[string]any{"n": 1.0})
}

func TestACheckHoldsAtALaterCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(countedCheck)
	w.order(valued(threeOrders...)...)
	later := fromJSON[commit](t, sample(t, "check-commit/v1").with(t, "weir-check/1", "weir-check/99")["commit.json"])
	w.restoreCommit("weir-check-counted", later)
	process := w.Start("run")
	w.Await(func() error {
		_, body := process.Get("/api/v1/checks")
		return rig.Want(strings.Contains(body, "newer-format"), "the checks are %s", body)
	})
	process.Stop()
	expect(t, "the commit", w.commitOf("weir-check-counted"), later)
}

func writeGroupNames(t *testing.T) files {
	w := newWorld(t)
	w.configure(ordersPipeline + "    outputs: [{table: orders, filter: record.id > 1}]\n")
	w.order(valued(threeOrders...)...)
	w.run(0, "backfill", "--all", "--from", "2026-03-01", "--to", "2026-03-02")
	groups, err := w.Admin.ListGroups(t.Context())
	check(t, err)
	return files{"backfill.txt": []byte(strings.Join(slices.Sorted(slices.Values(groups.Groups())), "\n") + "\n")}
}

// Under another name, a backfill that is taken up after an upgrade would load its range twice.
func TestGroupNamesV1(t *testing.T) {
	t.Parallel()
	expect(t, "the backfill's group", string(writeGroupNames(t)["backfill.txt"]), string(sample(t, "group-names/v1")["backfill.txt"]))
}
