package pipeline

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/recycle"
	"github.com/weir/weir/worker"
)

// What a row and a dead letter cost in memory besides their data.
const (
	rowOverhead    = 64
	letterOverhead = 512
)

// shipment is a batch's records on their way to every output. It keeps the records
// themselves, because a row that BigQuery refuses is dead-lettered as it came.
type shipment struct {
	pipeline  *Pipeline
	topic     *topic
	partition int32
	records   []consumer.Record
	ticket    *consumer.Ticket
	// open counts the deliveries without a receipt, and one more while they are being submitted.
	open       atomic.Int32
	incomplete atomic.Bool
	// rows holds those of every parcel. It is not reused once it is disturbed: a client may read a row after giving up on it.
	rows      []byte
	disturbed atomic.Bool
	// buffered has the parcels that go to buffered streams.
	buffered []*parcel
}

// tableAt returns the name of a destination's table, or nothing for a topic.
func tableAt(to worker.Destination) string {
	if stream, ok := to.(interface{ Table() *table.Table }); ok {
		return stream.Table().Name().String()
	}
	return ""
}

// parcel is a shipment's rows for one output and destination.
type parcel struct {
	output *output
	to     worker.Destination
	// route is the last one that gave it a row.
	route *route
	rows  [][]byte
	// records has the index of each row's record.
	records []int32
	partial int64
	// appended is set with the receipt of a buffered stream.
	appended committer.Mark
}

// reject is a record that an output cannot take.
type reject struct {
	record int32
	reason error
}

var rowBuffers recycle.Pool[byte]

// takeRows gives the converter's rows away, in a buffer with little to spare.
func (c *converter) takeRows() (rows []byte) {
	rows = c.rows
	c.rows = nil
	if cap(rows)-len(rows) <= len(rows)/4 {
		return rows
	}
	defer rowBuffers.Put(rows)
	return append(rowBuffers.Get(len(rows)), rows...)
}

// ship takes the first n records of a batch, and sends their rows and dead letters on their way.
func (c *converter) ship(batch *consumer.Batch, n int) {
	p := c.pipeline
	rows := c.takeRows()
	start := int32(0)
	s := &shipment{pipeline: p, topic: c.topic, partition: batch.Partition, records: batch.Records[:n], rows: rows}
	s.ticket = batch.Take(n, c.bytes+cap(rows)-len(rows))
	s.open.Store(1)
	defer s.close()

	var parcels []*parcel
	rejects := make([][]reject, len(p.outputs))
	delta := make([]outputCounts, len(p.outputs))
	for i, result := range c.outcomes {
		record := int32(i / len(p.outputs))
		o := i % len(p.outputs)
		switch result.verdict {
		case filtered:
			delta[o].Filtered++
		case tombstone:
			delta[o].Tombstones++
		case visible:
			delta[o].Visible++
		case bad:
			delta[o].InFlight++
			rejects[o] = append(rejects[o], reject{record, result.reason})
		default:
			delta[o].InFlight++
			at := slices.IndexFunc(parcels, func(q *parcel) bool { return q.route == result.route })
			if at < 0 {
				at, parcels = p.parcelFor(batch, parcels, result.route, n)
			}
			q := parcels[at]
			q.rows = append(q.rows, rows[start:result.end:result.end])
			q.records = append(q.records, record)
			start = result.end
			if result.verdict == partial {
				q.partial++
			}
		}
	}
	s.topic.consume(int64(n), delta)

	for _, q := range parcels {
		if _, ok := q.to.(*table.Buffered); ok {
			s.buffered = append(s.buffered, q)
		}
	}
	for _, q := range parcels {
		s.open.Add(1)
		q.output.pool.Submit(s.ticket.Context(), worker.Delivery{To: q.to, Rows: q.rows, Done: func(r worker.Receipt) { s.onRows(q, r) }})
	}
	for _, o := range p.outputs {
		s.deadLetter(o, rejects[o.index])
	}
}

// parcelFor finds or adds the parcel that a route's rows go in.
func (p *Pipeline) parcelFor(batch *consumer.Batch, parcels []*parcel, r *route, records int) (int, []*parcel) {
	to := r.destination()
	if p.exactlyOnce && r.output.slice == nil {
		to = p.buffers.of(batch.Assignment, r)
	}
	if at := slices.IndexFunc(parcels, func(q *parcel) bool { return q.to == to && q.output == r.output }); at >= 0 {
		parcels[at].route = r
		return at, parcels
	}
	q := &parcel{output: r.output, to: to, route: r}
	// An output's first parcel is usually its only one.
	if len(parcels) < len(p.outputs) {
		q.rows = make([][]byte, 0, records)
		q.records = make([]int32, 0, records)
	}
	return len(parcels), append(parcels, q)
}

func (s *shipment) onRows(q *parcel, receipt worker.Receipt) {
	defer s.close()
	if buffered, ok := q.to.(*table.Buffered); ok {
		q.appended = committer.Mark{Stream: buffered.Token(), Rows: int64(receipt.Stored)}
	}
	if receipt.Disturbed {
		s.disturbed.Store(true)
	}
	handedBack := receipt.Abandoned
	var rejects []reject
	for _, refusal := range receipt.Refused {
		if errors.Is(refusal.Reason, table.ErrStale) {
			handedBack++
		} else {
			rejects = append(rejects, reject{q.records[refusal.Row], asRowFault(refusal.Reason)})
		}
	}
	if handedBack > receipt.Abandoned {
		s.pipeline.journal.stale(q.output.name, s.topic.name, tableAt(q.to))
	}
	s.settle(q.output, outputCounts{Written: int64(receipt.Stored), Unmapped: min(q.partial, int64(receipt.Stored)), HandedBack: int64(handedBack)})
	s.deadLetter(q.output, rejects)
}

func asRowFault(reason error) error {
	if unlisted, ok := errors.AsType[*table.Unlisted](reason); ok {
		return fault.Record(fault.RowRefused, "BigQuery refused the row: %s", unlisted.Message)
	}
	if refused, ok := errors.AsType[produce.Refused](reason); ok {
		cause, _ := fault.Explain(refused)
		return fault.Record(fault.MessageRefused, "%s", cause)
	}
	return reason
}

func (s *shipment) deadLetter(o *output, rejects []reject) {
	if len(rejects) == 0 {
		return
	}
	p := s.pipeline
	now := time.Now()
	var rows [][]byte
	for _, r := range rejects {
		record := &s.records[r.record]
		p.journal.badRecord(o.name, s.topic.name, s.partition, record.Offset, r.reason)
		rows = p.letters.Encode(rows, deadletter.Letter{
			Pipeline: p.config.Name, Output: o.name, Topic: s.topic.name, Partition: s.partition, Record: record,
			ErrorID: fault.Of(r.reason).ID, Reason: r.reason.Error(), Time: now,
		})
	}
	count := int64(len(rejects))
	s.open.Add(1)
	p.letterPool.Submit(s.ticket.Context(), worker.Delivery{To: p.letters, Rows: rows, Done: func(receipt worker.Receipt) {
		defer s.close()
		if receipt.Stored == len(rows) {
			s.settle(o, outputCounts{DeadLetters: count})
		} else {
			s.settle(o, outputCounts{HandedBack: count})
		}
	}})
}

func (s *shipment) settle(o *output, settled outputCounts) {
	if settled.HandedBack > 0 {
		s.incomplete.Store(true)
	}
	settled.InFlight = -(settled.Written + settled.DeadLetters + settled.HandedBack)
	s.topic.settle(o.index, settled)
}

func (s *shipment) close() {
	switch {
	case s.open.Add(-1) > 0:
	case s.incomplete.Load():
		s.ticket.Abandon()
	default:
		var marks []committer.Mark
		for _, q := range s.buffered {
			marks = append(marks, q.appended)
		}
		s.ticket.Finish(marks...)
		if !s.disturbed.Load() {
			rowBuffers.Put(s.rows)
		}
	}
}
