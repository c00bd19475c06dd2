package committer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
)

// Time is counted in ticks. Faults end at calmAt, when the partition goes to one last, healthy owner.
const (
	calmAt    = 500
	longDelay = 150
	giveUpAt  = calmAt + 1500
)

// world is one run. Everything in it follows from the seed.
type world struct {
	random *rand.Rand
	weather
	flaw flaw

	now int
	// events is sorted with the next one last.
	events   []event
	inFlight int

	log     kafkaLog
	group   group
	streams []*stream
	members []*member
	// holder is the member that the group has given the partition to, and last the healthy one.
	holder, last *member

	// paths counts what has happened, and failures has each checker's first complaint.
	paths    map[path]int
	failures map[checker]string
	tracing  bool
	trace    []string
}

// weather is a run's own mix of faults, in percent. Each is absent from some
// runs, so that the rare ones are not drowned by the common.
type weather struct {
	late, unanswered, refused, atLeastOnce int
	static                                 bool
	faults                                 []func(*world)
}

type event struct {
	at int
	// member, if set, must be alive and awake for it.
	member *member
	do     func()
}

func simulate(seed uint64, f flaw, paths map[path]int, tracing bool) (w *world) {
	w = &world{random: rand.New(rand.NewPCG(seed, 0)), flaw: f, paths: paths, failures: map[checker]string{}, tracing: tracing}
	defer func() {
		if cause := recover(); cause != nil {
			w.fail(noPanic, "%v\n%s", cause, debug.Stack())
		}
	}()
	w.weather = weather{
		late: pick(w, 0, 3, 15), unanswered: pick(w, 0, 3, 15), refused: pick(w, 0, 5, 25), atLeastOnce: pick(w, 0, 0, 0, 30, 70),
		static: w.chance(30),
	}
	for _, fault := range faults {
		if w.chance(60) {
			w.faults = append(w.faults, fault)
		}
	}
	w.produce()
	w.every(25, nil, func() bool { w.produce(); return w.now < calmAt-50 })
	w.every(40, nil, func() bool {
		if len(w.faults) > 0 && !w.calm() {
			pick(w, w.faults...)(w)
		}
		return !w.calm()
	})
	w.every(10, nil, func() bool { w.assign(); return w.last == nil })
	w.after(calmAt, nil, func() { pick(w, revoke, crash)(w) })

	for len(w.events) > 0 && w.now < giveUpAt && !w.atRest() {
		e := w.events[len(w.events)-1]
		w.events = w.events[:len(w.events)-1]
		w.now = e.at
		switch m := e.member; {
		case m != nil && m.gone:
		case m != nil && m.frozenUntil > w.now:
			w.after(m.frozenUntil-w.now, m, e.do)
		default:
			e.do()
		}
	}
	w.checkEnd()
	return w
}

// atRest waits for every straggler too, since it could still do harm.
func (w *world) atRest() bool {
	return w.last != nil && w.inFlight == 0 && w.endIsCommitted() &&
		!slices.ContainsFunc(w.members, func(m *member) bool { return !m.gone && m.frozenUntil+30 > w.now })
}

func (w *world) calm() bool              { return w.now >= calmAt }
func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }
func (w *world) mishap(percent int) bool { return !w.calm() && w.chance(percent) }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) note(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, fmt.Sprintf("%4d  ", w.now)+fmt.Sprintf(format, args...))
	}
}

func (w *world) after(ticks int, m *member, do func()) {
	i := len(w.events)
	for i > 0 && w.events[i-1].at <= w.now+ticks {
		i--
	}
	w.events = slices.Insert(w.events, i, event{w.now + ticks, m, do})
}

// every repeats do, at most ticks apart, for as long as it returns true.
func (w *world) every(ticks int, m *member, do func() bool) {
	var again func()
	again = func() {
		if do() {
			w.after(ticks/2+w.random.IntN(ticks/2), m, again)
		}
	}
	w.after(w.random.IntN(ticks), m, again)
}

func (w *world) delay() int {
	if w.mishap(w.late) {
		return 1 + w.random.IntN(longDelay)
	}
	return 1 + w.random.IntN(4)
}

// send delivers a message, whatever becomes of its sender.
func (w *world) send(delay int, arrive func()) {
	w.inFlight++
	w.after(delay, nil, func() { w.inFlight--; arrive() })
}

var (
	errSilence     = errors.New("no answer")
	errUnavailable = errors.New("UNAVAILABLE")
)

// call is a request and its answer. One that ends in silence may have been served, be served much later, or never.
func (w *world) call(m *member, serve func() error, answer func(error)) {
	switch {
	case w.mishap(w.unanswered):
		if w.chance(80) {
			w.send(1+w.random.IntN(pick(w, 4, longDelay)), func() { _ = serve() })
		}
		w.after(8, m, func() { answer(errSilence) })
	case w.mishap(w.refused):
		w.after(w.delay(), m, func() { answer(errUnavailable) })
	default:
		w.send(w.delay(), func() {
			err := serve()
			w.after(w.delay(), m, func() { answer(err) })
		})
	}
}

func (w *world) produce() {
	for range 1 + w.random.IntN(2) {
		w.log.produce(pick[int64](w, 0, 0, 0, 2), [simTables]bool{w.chance(75), w.chance(50)})
		w.note("log: %+v", w.log.records[len(w.log.records)-1])
	}
}

// assign gives a free partition to a new process, or to one that gave it up before.
func (w *world) assign() {
	if w.holder != nil {
		return
	}
	i := slices.IndexFunc(w.members, func(m *member) bool { return !m.gone && m.assignment == nil && w.group.has(m.id) })
	if i >= 0 && w.mishap(50) {
		w.holder = w.members[i]
		w.group.generation++
		w.paths[regained]++
	} else {
		w.holder = w.start()
	}
	if w.calm() {
		w.last = w.holder
	}
	w.holder.generation = w.group.generation
	w.announce()
	w.holder.adopt()
}

// announce lets each member learn the generation, in its own time.
func (w *world) announce() {
	generation := w.group.generation
	for _, m := range w.members {
		if !m.gone && w.group.has(m.id) {
			w.after(w.delay(), m, func() { m.generation = max(m.generation, generation) })
		}
	}
}

// expel takes a member out of the group, whether it knows or not.
func (w *world) expel(m *member) {
	w.note("group: %v is out", m)
	w.group.remove(m.id)
	if w.holder == m {
		w.holder = nil
	}
	w.announce()
}

func (w *world) stream(name string) *stream {
	return w.streams[slices.IndexFunc(w.streams, func(s *stream) bool { return s.name == name })]
}
