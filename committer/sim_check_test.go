package committer

import (
	"fmt"
	"slices"
	"strings"
)

// checker names one promise. The checkers look at the models, never into the product's state.
type checker string

const (
	visibleBelowCommit checker = "every record below a stored offset is visible"
	nothingMissing     checker = "every record is visible in the end"
	nothingTwice       checker = "no row is visible twice, unless the protocol allows it"
	namedStreamsOpen   checker = "no stream is finalized while a stored intent names it"
	endCommitted       checker = "a healthy last owner reaches a plain commit of the end"
	noPanic            checker = "nothing panics"
)

func (w *world) fail(c checker, format string, args ...any) {
	if _, failed := w.failures[c]; !failed {
		w.failures[c] = fmt.Sprintf(format, args...)
		w.note("FAILED: %s: %s", c, w.failures[c])
	}
}

// checkStored judges every commit that a fetch could get, now or after a move of the coordinator.
func (w *world) checkStored() {
	for _, c := range [...]*storedCommit{w.group.served, w.group.latent} {
		if c == nil {
			continue
		}
		for _, r := range w.log.records {
			if r.before(c.at) && r.missing() {
				w.fail(visibleBelowCommit, "%v passes offset %d", c, r.offset)
			}
		}
		for _, s := range w.streams {
			if s.finalized && strings.Contains(c.metadata, ","+s.name+":") {
				w.fail(namedStreamsOpen, "%v names %s", c, s.name)
			}
		}
	}
}

func (r *record) missing() bool {
	for table, wanted := range r.wanted {
		if wanted && len(r.rows[table]) == 0 {
			return true
		}
	}
	return false
}

func (w *world) endIsCommitted() bool {
	c := w.group.served
	return c != nil && c.at == w.log.records[len(w.log.records)-1].after() && !strings.Contains(c.metadata, "intent")
}

func (w *world) checkEnd() {
	if !w.endIsCommitted() {
		w.fail(endCommitted, "Kafka holds %v, and the log ends at %v", w.group.served, w.log.records[len(w.log.records)-1].after())
	}
	for _, r := range w.log.records {
		if r.missing() {
			w.fail(nothingMissing, "offset %d of epoch %d is not", r.offset, r.epoch)
		}
	}
	for _, r := range w.log.written {
		for table, rows := range r.rows {
			if len(rows) > 1 {
				w.checkDuplicates(r, table)
			}
		}
	}
}

// reportReplay excuses what an intent's streams show of a replay's records, in each table where
// BigQuery has really ended one of them. A stream that weir finalized excuses nothing.
func (w *world) reportReplay(intent Intent, from int64, replay Replay) {
	for _, name := range replay.Lost {
		for _, mark := range intent.Streams {
			lost := w.stream(name)
			s := w.stream(mark.Stream)
			if lost.expired && s.table == lost.table {
				s.replayed = append(s.replayed, [2]int64{from, replay.Until})
			}
		}
	}
}

// checkDuplicates allows one row, besides those that have an excuse.
func (w *world) checkDuplicates(r *record, table int) {
	count := 0
	rows := r.rows[table]
	for i, row := range rows {
		s := row.stream
		a := row.writer
		switch {
		case s != nil && slices.ContainsFunc(s.replayed, func(span [2]int64) bool { return span[0] <= r.offset && r.offset < span[1] }):
			w.paths[duplicateReported]++
		case a != nil && (a.unsure || !r.before(a.confirmed) || slices.Contains(rows[:i], row)):
			// At-least-once had no answer to a commit, wrote beyond its last one, or sent the row again.
			w.paths[duplicateAtLeastOnce]++
		default:
			count++
		}
	}
	if count > 1 {
		w.fail(nothingTwice, "offset %d of epoch %d is in table %d %d times", r.offset, r.epoch, table, len(rows))
	}
}
