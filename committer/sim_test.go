package committer

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

// The simulation drives the real owner and the real metadata against models of Kafka and
// BigQuery, with no clock, network or goroutine. A run follows from its seed alone.
var (
	simSeeds = flag.Uint64("sim.seeds", 10_000, "how many seeds to simulate")
	simSeed  = flag.Uint64("sim.seed", 0, "simulate this seed alone, and print its trace")
)

// path is something that the runs must come across, or they prove nothing about it.
type path string

var paths []path

func newPath(name path) path {
	paths = append(paths, name)
	return name
}

var (
	crashed              = newPath("an owner crashed")
	regained             = newPath("a member got the partition back")
	restartedStatic      = newPath("a static member came back")
	fencedStatic         = newPath("a static member was replaced while it ran")
	leftSettled          = newPath("a revoke ended in a plain commit")
	leftUnsettled        = newPath("a revoke left work to the next owner")
	tookOver             = newPath("exactly-once took over an intent")
	tookOverAtLeastOnce  = newPath("at-least-once took over an intent")
	haltedFenced         = newPath("a fenced member stopped")
	haltedUnanswered     = newPath("an unanswered commit stopped its member")
	outlivedUnanswered   = newPath("at-least-once went on after an unanswered commit")
	caughtRejoin         = newPath("a member noticed its new id")
	staleGeneration      = newPath("a commit had an old generation")
	landedLate           = newPath("a commit landed after its sender gave up")
	resurfaced           = newPath("a failed commit resurfaced")
	finishedOutOfOrder   = newPath("a batch finished before an earlier one")
	appendRepeated       = newPath("an append was stored already")
	advanced             = newPath("a batch's first records finished before the rest")
	advancedAfterCut     = newPath("a batch's first records were stored after the log was cut")
	handedBack           = newPath("a batch was handed back")
	flushRepeated        = newPath("a flush had to be repeated")
	flushedByFormerOwner = newPath("a former owner flushed")
	flushedFinalized     = newPath("a former owner found its stream finalized")
	stranded             = newPath("an owner lost a stream of its own")
	replayed             = newPath("exactly-once replayed a lost stream")
	replayedAtLeastOnce  = newPath("at-least-once replayed a lost stream")
	replaySparedTable    = newPath("a replay left a table alone")
	replayEndedInHole    = newPath("a replay ended in a hole")
	retiredInherited     = newPath("an inherited stream was finalized")
	retiredOwn           = newPath("an owner finalized its stream on leaving")
	cutInCycle           = newPath("the log was cut under an intent")
	cutInTakeOver        = newPath("the log was cut under a take-over")
	cutInReplay          = newPath("the log was cut under a replay")
	duplicateReported    = newPath("a duplicate was reported")
	duplicateAtLeastOnce = newPath("at-least-once made a duplicate")
)

func pathIf(condition bool, yes, no path) path {
	if condition {
		return yes
	}
	return no
}

// flaw is a mistake that the simulated member makes on purpose.
type flaw string

const (
	flawless         flaw = ""
	flushUnconfirmed flaw = "a flush before its commit is confirmed"
	finalizeEarly    flaw = "a finalize before the intent is cleared"
	stampAnew        flaw = "a stale commit stamped anew"
	keepMemberID     flaw = "a static member that returns under its former member id"
	commitUnacked    flaw = "a commit past an unacked batch"
	resendUnanswered flaw = "an unanswered commit sent again"
	ignoreIntent     flaw = "at-least-once ignoring an intent"
	neverCommitPlain flaw = "an intent left in place when idle"
	trustReplayEnd   flaw = "a replay whose end is not checked against the log"
)

func traceOf(seed uint64) string {
	return strings.Join(simulate(seed, flawless, map[path]int{}, true).trace, "\n")
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	counts := map[path]int{}
	first := uint64(1)
	last := *simSeeds
	if *simSeed != 0 {
		first = *simSeed
		last = *simSeed
	}
	for seed := first; seed <= last; seed++ {
		if w := simulate(seed, flawless, counts, false); len(w.failures) > 0 {
			t.Fatalf("%s\nseed %d breaks %q\nto run it again: go test ./committer -run 'TestSimulation$' -sim.seed %d",
				traceOf(seed), seed, w.failures, seed)
		}
	}
	if *simSeed != 0 {
		t.Log("\n" + traceOf(*simSeed))
		return
	}
	for _, p := range paths {
		t.Logf("%8d  %s", counts[p], p)
		if least := int(last / 200); counts[p] < least {
			t.Errorf("%q happened %d times, want at least %d", p, counts[p], least)
		}
	}
}

func TestSimulationCatches(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flaw flaw
		by   checker
	}{
		{flushUnconfirmed, nothingTwice},
		{finalizeEarly, namedStreamsOpen},
		{finalizeEarly, nothingTwice},
		{stampAnew, nothingTwice},
		{keepMemberID, nothingTwice},
		{commitUnacked, visibleBelowCommit},
		{commitUnacked, nothingMissing},
		{resendUnanswered, nothingTwice},
		{ignoreIntent, nothingTwice},
		{neverCommitPlain, endCommitted},
		{trustReplayEnd, nothingMissing},
	} {
		t.Run(fmt.Sprintf("%s/%s", c.flaw, c.by), func(t *testing.T) {
			for seed := uint64(1); seed <= 10_000; seed++ {
				if complaint, caught := simulate(seed, c.flaw, map[path]int{}, false).failures[c.by]; caught {
					t.Logf("seed %d: %s", seed, complaint)
					if sound := simulate(seed, flawless, map[path]int{}, false); len(sound.failures) > 0 {
						t.Errorf("seed %d also fails without the flaw: %q", seed, sound.failures)
					}
					return
				}
			}
			t.Error("no seed caught it")
		})
	}
}

func TestSimulationRepeatsItself(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		if trace := traceOf(seed); trace != traceOf(seed) || trace == traceOf(seed+1) {
			t.Fatalf("the trace of seed %d does not follow from its seed", seed)
		}
	}
}
