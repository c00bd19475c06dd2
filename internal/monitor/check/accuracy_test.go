package check

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/results"
)

type event struct {
	side      int
	key       byte
	time, seq int64
}

// plainly judges events by the definitions, each against all the others.
func plainly(events []event, window, within int64) (tallies map[int64]Accuracy, missed []int64) {
	count := func(side int, key byte, from, to int64) (n int64) {
		for _, e := range events {
			if e.side == side && e.key == key && e.time >= from && e.time <= to {
				n++
			}
		}
		return n
	}
	isExtra := func(e event) bool { return count(source, e.key, e.time-within, e.time+within) == 0 }
	tallies = map[int64]Accuracy{}
	for _, e := range events {
		tally := tallies[e.time/window*window]
		switch {
		case e.side == source && count(target, e.key, e.time-within, e.time+within) > 0:
			tally.Total++
			tally.Matched++
		case e.side == source:
			tally.Total++
			tally.Miss++
			missed = append(missed, e.seq)
		case isExtra(e):
			tally.TargetTotal++
			tally.Extras++
		default:
			var answers int64
			for _, o := range events {
				if o.side == target && o.key == e.key && o.time >= e.time-within && (o.time < e.time || o.time == e.time && o.seq <= e.seq) && !isExtra(o) {
					answers++
				}
			}
			tally.TargetTotal++
			if answers > count(source, e.key, e.time-2*within, e.time+within) {
				tally.Duplicates++
			}
		}
		tallies[e.time/window*window] = tally
	}
	return tallies, missed
}

func liveAccuracy(t *testing.T, window, within int64, deliver Deliver) *accuracy {
	side := Side{Topic: "t", Key: []string{"string(key)"}}
	side.Decoding.Format = "json"
	c, mistakes := New(t.Context(), Config{Name: "c", Source: side, Target: &side, ScratchDir: t.TempDir(), ScratchLimit: 1 << 20})
	if mistakes != nil {
		t.Fatal(mistakes)
	}
	c.window = window
	c.within = within
	r, err := c.newRun(t.Context(), deliver, func(Outcome) {})
	must(t, err)
	r.live = true
	t.Cleanup(r.release)
	return r.judge.(*accuracy)
}

func (a *accuracy) addEvent(ctx context.Context, e event) error {
	return a.add(ctx, &record{side: a.sides[e.side], time: e.time, Input: expr.Input{Record: &raw.Record{Key: []byte{e.key}, Offset: e.seq}}})
}

func TestSpillsAndTheMomentOfClosingChangeNoResult(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		window := 1 + random.Int64N(20)
		within := 1 + random.Int64N(25)
		keys := 1 + random.IntN(12)
		events := make([]event, random.IntN(120))
		for i := range events {
			events[i] = event{side: random.IntN(2), key: byte('a' + random.IntN(keys)), time: random.Int64N(200)}
		}
		slices.SortFunc(events, func(a, b event) int { return int(a.time - b.time) })
		for i := range events {
			events[i].seq = int64(i)
		}
		wantTallies, wantMissed := plainly(events, window, within)

		tallies := map[int64]Accuracy{}
		missed := []int64(nil)
		a := liveAccuracy(t, window, within, func(_ context.Context, found ...results.Result) error {
			for _, result := range found {
				var value struct {
					Accuracy
					Offset int64
				}
				must(t, json.Unmarshal(result.Value, &value))
				if _, again := tallies[result.Time.UnixMilli()]; again {
					t.Errorf("seed %d: %s comes after its window's result", seed, result.ID)
				}
				value.Ratio = 0
				value.Passed = false
				if result.Kind == results.Miss {
					missed = append(missed, value.Offset)
				} else {
					tallies[result.Time.UnixMilli()] = value.Accuracy
				}
			}
			return nil
		})
		a.sorter.capacity = 100 + random.IntN(2000)
		for _, e := range events {
			if to := a.windowOf(e.time - within); to > a.from && random.IntN(4) == 0 {
				must(t, a.closeTo(t.Context(), to))
				a.from = to
			}
			must(t, a.addEvent(t.Context(), e))
		}
		must(t, a.closeTo(t.Context(), 1000))
		slices.Sort(missed)
		if d := cmp.Diff(wantTallies, tallies) + cmp.Diff(wantMissed, missed); d != "" {
			t.Fatalf("seed %d: %s", seed, d)
		}
		if a.scratch.used != 0 || len(a.sorter.entries) != 0 {
			t.Fatalf("seed %d: %d bytes and %d entries are left", seed, a.scratch.used, len(a.sorter.entries))
		}
	}
}

func TestMissesAreDeliveredInBoundedBatches(t *testing.T) {
	t.Parallel()
	var sizes []int
	a := liveAccuracy(t, 1000, 1000, func(_ context.Context, found ...results.Result) error {
		sizes = append(sizes, len(found))
		return nil
	})
	for seq := range int64(2500) {
		must(t, a.addEvent(t.Context(), event{side: source, key: 'k', seq: seq}))
	}
	must(t, a.closeTo(t.Context(), 1000))
	if got := fmt.Sprint(sizes); got != "[1000 1000 501]" {
		t.Errorf("the deliveries have %s results", got)
	}
}

func TestScratchIsBoundedAndHasNoNames(t *testing.T) {
	t.Parallel()
	a := liveAccuracy(t, 1000, 1000, nil)
	a.sorter.capacity = 64 << 10
	var err error
	for seq := int64(0); err == nil && seq < 1_000_000; seq++ {
		err = a.addEvent(t.Context(), event{side: source, key: 'k', seq: seq})
	}
	if err == nil || fault.Of(err).ID != fault.Scratch || a.scratch.used > a.scratch.limit || a.scratch.used == 0 {
		t.Errorf("with %d bytes in use: %v", a.scratch.used, err)
	}
	if names, err := os.ReadDir(a.scratch.dir); len(names) > 0 || err != nil {
		t.Errorf("the folder has %v, %v", names, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
