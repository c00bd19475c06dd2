package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The simulation runs the real loader of each pod against a bucket, a BigQuery and a Kafka in memory. A pod gives way
// before and after each request, so the seed decides every interleaving.

const simEvery = time.Minute

// flaw is a mistake that is planted, to show that the simulation would find it.
type flaw string

const (
	blindReplace   flaw = "the chain is replaced whatever its generation"
	freshJobID     flaw = "a job whose answer was lost is started under a new id"
	failureIgnored flaw = "a job that is done counts as a success"
	earlyOffer     flaw = "an offer is made before its intent is committed"
	wildcard       flaw = "a job takes whichever of its files are left"
)

type simObject struct {
	content    []byte
	generation int64
}

type simJob struct {
	files   []string
	ended   bool
	failure *Failure
}

// simCommit is the group's state of one partition.
type simCommit struct {
	epoch, end, visible int
	intent              *simIntent
}

type simIntent struct {
	next  int
	offer offer
}

type world struct {
	*rand.Rand
	flaw flaw
	now  time.Time
	// isCalm stops the faults, and quotaSpent fails every job.
	isCalm, quotaSpent bool

	objects    map[string]simObject
	generation int64
	jobs       map[string]*simJob
	commits    []simCommit
	// rows counts the copies of each record in the table.
	rows map[string]int
	// late has the requests that got no answer and have yet to arrive.
	late []func()
	pods []*pod
	// streams numbers them, since a seed must decide their names.
	streams int
}

var errNoAnswer = errors.New("no answer")

func (w *world) happens(oneIn int) bool { return !w.isCalm && w.IntN(oneIn) == 0 }

// request does some work for a pod. It may be refused, lose its answer, or arrive long after the pod has given up on it.
func (p *pod) request(work func()) error {
	p.giveWay()
	defer p.giveWay()
	switch {
	case p.happens(60):
	case p.happens(61):
		work()
	case p.happens(100):
		p.late = append(p.late, work)
	default:
		work()
		return nil
	}
	return errNoAnswer
}

func (p *pod) read(_ context.Context, name string) ([]byte, int64, error) {
	var found simObject
	err := p.request(func() { found = p.objects[name] })
	return found.content, found.generation, err
}

func (p *pod) replace(_ context.Context, name string, generation int64, content []byte) (bool, error) {
	var isWritten bool
	err := p.request(func() {
		isWritten = p.objects[name].generation == generation || p.flaw == blindReplace && generation != 0
		if isWritten {
			p.generation++
			p.objects[name] = simObject{content, p.generation}
		}
	})
	return isWritten && err == nil, err
}

func (p *pod) create(ctx context.Context, name string, pieces ...[]byte) error {
	_, err := p.replace(ctx, name, 0, slices.Concat(pieces...))
	return err
}

func (w *world) names(folder string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.objects)), func(name string) bool { return !strings.HasPrefix(name, folder) })
}

func (p *pod) list(_ context.Context, folder string) ([]string, error) {
	var names []string
	err := p.request(func() { names = p.names(folder) })
	return names, err
}

func (p *pod) delete(_ context.Context, names []string) error {
	for _, name := range names {
		if err := p.request(func() { delete(p.objects, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *pod) where(context.Context) (Job, error) { return Job{Location: "US"}, p.request(func() {}) }

func (p *pod) run(_ context.Context, job Job, files []string) (bool, *Failure, error) {
	id := job.ID + strings.Repeat("+", p.lostAnswers[job.ID])
	var found simJob
	err := p.request(func() {
		if p.jobs[id] == nil && (!p.quotaSpent || p.IntN(2) == 0) {
			p.jobs[id] = &simJob{files: files}
		}
		if p.jobs[id] != nil {
			found = *p.jobs[id]
		}
	})
	if err != nil && p.flaw == freshJobID {
		p.lostAnswers[job.ID]++
	}
	if p.flaw == failureIgnored {
		found.failure = nil
	}
	return found.ended && err == nil, found.failure, err
}

// endJobs loads all of a job's files or none.
func (w *world) endJobs() {
	for _, id := range slices.Sorted(maps.Keys(w.jobs)) {
		job := w.jobs[id]
		if job.ended {
			continue
		}
		job.ended = true
		isMissing := func(name string) bool { return w.objects[name].generation == 0 }
		switch {
		case w.quotaSpent:
			job.failure = &Failure{Reason: "quotaExceeded"}
		case w.happens(8):
			job.failure = &Failure{Reason: []string{"backendError", "invalid", "accessDenied"}[w.IntN(3)]}
		case slices.ContainsFunc(job.files, isMissing) && w.flaw != wildcard:
			job.failure = &Failure{Reason: "notFound"}
		default:
			for _, name := range job.files {
				w.store(strings.Fields(string(w.objects[name].content)))
			}
		}
	}
}

func (w *world) store(records []string) {
	for _, record := range records {
		w.rows[record]++
	}
}

func recordsOf(partition, from, to int) (records []string) {
	for offset := from; offset < to; offset++ {
		records = append(records, fmt.Sprintf("%d@%d", partition, offset))
	}
	return records
}

func (w *world) newStream(partition int) stream {
	w.streams++
	return stream{strconv.Itoa(partition), strconv.Itoa(w.streams)}
}
