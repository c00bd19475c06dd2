package committer

import "slices"

var faults = []func(*world){crash, linger, replaceInstance, revoke, rebalance, moveCoordinator, expireStream, cutLog, compact}

func crash(w *world) {
	if m := w.holder; m != nil {
		w.note("fault: %v crashes", m)
		m.gone = true
		w.paths[crashed]++
		w.after(w.delay(), nil, func() { w.expel(m) })
	}
}

// linger stops the owner for so long that it is evicted. It wakes up none the wiser,
// and its client may join again under a new id without a word.
func linger(w *world) {
	m := w.holder
	if m == nil {
		return
	}
	pause := w.random.IntN(longDelay)
	w.note("fault: %v sleeps for %d", m, pause)
	m.frozenUntil = w.now + pause
	w.expel(m)
	if w.chance(50) {
		w.after(pause, m, func() {
			if m.assignment != nil && m.assignment.core != nil && !w.calm() {
				m.id = w.group.join()
				m.generation = w.group.generation
				w.note("fault: %v rejoins as member %d", m, m.id)
				w.announce()
			}
		})
	}
}

// replaceInstance starts a process with the owner's instance id, which gets the partition at once and with no
// rebalance. The former owner has crashed, has stopped without leaving the group, or runs on none the wiser.
func replaceInstance(w *world) {
	former := w.holder
	if former == nil || !w.group.has(former.id) {
		return
	}
	former.gone = former.gone || w.chance(30)
	w.paths[pathIf(former.gone, restartedStatic, fencedStatic)]++
	id := former.id
	if w.flaw != keepMemberID {
		id = w.group.replace(former.id)
	}
	w.holder = w.startAs(id)
	w.holder.generation = w.group.generation
	w.note("fault: %v takes over the instance id of %v", w.holder, former)
	w.holder.adopt()
}

func revoke(w *world) {
	if m := w.holder; m != nil && m.assignment != nil {
		w.note("group: revokes from %v", m)
		m.assignment.leave(w.chance(50))
	}
}

// rebalance leaves the partition where it is.
func rebalance(w *world) {
	w.group.generation++
	w.note("group: generation %d", w.group.generation)
	w.announce()
}

func moveCoordinator(w *world) {
	if g := &w.group; g.latent != nil {
		g.served = g.latent
		g.latent = nil
		w.note("fault: the commit %v resurfaces", g.served)
		w.paths[resurfaced]++
	}
}

func expireStream(w *world) {
	if len(w.streams) > 0 {
		s := pick(w, w.streams[max(0, len(w.streams)-3):]...)
		s.expired = true
		w.note("fault: %s expires", s.name)
	}
}

func cutLog(w *world) {
	w.log.cut(max(0, w.log.end-1-w.random.Int64N(8)))
	w.note("fault: the log is cut at %d", w.log.end)
	w.produce()
}

// compact makes a replay differ from the first reading. The last record always stays.
func compact(w *world) {
	if n := len(w.log.records); n > 1 {
		i := n - 2 - w.random.IntN(min(n-1, 6))
		w.note("fault: offset %d is compacted away", w.log.records[i].offset)
		w.log.records = slices.Delete(w.log.records, i, i+1)
	}
}
