package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/table"
)

const (
	// lookEvery spaces a pod's requests about one table.
	lookEvery = 400 * time.Millisecond
	// offerAgainAfter mends an offer that somebody has deleted.
	offerAgainAfter = time.Minute
	// jobsLastFor is less than the six months after which BigQuery forgets a job, and might run it again.
	jobsLastFor = 150 * 24 * time.Hour
)

// ErrChainGone is in the hold for a stream of which nobody can say whether it was loaded.
var ErrChainGone = errors.New("weir cannot tell which staged rows were loaded")

// Result is how a job ended.
type Result string

// The results. After Failed the files are tried again, and after Refused their records are streamed.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	Refused   Result = "refused"
)

// loader does one pod's part of the loading of one table. It has no goroutine: whoever waits for a stream drives it.
type loader struct {
	table    table.Name
	objects  objects
	jobs     jobs
	schedule schedule
	// remedy is for a chain that is gone. onJob hears of each job whose end this pod notes.
	remedy string
	onJob  func(Job, Result, *Failure)

	// turn is held while the chain is moved on, and guards lookedAt.
	turn     sync.Mutex
	lookedAt time.Time

	mu sync.Mutex
	// chain is as it was last read, and trouble why it could not be moved on.
	chain   *chain
	trouble error
	// offered has when this pod made each offer that it still waits for.
	offered map[offer]time.Time
}

// publish is a Publisher's Publish. It never waits for a job.
func (l *loader) publish(ctx context.Context, o offer) error {
	if isSettled, err := l.verdict(o); isSettled {
		return err
	}
	if err := l.offer(ctx, o); err != nil {
		return err
	}
	l.look(ctx)
	if isSettled, err := l.verdict(o); isSettled {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.trouble != nil:
		return l.trouble
	case l.chain == nil || l.chain.ID != o.Chain:
		delete(l.offered, o)
	case l.chain.Failure != nil:
		return l.chain.Failure.explain(l.table)
	}
	return committer.ErrPending
}

// verdict goes by the chain as it was last read, since neither of its answers is ever taken back.
func (l *loader) verdict(o offer) (isSettled bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chain == nil || l.chain.ID != o.Chain {
		return false, nil
	}
	known := l.chain.progressOf(o.stream)
	if known.Loaded < o.Segments && !known.Lost {
		return false, nil
	}
	delete(l.offered, o)
	if known.Loaded < o.Segments {
		return true, fmt.Errorf("%w: its staged files are missing, or do not suit the table", committer.ErrStreamLost)
	}
	return true, nil
}

// loaded counts a stream's segments that are known to be in the table.
func (l *loader) loaded(s stream) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chain == nil {
		return 0
	}
	return l.chain.progressOf(s).Loaded
}

// offer leaves an offer in the bucket, once it has seen that the chain is still the one that could have loaded it.
func (l *loader) offer(ctx context.Context, o offer) error {
	now := l.schedule.now()
	l.mu.Lock()
	isMade := now.Sub(l.offered[o]) < offerAgainAfter
	maps.DeleteFunc(l.offered, func(_ offer, at time.Time) bool { return now.Sub(at) >= offerAgainAfter })
	l.mu.Unlock()
	if isMade {
		return nil
	}
	c, _, err := l.read(ctx)
	switch {
	case err != nil:
		return err
	case c == nil || c.ID != o.Chain:
		return l.gone("was deleted")
	case c.progressOf(o.stream).Loaded >= o.Segments || c.progressOf(o.stream).Lost:
		return nil
	}
	dated := o
	dated.Hour = hourOf(now)
	if err := l.objects.create(ctx, dated.name()); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offered[o] = now
	return nil
}

func (l *loader) gone(why string) error {
	return fault.Hold(fault.StagingLost, fmt.Errorf("%w into %s, since %s in its staging folder %s", ErrChainGone, l.table, chainName, why), l.remedy)
}

// read returns a nil chain if there is none.
func (l *loader) read(ctx context.Context) (c *chain, generation int64, err error) {
	text, generation, err := l.objects.read(ctx, chainName)
	if err == nil && generation != 0 {
		c = new(chain)
		// A later version may have any shape, but still says its format.
		isChain := json.Unmarshal(text, c) == nil && c.ID != "" && c.Streams != nil
		switch {
		case c.Format > chainFormat:
			err = fault.Hold(fault.NewerFormat, fmt.Errorf("a later version of weir wrote %s for %s", chainName, l.table), "run that version")
		case !isChain:
			err = fault.Hold(fault.StagingLost, fmt.Errorf("%s in the staging folder of %s is damaged", chainName, l.table), "delete it, and "+l.remedy)
		}
	}
	if err != nil {
		return nil, 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.chain = c
	return c, generation, nil
}

// replace reports false if another pod has changed the chain since it had this generation.
func (l *loader) replace(ctx context.Context, generation int64, next *chain) (bool, error) {
	text, err := json.Marshal(next)
	if err != nil {
		return false, err
	}
	return l.objects.replace(ctx, chainName, generation, text)
}

// chainID returns the id of the chain, which it starts if there is none.
func (l *loader) chainID(ctx context.Context) (string, error) {
	for {
		c, _, err := l.read(ctx)
		if c != nil {
			return c.ID, nil
		}
		if err == nil {
			_, err = l.replace(ctx, 0, &chain{Format: chainFormat, ID: randomID(), Streams: map[string][]progress{}})
		}
		if err != nil {
			return "", err
		}
	}
}

// look moves the chain on as far as it can go now, unless this pod has only just tried.
func (l *loader) look(ctx context.Context) {
	if !l.turn.TryLock() {
		return
	}
	defer l.turn.Unlock()
	if l.schedule.now().Sub(l.lookedAt) < lookEvery {
		return
	}
	// Noting a job's end, planning the next and starting it are three moves.
	const moves = 3
	var err error
	for moved, n := true, 0; moved && err == nil && n < moves; n++ {
		moved, err = l.move(ctx)
	}
	l.lookedAt = l.schedule.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trouble = err
}

// move reports whether the chain has changed, by this pod or by another.
func (l *loader) move(ctx context.Context) (bool, error) {
	c, generation, err := l.read(ctx)
	switch {
	case err != nil || c == nil:
		return false, err
	case c.Step != nil:
		return l.carryOut(ctx, c, generation)
	case !l.schedule.allowsJob(c.LastJob):
		return false, nil
	}
	// The offers are listed first, so that the files of each are sure to be among those that are listed.
	offers, err := l.objects.list(ctx, offersFolder)
	if err != nil || len(offersIn(offers)) == 0 {
		return false, err
	}
	files, err := l.objects.list(ctx, filesFolder)
	if err != nil {
		return false, err
	}
	job, err := l.jobs.where(ctx)
	if err != nil {
		return false, err
	}
	_, err = l.replace(ctx, generation, c.plan(offersIn(offers), filesIn(files), job, l.schedule.now()))
	return true, err
}

func (l *loader) carryOut(ctx context.Context, c *chain, generation int64) (bool, error) {
	s := c.Step
	var failure *Failure
	if s.Job.ID != "" {
		if l.schedule.now().Sub(c.LastJob) > jobsLastFor {
			return false, fault.Hold(fault.StagingLost, fmt.Errorf("%w into %s, since BigQuery may have forgotten the job %s", ErrChainGone, l.table, s.Job.ID),
				"delete the table's staging folder, and "+l.remedy)
		}
		ended, found, err := l.jobs.run(ctx, s.Job, s.Files)
		if !ended {
			return false, err
		}
		failure = found
	}
	if err := l.objects.delete(ctx, s.spent(failure)); err != nil {
		return false, err
	}
	isNoted, err := l.replace(ctx, generation, c.conclude(failure))
	switch {
	case !isNoted || s.Job.ID == "":
	case failure == nil:
		l.onJob(s.Job, Succeeded, nil)
	case failure.isFinal():
		l.onJob(s.Job, Refused, failure)
	default:
		l.onJob(s.Job, Failed, failure)
	}
	return true, err
}
