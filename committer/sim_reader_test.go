package committer

import (
	"errors"
	"fmt"
	"slices"
)

// reader stands for the consumer, the pipeline and the workers of one assignment.
type reader struct {
	next      Position
	inherited *Intent
	resumed   bool
	lanes     [simTables]*lane
	// open counts the batches that are neither finished nor handed back.
	open int
}

type batch struct {
	entry   *entry
	waiting int
	marks   []Mark
	failed  bool
}

type parcel struct {
	batch   *batch
	records []*record
}

// lane appends to one stream in order, a request at a time.
type lane struct {
	stream *stream
	end    int
	queue  []parcel
}

func (a *assignment) read() {
	if !a.held() || a.leaving {
		return
	}
	a.followCuts()
	if !a.resume() {
		return
	}
	w := a.w
	records := a.w.log.from(a.next.Offset)
	if len(records) == 0 {
		return
	}
	records = records[:min(len(records), 1+w.random.IntN(3))]
	wasReplaying := a.core.replay != nil && a.core.barrier == nil
	replay := a.core.replayAt(records[0].offset)
	if replay != nil {
		records = slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.offset >= replay.Until })
	} else if wasReplaying {
		w.paths[replayEndedInHole]++
	}
	a.next = records[len(records)-1].after()
	w.note("%v: reads %d to %v, replay: %v", a, records[0].offset, a.next, replay)

	b := &batch{entry: a.core.track(a.next, 1), waiting: 1}
	a.open++
	for table := range simTables {
		if replay != nil && !slices.ContainsFunc(replay.Lost, func(name string) bool { return w.stream(name).table == table }) {
			w.paths[replaySparedTable]++
			continue
		}
		rows := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return !r.wanted[table] })
		switch {
		case len(rows) == 0:
		case w.flaw == commitUnacked && w.chance(20):
			a.write(table, parcel{&batch{waiting: 1}, rows})
		default:
			a.write(table, parcel{b, rows})
		}
	}
	a.settle(b)
}

// followCuts is what the core needs of its consumer: a Rewind when the log has parted
// from the reader's position, or from the end of an inherited intent that is still ahead.
func (a *assignment) followCuts() {
	if to, cut := a.w.log.diverged(a.next); cut {
		a.rewind(to)
		a.next = to
	}
	if a.inherited == nil || !a.resumed || a.w.flaw == trustReplayEnd {
		return
	}
	if to, cut := a.w.log.diverged(a.inherited.Next); cut && a.core.replay != nil && a.next.Offset <= to.Offset {
		a.rewind(to)
	}
}

func (a *assignment) rewind(to Position) {
	a.w.note("%v: rewinds to %v", a, to)
	switch {
	case a.core.takingOver:
		a.w.paths[cutInTakeOver]++
	case a.core.replay != nil:
		a.w.paths[cutInReplay]++
	case a.core.intent != nil:
		a.w.paths[cutInCycle]++
	}
	a.core.rewind(to)
}

// resume reports whether reading may go on, and reports a replay to the operator.
func (a *assignment) resume() bool {
	if a.resumed {
		return true
	}
	from, known := a.core.resume()
	if !known {
		return false
	}
	a.next = from
	a.resumed = true
	if replay := a.core.replayAt(from.Offset); replay != nil {
		a.w.note("%v: reports possible duplicates from %d: %v", a, from.Offset, replay)
		a.w.paths[pathIf(a.exactlyOnce, replayed, replayedAtLeastOnce)]++
		a.w.reportReplay(*a.inherited, from.Offset, *replay)
	}
	a.followCuts()
	return true
}

func (a *assignment) write(table int, p parcel) {
	w := a.w
	p.batch.waiting++
	if !a.exactlyOnce {
		a.writeVisibly(table, p)
		return
	}
	if a.lanes[table] == nil || w.mishap(3) { // an idle stream is replaced
		s := &stream{name: fmt.Sprintf("t%d/s%d", table, len(w.streams)), table: table}
		w.streams = append(w.streams, s)
		a.lanes[table] = &lane{stream: s}
	}
	l := a.lanes[table]
	l.queue = append(l.queue, p)
	if len(l.queue) == 1 {
		a.append(l)
	}
}

func (a *assignment) writeVisibly(table int, p parcel) {
	a.w.call(a.member, func() error {
		for _, r := range p.records {
			r.rows[table] = append(r.rows[table], row{writer: a})
		}
		return nil
	}, func(err error) {
		if err == nil {
			a.settle(p.batch)
		} else if a.held() {
			a.writeVisibly(table, p)
		}
	})
}

func (a *assignment) append(l *lane) {
	p := l.queue[0]
	offset := l.end
	a.w.call(a.member, func() error {
		err := l.stream.append(offset, p.records)
		a.w.note("bigquery: %d rows at %d of %s: %v", len(p.records), offset, l.stream.name, err)
		return err
	}, func(err error) {
		if errors.Is(err, errAlreadyExists) {
			a.w.paths[appendRepeated]++
			err = nil
		}
		if err == nil {
			l.end += len(p.records)
			p.batch.marks = append(p.batch.marks, Mark{l.stream.name, int64(len(p.records))})
		}
		if err == nil || errors.Is(err, errStreamEnded) {
			l.queue = l.queue[1:]
			p.batch.failed = p.batch.failed || err != nil
			a.settle(p.batch)
		}
		if len(l.queue) > 0 && a.held() {
			a.append(l)
		}
	})
}

func (a *assignment) settle(b *batch) {
	b.waiting--
	if b.waiting > 0 {
		return
	}
	a.open--
	if b.failed {
		a.w.paths[handedBack]++
		a.leave(true)
		return
	}
	if b.entry.prev != nil {
		a.w.paths[finishedOutOfOrder]++
	}
	a.core.tracker.finish(b.entry, b.marks)
}
