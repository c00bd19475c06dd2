package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// This file replays a letter row by row, since a record that is unnested can have some rows stored and others not.

// row is one row on its way. index is its place among its record's, or convert.WholeRecord.
type row struct {
	worker.Delivery
	index int32
}

// onlyRows is the gate that passes over the rows of a record which a letter does not name.
type onlyRows []int32

func (onlyRows) Admits(*raw.Record) bool { return true }

func (wanted onlyRows) Review(c *convert.Conversion, _ *convert.OutputSpec, decision convert.Decision) convert.Decision {
	if _, isWanted := slices.BinarySearch(wanted, c.Row); isWanted || c.Row == convert.WholeRecord {
		return decision
	}
	return convert.Decision{Verdict: convert.Visible}
}

// takenRows says which letter stands for each row of one record. A record that was read twice can have letters that overlap.
type takenRows struct {
	record  recordKey
	letters map[int32]*Replayed
}

type recordKey struct {
	output, topic     string
	partition         int32
	offset, timestamp int64
}

// gatesFor narrows a letter's conversion to the rows that are still missing. It gives the letter a result if it cannot.
func (r *replayer) gatesFor(l *Replayed) []convert.Gate {
	if l.stored > 0 { // the table changed while its rows were written
		return []convert.Gate{onlyRows(l.left)}
	}
	letter := &l.Letter
	if letter.Rows == "" {
		return nil
	}
	unnest, indexes := letter.Rows.Split()
	if unnest != r.output.Unnest {
		l.Result = Failed
		l.Reason = fmt.Errorf("it is for some of the rows that unnest: %s made, and the others are stored; replay it with that setting", unnest)
		return nil
	}
	if key := (recordKey{letter.Output, letter.Topic, letter.Partition, letter.Record.Offset, letter.Record.Timestamp}); key != r.taken.record {
		r.taken = takenRows{key, map[int32]*Replayed{}}
	}
	indexes = slices.DeleteFunc(indexes, func(index int32) bool { return r.taken.letters[index] != nil && r.taken.letters[index] != l })
	for _, index := range indexes {
		r.taken.letters[index] = l
	}
	return []convert.Gate{onlyRows(indexes)}
}

// takeRows keeps the rows that a letter was converted to, and gives it a result if it needs no writing.
func (r *replayer) takeRows(l *Replayed, c *convert.Conversion) {
	// A record that has become wholly bad since a part of it was written still lacks just the same rows.
	if first := c.Outcomes[0]; l.stored > 0 && first.Verdict == convert.Bad && first.Row == convert.WholeRecord {
		l.Result = Failed
		l.Reason = first.Reason
		return
	}
	l.left = nil
	for _, outcome := range c.Outcomes {
		if outcome.Verdict == convert.Bad {
			l.fail(outcome.Row, outcome.Reason)
		} else if outcome.Route != nil {
			encoded := slices.Clone(c.Rows[outcome.Start:outcome.End])
			l.rows = append(l.rows, row{worker.Delivery{To: outcome.Route.To, Rows: [][]byte{encoded}}, outcome.Row})
		}
	}
	switch {
	case len(l.rows) == 0:
		l.Result = cmp.Or(l.Result, Skipped)
	case r.DryRun:
		l.Result = cmp.Or(l.Result, Written)
	}
}

// fail notes a row that is still missing. A stale one decides the reason, so that the letter is converted again.
func (l *Replayed) fail(index int32, reason error) {
	l.Result = Failed
	if l.Reason == nil || errors.Is(reason, table.ErrStale) {
		l.Reason = convert.AtRow(index, reason)
	}
	at, _ := slices.BinarySearch(l.left, index)
	l.left = slices.Insert(l.left, at, index)
}

// abandon gives up the rows that were about to be written.
func (l *Replayed) abandon(why error) {
	for _, row := range l.rows {
		l.fail(row.index, why)
	}
	l.Result = Failed
	l.Reason = why
}

// settle takes a receipt for each of the letter's rows.
func (l *Replayed) settle(receipts []worker.Receipt, gaveUp error) {
	for i, receipt := range receipts {
		switch {
		case receipt.Stored > 0:
			l.stored++
		case len(receipt.Refused) > 0:
			l.fail(l.rows[i].index, pipeline.AsRecordFault(receipt.Refused[0].Reason))
		default:
			l.fail(l.rows[i].index, gaveUp)
		}
	}
	l.rows = nil
	l.Result = Written
	if len(l.left) > 0 {
		l.Result = Failed
	}
}

// narrow stores new letters for the rows that are still missing of those letters that were written in part. The old ones can then be marked.
func (r *replayer) narrow(ctx context.Context, letters []*Replayed, now time.Time) error {
	var narrower [][]byte
	for _, l := range letters {
		if l.stored == 0 || l.Mended() {
			continue
		}
		letter := l.Letter
		letter.Identity = r.output.Identity
		letter.ErrorID = fault.Of(l.Reason).ID
		letter.Reason = l.Reason.Error()
		letter.Time = now
		for indexes := range slices.Chunk(l.left, convert.MaxBadRows) {
			letter.Rows = deadletter.RowsOf(r.output.Unnest, indexes)
			narrower = r.store.Encode(narrower, letter)
		}
	}
	if len(narrower) == 0 {
		return nil
	}
	if _, err := deliverAll(ctx, []worker.Delivery{{To: r.store, Rows: narrower}}, r.Waiting); err != nil {
		return fmt.Errorf("some rows were replayed, but no letters could be stored for the rest of their records, so another replay would repeat them: %w", err)
	}
	return nil
}
