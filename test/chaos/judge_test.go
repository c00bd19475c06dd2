//go:build interop

package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/testkit/rig"
)

// judge holds the tables to the mode's promise, and weir verify to the judge's verdict.
func (w *world) judge() {
	good := w.traffic.good
	verdict := w.ExpectAtLeastOnce(rig.Table, good)
	w.t.Logf("%d records, and %d for BigQuery to refuse: %d missing, %d duplicated", len(good), len(w.traffic.refused), len(verdict.Missing), len(verdict.Duplicated))
	if w.mode != atLeastOnce && len(verdict.Duplicated) > 0 {
		w.t.Errorf("exactly-once left %s", verdict)
	}
	w.expectVerifyAgrees(rig.Table, verdict)
	lines := w.judgeLines()
	w.t.Logf("unnested: %d rows, %d records with a missing row, %d with a duplicated one", lines.Rows, len(lines.Missing), len(lines.Duplicated))
	if len(lines.Missing)+len(lines.Unexpected) > 0 || w.mode != atLeastOnce && len(lines.Duplicated) > 0 {
		w.t.Errorf("the unnested output has %s", lines)
	}
	w.expectVerifyAgrees(linesTable, lines)

	deleted := w.pickSingle(verdict, len(good)/3)
	doubled := w.pickSingle(verdict, 2*len(good)/3)
	_, err := w.BigQuery.DeleteRows(rig.Table, fmt.Sprint("id = ", deleted.ID))
	must(w.t, err)
	_, err = w.BigQuery.DuplicateRows(rig.Table, fmt.Sprint("id = ", doubled.ID))
	must(w.t, err)
	verdict = w.Judge(rig.Table, good)
	if !slices.Contains(verdict.Missing, deleted) || !slices.Contains(verdict.Duplicated, doubled) {
		w.t.Errorf("%+v was deleted and %+v doubled, but the judge finds %s", deleted, doubled, verdict)
	}
	w.expectVerifyAgrees(rig.Table, verdict)
}

// pickSingle returns the first event, from a position on, that is not duplicated.
func (w *world) pickSingle(verdict rig.Verdict, from int) rig.Sent {
	for _, sent := range slices.Concat(w.traffic.good[from:], w.traffic.good[:from]) {
		if _, found := slices.BinarySearchFunc(verdict.Duplicated, sent, func(a, b rig.Sent) int { return cmp.Compare(a.ID, b.ID) }); !found {
			return sent
		}
	}
	w.t.Fatal("every event is duplicated")
	return rig.Sent{}
}

// finding is a line of weir verify --json.
type finding struct {
	Partition                                                      int32
	Stored, Missing, Duplicated, Unverifiable, Unexpected, Pending int
	DeadLettered                                                   int     `json:"dead_lettered"`
	MissingOffsets                                                 []reach `json:"missing_offsets"`
	DuplicatedOffsets                                              []reach `json:"duplicated_offsets"`
	Truncated                                                      bool
}

type reach struct{ First, Last int64 }

func (w *world) expectVerifyAgrees(output string, verdict rig.Verdict) {
	verify := w.Start("verify", "--json", "--output", output, "-c", w.config)
	verify.ExpectExit(min(len(verdict.Missing)+len(verdict.Duplicated), 1))
	var seen []int32
	for lines := json.NewDecoder(strings.NewReader(verify.Stdout())); lines.More(); {
		var f finding
		must(w.t, lines.Decode(&f))
		seen = append(seen, f.Partition)
		w.expectSame(f, "missing", f.Missing, f.MissingOffsets, verdict.Missing)
		w.expectSame(f, "duplicated", f.Duplicated, f.DuplicatedOffsets, verdict.Duplicated)
		good := len(offsetsIn(f.Partition, w.traffic.good))
		refused := len(offsetsIn(f.Partition, w.traffic.refused))
		if f.Stored+f.Missing != good || f.DeadLettered != refused || f.Unverifiable+f.Unexpected+f.Pending > 0 {
			w.t.Errorf("of %d good and %d refused records, verify says %.300s", good, refused, fmt.Sprintf("%+v", f))
		}
	}
	slices.Sort(seen)
	if len(seen) != partitions || len(slices.Compact(seen)) != partitions {
		w.t.Errorf("verify reports on the partitions %v", seen)
	}
}

func (w *world) expectSame(f finding, what string, count int, listed []reach, judged []rig.Sent) {
	var got []int64
	for _, r := range listed {
		for offset := r.First; offset <= r.Last; offset++ {
			got = append(got, offset)
		}
	}
	want := offsetsIn(f.Partition, judged)
	if count != len(want) {
		w.t.Errorf("in partition %d, verify counts %d %s, and the judge %d", f.Partition, count, what, len(want))
	}
	if f.Truncated {
		want = want[:min(len(want), len(got))]
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("in partition %d, verify lists as %s %.200s, and the judge %.200s", f.Partition, what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func offsetsIn(partition int32, events []rig.Sent) (offsets []int64) {
	for _, event := range events {
		if event.Partition == partition {
			offsets = append(offsets, event.Offset)
		}
	}
	return offsets
}
