//go:build interop

package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/kafka"
	"github.com/weir/weir/internal/testkit/rig"
)

var (
	seed    = flag.Uint64("seed", 1, "decides the schedule of faults")
	records = flag.Int("records", 30_000, "the least number of records to store, in each mode")
	faults  = flag.Int("faults", 2*gravest, "the least number of faults, in each mode")
)

const (
	atLeastOnce = "at-least-once"
	exactlyOnce = "exactly-once"
	// loadJobs is exactly-once with staged files.
	loadJobs = "load-jobs"
)

func TestMain(m *testing.M) { rig.Main(m) }

// round is two faults: a blow that falls while the stand-in ails.
type round struct {
	ailment  ailment
	blow     blow
	outcomes fakebq.Outcomes
	// wait lies between the two, so that blows fall anywhere in the cycle of commits.
	wait time.Duration
}

// schedule deals from shuffled decks, so that a long one has every kind of fault.
func schedule(mode string, seed uint64, count int) []round {
	random := rand.New(rand.NewPCG(seed, 1))
	someAilments := ailments
	switch mode {
	case exactlyOnce:
		someAilments = slices.Concat(ailments, streamAilments)
	case loadJobs:
		someAilments = loadAilments
	}
	var weighted []blow
	for _, b := range blows {
		weighted = append(weighted, slices.Repeat([]blow{b}, b.weight)...)
	}
	dealtAilments := deal(random, someAilments, count)
	dealtBlows := slices.Concat(blows[:gravest], deal(random, weighted, count))
	rounds := make([]round, count)
	for i := range rounds {
		rounds[i] = round{dealtAilments[i], dealtBlows[i], drawOutcomes(random), time.Duration(random.IntN(1000)) * time.Millisecond}
	}
	return rounds
}

func deal[T any](random *rand.Rand, deck []T, atLeast int) (dealt []T) {
	for len(dealt) < atLeast {
		for _, i := range random.Perm(len(deck)) {
			dealt = append(dealt, deck[i])
		}
	}
	return dealt
}

func TestChaos(t *testing.T) {
	if !kafka.Available() {
		t.Skip("Kafka's jars are not named")
	}
	for _, mode := range []string{atLeastOnce, exactlyOnce, loadJobs} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			t.Logf("-seed %d -records %d -faults %d", *seed, *records, *faults)
			w := newWorld(t, mode, *seed)
			w.endure(schedule(mode, *seed, (*faults+1)/2))
			w.judge()
		})
	}
}

// endure plays the rounds under traffic, and leaves every record committed and no member running.
func (w *world) endure(rounds []round) {
	stopTraffic := w.traffic.flow(w.t)
	w.setFaults(opening)
	for range w.fewestMembers() {
		w.join()
	}
	w.awaitProgress()
	if met := w.BigQuery.Stats().InjectedFailures; met != int64(len(opening.Failures)) {
		w.t.Fatalf("%d of the opening's failures were met", met)
	}
	w.heal()

	began := time.Now()
	counts := map[string]int{}
	for i, r := range rounds {
		w.t.Logf("%4.0fs round %d: %s; %s", time.Since(began).Seconds(), i+1, r.ailment.name, r.blow.name)
		w.traffic.paused(func() {
			must(w.t, w.traffic.err)
			w.traffic.target = *records * (i + 1) / len(rounds)
		})
		w.outcomes = r.outcomes
		if !reflect.ValueOf(r.ailment.faults.Outcomes).IsZero() {
			w.outcomes = r.ailment.faults.Outcomes // they also answer the retries that follow it
		}
		w.afflict(r.ailment)
		counts[r.ailment.name]++
		time.Sleep(r.wait)
		r.blow.strike(w)
		counts[r.blow.name]++
		w.heal()
	}

	stopTraffic()
	// Every partition gets a last record, which mends a commit that a late one moved back.
	w.traffic.send(w.t.Context(), max(w.traffic.left(), partitions))
	must(w.t, w.traffic.err)
	w.topic.AwaitCommitted()
	if w.mode == loadJobs {
		w.expectNothingStaged()
	}
	for _, member := range w.members {
		w.leave(member)
	}

	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%3d %s", counts[name], name)
	}
	w.t.Logf("%d faults of %d kinds took effect:%s\n%+v", 2*len(rounds), len(counts), &table, w.BigQuery.Stats())
}
