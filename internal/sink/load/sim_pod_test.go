package load

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/committer"
)

// pod is a process. It stands in for the committer, which has a simulation of its own.
type pod struct {
	*world
	loader      *loader
	owned       []*assignment
	lostAnswers map[string]int
	// asleepUntil is the step before which it does nothing, as in a long pause.
	asleepUntil int

	giveWay func()
	resume  func() (struct{}, bool)
	kill    func()
}

type assignment struct {
	partition, epoch int
	stream           stream
	chain            string
	// staged is the offset after the records in the first segments.
	staged   int
	segments int64
	// intent is this owner's, or the one that it found. isCommitted says that it may be published.
	intent               *simIntent
	isCommitted, isOwned bool
	visible              int
}

var errKilled = errors.New("killed")

func (w *world) newPod() *pod {
	p := &pod{world: w, lostAnswers: map[string]int{}}
	skew := time.Duration(w.IntN(4000)-2000) * time.Millisecond
	p.loader = &loader{
		objects: p, jobs: p, offered: map[offer]time.Time{}, onJob: func(Job, Result, *Failure) {},
		schedule: schedule{every: simEvery, now: func() time.Time { return w.now.Add(skew) }},
	}
	p.resume, p.kill = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != errKilled { //nolint:errorlint // it is never wrapped
				panic(cause)
			}
		}()
		p.giveWay = func() {
			if !yield(struct{}{}) {
				panic(errKilled)
			}
		}
		for {
			p.giveWay()
			if len(p.owned) == 0 {
				continue
			}
			a := p.owned[p.IntN(len(p.owned))]
			if !p.work(a) {
				p.owned = slices.DeleteFunc(p.owned, func(other *assignment) bool { return other == a })
				if p.commits[a.partition].epoch == a.epoch {
					p.assign(a.partition)
				}
			}
		}
	})
	return p
}

// assign gives a partition to any pod. Its former owner learns of that only when a commit fails.
func (w *world) assign(partition int) {
	c := &w.commits[partition]
	c.epoch++
	p := w.pods[w.IntN(len(w.pods))]
	p.owned = append(p.owned, &assignment{partition: partition, epoch: c.epoch, stream: w.newStream(partition), staged: c.visible, visible: c.visible, intent: c.intent})
}

// work takes one step for a partition, and reports whether the pod goes on with it.
func (p *pod) work(a *assignment) bool {
	isTakingOver := a.intent != nil && !a.isOwned
	switch {
	case !isTakingOver && a.staged < p.commits[a.partition].end && p.IntN(4) == 0:
		return p.stage(a)
	case a.intent == nil && a.staged > a.visible:
		a.intent = &simIntent{a.staged, offer{stream: a.stream, Segments: a.segments, Chain: a.chain}}
		a.isOwned = true
	case a.intent == nil:
		return p.commits[a.partition].epoch == a.epoch
	case !a.isCommitted:
		if p.flaw == earlyOffer {
			_ = p.loader.publish(context.Background(), a.intent.offer)
		}
		a.isCommitted = p.commit(a, func() {})
		return a.isCommitted
	default:
		return p.publish(a)
	}
	return true
}

// commit stores the assignment's position and intent, unless it has been fenced. Without an answer the pod must rejoin.
func (p *pod) commit(a *assignment, also func()) bool {
	var isStored bool
	visible := a.visible
	intent := a.intent
	err := p.request(func() {
		c := &p.commits[a.partition]
		isStored = c.epoch == a.epoch
		if isStored {
			c.visible = visible
			c.intent = intent
			also()
		}
	})
	return isStored && err == nil
}

func (p *pod) stage(a *assignment) bool {
	ctx := context.Background()
	a.segments++
	parts := 1 + p.Int64N(3)
	for part := int64(1); part <= parts; part++ {
		next := min(a.staged+1+p.IntN(2), p.commits[a.partition].end)
		content := strings.Join(recordsOf(a.partition, a.staged, next), " ")
		for p.create(ctx, file{a.stream, a.segments, part, part == parts}.name(), []byte(content)) != nil {
		}
		a.staged = next
	}
	for a.chain == "" {
		a.chain, _ = p.loader.chainID(ctx)
	}
	return true
}

func (p *pod) publish(a *assignment) bool {
	err := p.loader.publish(context.Background(), a.intent.offer)
	isLost := errors.Is(err, committer.ErrStreamLost)
	if err != nil && !isLost {
		return true
	}
	if isLost && a.isOwned {
		return false // only the next owner can read those records again
	}
	var replayed []string
	if isLost {
		replayed = recordsOf(a.partition, a.visible, a.intent.next)
	}
	a.visible = a.intent.next
	a.staged = max(a.staged, a.visible)
	a.intent = nil
	a.isCommitted = false
	// A replay is streamed exactly once, which is as if its rows and its commit were stored together.
	return p.commit(a, func() { p.store(replayed) })
}
