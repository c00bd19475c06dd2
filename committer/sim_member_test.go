package committer

import (
	"errors"
	"fmt"
)

// member is a process. It stands for the Committer's goroutines and for its Store and
// Publisher: it carries messages, and leaves what to do about them to the product's owner.
type member struct {
	w              *world
	name           string
	id, generation int
	exactlyOnce    bool

	gone        bool
	frozenUntil int
	assignment  *assignment
}

func (m *member) String() string { return m.name }

// assignment is one member's time with the partition.
type assignment struct {
	*member
	// core is nil until the stored commit is fetched, and givenTo is the member's id then.
	core    *owner
	givenTo int
	reader

	committing, refreshed bool
	publishing            map[string]bool
	// While leaving, it drains until drainBy and settles until settleBy.
	leaving, exits    bool
	drainBy, settleBy int

	// confirmed is its last commit that succeeded, and unsure says that one got no answer.
	confirmed Position
	unsure    bool
}

func (w *world) start() *member { return w.startAs(w.group.join()) }

func (w *world) startAs(id int) *member {
	m := &member{w: w, name: fmt.Sprint("m", len(w.members)), id: id, exactlyOnce: !w.chance(w.atLeastOnce)}
	w.members = append(w.members, m)
	return m
}

func (m *member) adopt() {
	w := m.w
	a := &assignment{member: m, givenTo: m.id, publishing: map[string]bool{}}
	m.assignment = a
	w.note("group: assigns to %v, exactly-once: %t", m, m.exactlyOnce)
	w.after(w.delay(), m, func() { // a member that has been replaced by now can still fetch
		stored := w.group.served
		w.after(w.delay(), m, func() {
			a.begin(stored)
			w.every(12, m, func() bool { a.round(); return a.held() })
			w.every(10, m, func() bool { a.read(); return a.held() })
		})
	})
}

func (a *assignment) held() bool { return a.assignment == a }

func (a *assignment) begin(stored *storedCommit) {
	a.w.note("%v: fetched %v", a, stored)
	a.next = Position{LeaderEpoch: -1}
	if stored != nil {
		a.next = stored.at
		a.inherited = ParseMetadata(stored.metadata, stored.at.Offset).Intent
	}
	if a.w.flaw == ignoreIntent && !a.exactlyOnce {
		a.inherited = nil
	}
	if a.inherited != nil {
		a.w.paths[pathIf(a.exactlyOnce, tookOver, tookOverAtLeastOnce)]++
	}
	a.core = newOwner(a.next, stored != nil, a.inherited)
}

// round is the Committer's Flush, and on the way out its Settle and Disown.
func (a *assignment) round() {
	w := a.w
	if !a.held() || a.committing {
		return
	}
	if drained := a.open == 0 || w.now > a.drainBy; a.leaving && drained && (!a.core.canSettle() || w.now > a.settleBy) {
		a.disown(false)
		return
	}
	p, due := a.core.commitDue(!a.refreshed || w.mishap(3))
	if !due || (w.flaw == neverCommitPlain && p.intent == nil) {
		a.publish()
		return
	}
	a.committing = true
	if w.flaw == flushUnconfirmed && p.intent != nil {
		for _, mark := range p.intent.Streams {
			w.send(w.delay(), func() { _ = w.stream(mark.Stream).flush(int(mark.Rows)) })
		}
	}
	if a.id != a.givenTo && w.flaw != stampAnew {
		w.paths[caughtRejoin]++
		a.answered(p, ErrFenced)
		return
	}
	id := a.id
	generation := a.generation
	c := &storedCommit{p.at, Metadata{Intent: p.intent}.String()}
	w.note("%v: commits %v as member %d of generation %d", a, c, id, generation)
	awaited := true
	w.call(a.member, func() error {
		err := w.group.commit(id, generation, c, w.mishap(w.refused))
		w.note("group: %v of %v: %v", c, a, err)
		if err == nil && !awaited {
			w.paths[landedLate]++
		}
		w.checkStored()
		return err
	}, func(err error) {
		awaited = false
		a.answered(p, a.classify(err))
	})
}

// classify is the Store's part.
func (a *assignment) classify(err error) error {
	switch {
	case errors.Is(err, errSilence) && a.w.flaw != resendUnanswered:
		a.unsure = true
		return ErrUnanswered
	case errors.Is(err, errUnknownMember):
		return ErrFenced
	case errors.Is(err, errIllegalGeneration):
		a.w.paths[staleGeneration]++
	}
	return err
}

func (a *assignment) answered(p proposal, err error) {
	a.w.note("%v: its commit ends with %v", a, err)
	a.committing = false
	if err != nil {
		a.core.commitFailed()
	}
	switch {
	case err == nil:
		a.core.committed(p)
		a.confirmed = p.at
		a.refreshed = true
	case p.halts(err, a.exactlyOnce):
		a.w.paths[pathIf(errors.Is(err, ErrFenced), haltedFenced, haltedUnanswered)]++
		a.disown(true)
		return
	case errors.Is(err, ErrUnanswered):
		a.w.paths[outlivedUnanswered]++
	}
	a.publish()
	a.retire(a.core.retireDue(false), retiredInherited)
}

func (a *assignment) publish() {
	w := a.w
	for _, mark := range a.core.publishDue() {
		if a.publishing[mark.Stream] {
			continue
		}
		a.publishing[mark.Stream] = true
		s := w.stream(mark.Stream)
		w.call(a.member, func() error {
			err := s.flush(int(mark.Rows))
			w.note("bigquery: flush of %v by %v: %v", mark, a, err)
			if w.holder != a.member {
				w.paths[pathIf(s.finalized, flushedFinalized, flushedByFormerOwner)]++
			}
			return err
		}, func(err error) {
			a.publishing[mark.Stream] = false
			lost := errors.Is(err, errStreamEnded) || errors.Is(err, errOutOfRange)
			if err != nil && !lost {
				w.paths[flushRepeated]++
				return
			}
			if w.flaw == finalizeEarly && a.core.takingOver {
				a.retire([]string{mark.Stream}, retiredInherited)
			}
			a.core.published(mark.Stream, lost)
			if a.core.stranded() {
				w.paths[stranded]++
				a.leave(true)
			}
		})
	}
}

func (a *assignment) retire(names []string, why path) {
	for _, name := range names {
		a.w.paths[why]++
		a.w.send(a.w.delay(), func() {
			a.w.note("bigquery: %v finalizes %s", a, name)
			a.w.stream(name).finalized = true
			a.w.checkStored()
		})
	}
}

// leave begins a clean hand-over, after which the process exits or stays in the group.
func (a *assignment) leave(exits bool) {
	a.exits = a.exits || exits
	if !a.leaving {
		a.leaving = true
		a.drainBy = a.w.now + pick(a.w, 0, 30)
		a.settleBy = a.drainBy + pick(a.w, 10, 80)
	}
}

func (a *assignment) disown(halted bool) {
	w := a.w
	w.note("%v: gives up the partition", a)
	if !halted {
		w.paths[pathIf(a.core.settled(), leftSettled, leftUnsettled)]++
	}
	a.retire(a.core.retireDue(!halted), retiredOwn)
	a.assignment = nil
	a.gone = halted || a.exits
	if a.gone {
		// A static member does not leave, so its commits can land until its session times out.
		sessionLeft := 0
		if w.static {
			sessionLeft = w.random.IntN(longDelay)
		}
		w.send(w.delay()+sessionLeft, func() { w.expel(a.member) })
	} else if w.holder == a.member {
		w.holder = nil
	}
}
