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
	// records are all of the batch's, and parcels those of their rows that go to streams.
	records []*record
	parcels []*parcel
}

type parcel struct {
	batch   *batch
	records []*record
	// lane is where the rows go, of which the first stored have been appended.
	lane   *lane
	stored int
}

// lane appends to one stream in order, a request at a time.
type lane struct {
	stream *stream
	end    int
	// sending is the request that has no answer yet.
	sending []*record
	queue   []*parcel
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

	b := &batch{entry: a.core.track(a.next, 1), waiting: 1, records: slices.Clone(records)}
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
			a.write(table, &parcel{batch: &batch{waiting: 1}, records: rows})
		default:
			a.write(table, &parcel{batch: b, records: rows})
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

func (a *assignment) write(table int, p *parcel) {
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
	p.lane = l
	p.batch.parcels = append(p.batch.parcels, p)
	l.queue = append(l.queue, p)
	if len(l.queue) == 1 {
		a.append(l)
	}
}

func (a *assignment) writeVisibly(table int, p *parcel) {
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
	// The search for a refused row sends a parcel's rows one by one. A request that is repeated must stay the same.
	if l.sending == nil {
		l.sending = p.records[p.stored:]
		if a.w.mishap(30) {
			l.sending = l.sending[:1]
		}
	}
	rows := l.sending
	a.w.call(a.member, func() error {
		err := l.stream.append(offset, rows)
		a.w.note("bigquery: %d rows at %d of %s: %v", len(rows), offset, l.stream.name, err)
		return err
	}, func(err error) {
		if errors.Is(err, errAlreadyExists) {
			a.w.paths[appendRepeated]++
			err = nil
		}
		if err == nil {
			l.end += len(rows)
			l.sending = nil
			p.stored += len(rows)
			p.batch.marks = append(p.batch.marks, Mark{l.stream.name, int64(len(rows))})
			a.advance(p.batch)
		}
		if p.stored == len(p.records) || errors.Is(err, errStreamEnded) {
			l.sending = nil
			l.queue = l.queue[1:]
			p.batch.failed = p.batch.failed || err != nil
			a.settle(p.batch)
		}
		if len(l.queue) > 0 && a.held() {
			a.append(l)
		}
	})
}

// advance finishes the records of a batch that lie before the first whose row is still to be stored.
func (a *assignment) advance(b *batch) {
	waiting := slices.IndexFunc(b.records, func(r *record) bool {
		return slices.ContainsFunc(b.parcels, func(p *parcel) bool { return slices.Contains(p.records[p.stored:], r) })
	})
	if waiting <= 0 || b.failed {
		return
	}
	var appended []Mark
	for _, p := range b.parcels {
		for _, r := range p.records {
			if slices.Contains(b.records[:waiting], r) {
				appended = append(appended, Mark{p.lane.stream.name, 1})
			}
		}
	}
	to := b.records[waiting-1].after()
	a.w.note("%v: advances to %v", a, to)
	a.w.paths[pathIf(to.Offset >= b.entry.ownEnd, advancedAfterCut, advanced)]++
	a.core.tracker.advance(b.entry, to, appended)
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
