package pipeline

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// takenBatch is the part of a batch that was converted, while it is on its way to every output. It
// keeps the records themselves, because a row that BigQuery refuses is dead-lettered as it came.
type takenBatch struct {
	pipeline  *Pipeline
	counts    *topicCounts
	partition int32
	records   []consumer.Record
	ticket    *consumer.Ticket
	// stage and segment are set where its rows wait for a load job.
	stage   *load.Stage
	segment *load.Segment
	// memos returns the partition's memo after each record.
	memos func() []committer.Memo
	// rows is the memory of all the deliveries' rows.
	rows       []byte
	deliveries []*delivery

	// open counts the deliveries without a receipt, and one more while they are being submitted.
	open atomic.Int32
	// handedBack is set once any record has to be read again.
	handedBack atomic.Bool
	// writeFailed keeps rows from being reused, since a client may read a row after giving up on it.
	writeFailed atomic.Bool

	progress progress
}

// delivery is a batch's rows for one output and destination.
type delivery struct {
	worker.Delivery
	output int32
	// route is the last one that gave it a row.
	route *convert.Route
	// records has the index of each row's record.
	records []int32
	// indexes has each row's place among those of its record, if the output unnests.
	indexes []int32
	// partial counts the rows of records with data that had no column.
	partial int64
	// accounted counts the first rows, which have had their receipt, and refused lists those of them that were not stored.
	// The batch's progress guards both.
	accounted int
	refused   []worker.Refusal
}

// badRecord is a record, or one of its rows, that an output cannot take.
type badRecord struct {
	index, row int32
	reason     error
}

// ship takes the converted records of a batch, and sends their rows and dead letters on their way.
func (p *Pipeline) ship(batch *consumer.Batch, stage *load.Stage, conversion *convert.Conversion) {
	b := &takenBatch{
		pipeline: p, counts: p.countsOf(batch.Topic), partition: batch.Partition,
		records: batch.Records[:conversion.Records], rows: conversion.TakeRows(),
		stage: stage, segment: joinSegment(stage, batch, conversion),
	}
	before := batch.Memo
	received := batch.Received
	b.memos = sync.OnceValue(func() []committer.Memo { return p.memosOf(b.records, before, received) })
	batch.Memo = conversion.Memo
	b.ticket = batch.Take(len(b.records), conversion.Bytes+cap(b.rows)-len(b.rows))
	b.open.Store(1)
	defer b.close()
	b.postpone()
	defer b.resume()

	bad := make([][]badRecord, len(p.pools))
	counts := make([]OutputCounts, len(p.pools))
	for i := range conversion.Outcomes {
		outcome := &conversion.Outcomes[i]
		count := &counts[outcome.Output]
		switch outcome.Verdict {
		case convert.Filtered:
			count.Filtered++
		case convert.Tombstone:
			count.Tombstones++
		case convert.Visible:
			count.Visible++
		case convert.Bad:
			count.InFlight++
			bad[outcome.Output] = append(bad[outcome.Output], badRecord{outcome.Record, outcome.Row, outcome.Reason})
		case convert.Written, convert.Partial:
			count.InFlight++
			b.addRow(batch.Assignment, outcome)
		}
	}
	b.counts.consume(int64(len(b.records)), counts)

	b.sortByKind()
	for _, d := range b.deliveries {
		d.Done = func(receipt worker.Receipt) {
			defer b.close()
			b.onReceipt(d, receipt)
		}
		d.Partly = func(receipt worker.Receipt) {
			b.stall()
			b.onReceipt(d, receipt)
		}
		b.open.Add(1)
		p.pools[d.output].Submit(b.ticket.Context(), d.Delivery)
	}
	for output, records := range bad {
		b.deadLetter(int32(output), records)
	}
}

func (b *takenBatch) addRow(assignment context.Context, outcome *convert.Outcome) {
	d := b.deliveryFor(assignment, outcome)
	d.Rows = append(d.Rows, b.rows[outcome.Start:outcome.End:outcome.End])
	d.records = append(d.records, outcome.Record)
	if outcome.Row != convert.WholeRecord {
		d.indexes = append(d.indexes, outcome.Row)
	}
	if outcome.Verdict == convert.Partial {
		d.partial++
	}
}

func (d *delivery) indexOf(row int) int32 {
	if d.indexes == nil {
		return convert.WholeRecord
	}
	return d.indexes[row]
}

// deliveryFor finds or adds the delivery that a row goes in. Routes of one output can share a destination.
func (b *takenBatch) deliveryFor(assignment context.Context, outcome *convert.Outcome) *delivery {
	for _, d := range b.deliveries {
		if d.route == outcome.Route {
			return d
		}
	}
	to := b.destinationOf(assignment, outcome.Route)
	for _, d := range b.deliveries {
		if d.To == to && d.output == outcome.Output {
			d.route = outcome.Route
			return d
		}
	}
	d := &delivery{Delivery: worker.Delivery{To: to}, output: outcome.Output, route: outcome.Route}
	// An output's first delivery is usually its only one.
	if len(b.deliveries) < len(b.pipeline.pools) {
		d.Rows = make([][]byte, 0, len(b.records))
		d.records = make([]int32, 0, len(b.records))
	}
	b.deliveries = append(b.deliveries, d)
	return d
}

// onReceipt dead-letters the rows that were refused, and hands back those that were given up.
func (b *takenBatch) onReceipt(d *delivery, receipt worker.Receipt) {
	stored := int64(receipt.Stored)
	unmapped := min(d.partial, stored)
	d.partial -= unmapped
	if receipt.Disturbed {
		b.writeFailed.Store(true)
	}
	var stale int
	var bad []badRecord
	for _, refusal := range receipt.Refused {
		if errors.Is(refusal.Reason, table.ErrStale) {
			stale++
		} else {
			bad = append(bad, badRecord{d.records[refusal.Row], d.indexOf(refusal.Row), AsRecordFault(refusal.Reason)})
		}
	}
	if stale > 0 {
		b.pipeline.journal.stale(d.route.Output.Name, b.counts.topic, tableAt(d.To))
	}
	b.settle(d.output, OutputCounts{Written: stored, Bytes: b.storedBytes(d, receipt), Unmapped: unmapped, HandedBack: int64(receipt.Abandoned + stale)})
	b.deadLetter(d.output, bad)
	b.account(d, receipt)
}

// storedBytes is the size of the rows that a receipt counts as stored. A receipt does not say which rows were
// abandoned, so those are taken to be of the mean size.
func (b *takenBatch) storedBytes(d *delivery, receipt worker.Receipt) int64 {
	if receipt.Stored == 0 {
		return 0
	}
	b.progress.mu.Lock()
	defer b.progress.mu.Unlock()
	unrefused := receipt.Stored + receipt.Abandoned
	var size int
	for _, row := range d.Rows[d.accounted:][:unrefused+len(receipt.Refused)] {
		size += len(row)
	}
	for _, refusal := range receipt.Refused {
		size -= len(d.Rows[refusal.Row])
	}
	return int64(size) * int64(receipt.Stored) / int64(unrefused)
}

// AsRecordFault turns the reason for which a destination refused a row into that of its dead letter.
func AsRecordFault(reason error) error {
	if unlisted, ok := errors.AsType[*table.Unlisted](reason); ok {
		return fault.Record(fault.RowRefused, "BigQuery refused the row: %s", unlisted.Message)
	}
	if refused, ok := errors.AsType[produce.Refused](reason); ok {
		cause, _ := fault.Explain(refused)
		return fault.Record(fault.MessageRefused, "%s", cause)
	}
	return reason
}

func (b *takenBatch) deadLetter(output int32, bad []badRecord) {
	if len(bad) == 0 {
		return
	}
	p := b.pipeline
	letter := deadletter.Letter{
		Pipeline: p.definition.Name(), Output: p.definition.Outputs[output].Name, Identity: p.definition.Outputs[output].Identity,
		Topic: b.counts.topic, Partition: b.partition, Time: time.Now(),
	}
	var rows [][]byte
	for r, indexes := range byRecord(bad) {
		letter.Record = &b.records[r.index]
		letter.Rows = ""
		if r.row != convert.WholeRecord {
			letter.Rows = deadletter.RowsOf(p.definition.Outputs[output].Unnest, indexes)
		}
		if p.definition.Outputs[output].Mode == config.Upsert {
			letter.Clock = b.memos()[r.index].Clock
		}
		letter.ErrorID = fault.Of(r.reason).ID
		letter.Reason = convert.AtRow(r.row, r.reason).Error()
		p.journal.badRecord(letter.Output, letter.Topic, b.partition, letter.Record.Offset, r.reason)
		rows = p.options.Letters.Encode(rows, letter)
	}
	b.open.Add(1)
	b.postpone()
	p.letterPool.Submit(b.ticket.Context(), worker.Delivery{To: p.options.Letters, Rows: rows, Done: func(receipt worker.Receipt) {
		defer b.close()
		defer b.resume()
		if receipt.Stored == len(rows) {
			b.settle(output, OutputCounts{DeadLetters: int64(len(bad))})
		} else {
			b.settle(output, OutputCounts{HandedBack: int64(len(bad))})
		}
	}})
}

// byRecord yields the first of each record's bad rows, and the indexes of them all. One letter for each row would repeat the record.
func byRecord(bad []badRecord) iter.Seq2[badRecord, []int32] {
	slices.SortStableFunc(bad, func(a, b badRecord) int { return cmp.Or(cmp.Compare(a.index, b.index), cmp.Compare(a.row, b.row)) })
	return func(yield func(badRecord, []int32) bool) {
		for rest := bad; len(rest) > 0; {
			first := rest[0]
			var indexes []int32
			for ; len(rest) > 0 && rest[0].index == first.index && len(indexes) < convert.MaxBadRows; rest = rest[1:] {
				indexes = append(indexes, rest[0].row)
			}
			if !yield(first, indexes) {
				return
			}
		}
	}
}

// memosOf returns the memo after each of a batch's records. Few batches need more than the last.
func (p *Pipeline) memosOf(records []consumer.Record, memo committer.Memo, received time.Time) []committer.Memo {
	memos := make([]committer.Memo, len(records))
	for i := range records {
		p.converter.Advance(&memo, &records[i], received)
		memos[i] = memo
	}
	return memos
}

// settle counts records that are no longer in flight.
func (b *takenBatch) settle(output int32, settled OutputCounts) {
	if settled.HandedBack > 0 {
		b.handedBack.Store(true)
	}
	settled.InFlight = -(settled.Written + settled.DeadLetters + settled.HandedBack)
	b.counts.settle(output, settled)
}

// close notes one receipt. After the last it ends the ticket, which is what lets offsets be committed.
func (b *takenBatch) close() {
	if b.open.Add(-1) > 0 {
		return
	}
	defer b.segment.Done(b.handedBack.Load())
	if b.handedBack.Load() {
		b.ticket.Abandon()
		return
	}
	b.ticket.Finish(b.marksBefore(len(b.records))...)
	if !b.writeFailed.Load() {
		convert.RecycleRows(b.rows)
	}
}

// tableAt returns the name of a destination's table, or nothing for a topic.
func tableAt(to worker.Destination) string {
	if stream, ok := to.(interface{ Table() *table.Table }); ok {
		return stream.Table().Name().String()
	}
	return ""
}
