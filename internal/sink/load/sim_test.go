package load

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 300, "how many runs the simulation makes")

// simulate returns the first promise that a run breaks.
func simulate(seed uint64, planted flaw) error {
	const stormSteps, patience = 2500, 200_000
	random := rand.New(rand.NewPCG(seed, 19))
	began := time.Unix(1_800_000_000, 0)
	w := &world{
		Rand: random, flaw: planted, now: began, commits: make([]simCommit, 1+random.IntN(4)),
		objects: map[string]simObject{}, jobs: map[string]*simJob{}, rows: map[string]int{},
	}
	for range 1 + w.IntN(4) {
		w.pods = append(w.pods, w.newPod())
	}
	defer func() {
		for _, p := range w.pods {
			p.kill()
		}
	}()
	for partition := range w.commits {
		w.assign(partition)
	}
	for step := range stormSteps {
		w.strike(step)
		w.step(step)
	}

	w.isCalm = true
	w.quotaSpent = false
	w.arrive(len(w.late))
	isBehind := func(c simCommit) bool { return c.visible < c.end }
	// The second round has no former owners, so its jobs sweep up all that those have left.
	for range 2 {
		for step := 0; slices.ContainsFunc(w.commits, isBehind); step++ {
			if step > patience {
				return fmt.Errorf("the group is stuck at %+v", w.commits)
			}
			w.step(stormSteps + step)
		}
		if err := w.judge(); err != nil {
			return err
		}
		files := w.names(filesFolder)
		if len(files) == 0 {
			break
		}
		for i := range w.pods {
			w.crash(i)
		}
		for partition := range w.commits {
			w.commits[partition].end++
		}
	}
	if files := w.names(filesFolder); len(files) > 0 {
		return fmt.Errorf("%v are left behind", files)
	}
	if intervals := int(w.now.Sub(began)/simEvery) + 2; len(w.jobs) > intervals {
		return fmt.Errorf("%d jobs ran in %d intervals", len(w.jobs), intervals)
	}
	return nil
}

func (w *world) step(step int) {
	w.now = w.now.Add(time.Duration(w.IntN(1000)) * time.Millisecond)
	if w.IntN(25) == 0 {
		w.endJobs()
	}
	if p := w.pods[w.IntN(len(w.pods))]; p.asleepUntil <= step {
		p.resume()
	}
}

func (w *world) strike(step int) {
	someone := w.IntN(len(w.pods))
	partition := w.IntN(len(w.commits))
	switch {
	case w.happens(25):
		w.commits[partition].end += 1 + w.IntN(3)
	case w.happens(400):
		w.crash(someone)
	case w.happens(200):
		w.pods[someone].asleepUntil = step + w.IntN(900)
	case w.happens(150):
		w.assign(partition)
	case w.happens(100):
		w.arrive(1)
	case w.happens(300):
		w.quotaSpent = w.IntN(3) == 0
	case w.happens(151):
		names := slices.Concat(w.names(filesFolder), w.names(offersFolder))
		if len(names) > 0 {
			delete(w.objects, names[w.IntN(len(names))])
		}
	}
}

// arrive lets some of the late requests arrive, in any order.
func (w *world) arrive(count int) {
	for ; count > 0 && len(w.late) > 0; count-- {
		at := w.IntN(len(w.late))
		w.late[at]()
		w.late = slices.Delete(w.late, at, at+1)
	}
}

func (w *world) crash(index int) {
	dead := w.pods[index]
	dead.kill()
	w.pods[index] = w.newPod()
	for _, a := range dead.owned {
		if w.commits[a.partition].epoch == a.epoch {
			w.assign(a.partition)
		}
	}
}

func (w *world) judge() error {
	w.endJobs()
	for partition, c := range w.commits {
		for _, record := range recordsOf(partition, 0, c.end) {
			if w.rows[record] != 1 {
				return fmt.Errorf("record %s has %d rows", record, w.rows[record])
			}
		}
	}
	return nil
}

func TestEachRecordIsLoadedOnceByAJobAnIntervalWhateverFails(t *testing.T) {
	for seed := range *seeds {
		if err := simulate(seed, ""); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestTheSimulationFindsPlantedFlaws(t *testing.T) {
	for _, planted := range []flaw{blindReplace, freshJobID, failureIgnored, earlyOffer, wildcard} {
		t.Run(string(planted), func(t *testing.T) {
			for seed := range uint64(5000) {
				if err := simulate(seed, planted); err != nil && strings.HasPrefix(err.Error(), "record") {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("no seed lost or doubled a row")
		})
	}
}
