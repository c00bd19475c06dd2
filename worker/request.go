package worker

import (
	"bytes"
	"context"
	"slices"
	"time"
)

// rowOverhead is what a row costs in a request besides its bytes.
const rowOverhead = 4

// pendingDelivery is a Delivery in progress, with its receipt so far.
type pendingDelivery struct {
	Delivery
	ctx     context.Context
	receipt Receipt
	// reported counts the first rows, for which Partly has had a receipt.
	reported int
}

func (d *pendingDelivery) settle() {
	if r := d.receipt; d.reported+r.Stored+len(r.Refused)+r.Abandoned == len(d.Rows) {
		slices.SortFunc(r.Refused, byRow)
		d.Done(r)
	}
}

// reportBefore gives Partly a receipt for the rows before one. None of those may still be waiting.
func (d *pendingDelivery) reportBefore(row int) {
	// Nothing records which rows were abandoned, and their delivery has to be repeated anyway.
	if d.Partly == nil || row <= d.reported || d.receipt.Abandoned > 0 {
		return
	}
	slices.SortFunc(d.receipt.Refused, byRow)
	refused, _ := slices.BinarySearchFunc(d.receipt.Refused, Refusal{Row: row}, byRow)
	part := Receipt{Stored: row - d.reported - refused, Refused: d.receipt.Refused[:refused:refused], Disturbed: d.receipt.Disturbed}
	d.receipt.Stored -= part.Stored
	d.receipt.Refused = d.receipt.Refused[refused:]
	d.reported = row
	d.Partly(part)
}

func byRow(a, b Refusal) int { return a.Row - b.Row }

// rowRange is delivery.Rows[from:to], and is never empty.
type rowRange struct {
	delivery *pendingDelivery
	from, to int
}

// rowRanges holds rows in the order in which they are sent.
type rowRanges []rowRange

func (ranges rowRanges) count() (n int) {
	for _, rr := range ranges {
		n += rr.to - rr.from
	}
	return n
}

func (ranges rowRanges) rows() [][]byte {
	if len(ranges) == 1 {
		return ranges[0].delivery.Rows[ranges[0].from:ranges[0].to]
	}
	rows := make([][]byte, 0, ranges.count())
	for _, rr := range ranges {
		rows = append(rows, rr.delivery.Rows[rr.from:rr.to]...)
	}
	return rows
}

func (ranges rowRanges) bytes() (n int) {
	for _, rr := range ranges {
		for _, row := range rr.delivery.Rows[rr.from:rr.to] {
			n += len(row) + rowOverhead
		}
	}
	return n
}

// fitting returns how many of the first rows fit in limit, and their size. It counts the first row however large it is.
func (ranges rowRanges) fitting(limit int) (count, bytes int) {
	for _, rr := range ranges {
		for _, row := range rr.delivery.Rows[rr.from:rr.to] {
			if count > 0 && bytes+len(row)+rowOverhead > limit {
				return count, bytes
			}
			count++
			bytes += len(row) + rowOverhead
		}
	}
	return count, bytes
}

// split cuts the ranges after n rows. The halves share no memory, so neither keeps the other's deliveries alive.
func (ranges rowRanges) split(n int) (head, tail rowRanges) {
	for _, rr := range ranges {
		cut := rr.from + min(n, rr.to-rr.from)
		n -= cut - rr.from
		if cut > rr.from {
			head = append(head, rowRange{rr.delivery, rr.from, cut})
		}
		if cut < rr.to {
			tail = append(tail, rowRange{rr.delivery, cut, rr.to})
		}
	}
	return head, tail
}

// firstOf returns the index of a delivery's first row among the ranges, or the number of its rows if they have none.
func (ranges rowRanges) firstOf(d *pendingDelivery) int {
	first := len(d.Rows)
	for _, rr := range ranges {
		if rr.delivery == d {
			first = min(first, rr.from)
		}
	}
	return first
}

// alike counts the first rows that are of one kind, up to a limit.
func (ranges rowRanges) alike(to Sorting, limit int) (count int) {
	if to == nil || !to.Sorts() {
		return limit
	}
	kind := to.KindOf(ranges[0].delivery.Rows[ranges[0].from])
	for _, rr := range ranges {
		for _, row := range rr.delivery.Rows[rr.from:rr.to] {
			if count == limit || !bytes.Equal(to.KindOf(row), kind) {
				return count
			}
			count++
		}
	}
	return count
}

func (ranges rowRanges) markStored() {
	for _, rr := range ranges {
		rr.delivery.receipt.Stored += rr.to - rr.from
		rr.delivery.settle()
	}
}

// refuse puts each row that has a reason on its delivery's receipt as refused, and returns the other rows.
func (ranges rowRanges) refuse(reasons map[int]error) (rest rowRanges) {
	index := 0
	for _, rr := range ranges {
		from := rr.from
		for row := rr.from; row < rr.to; row, index = row+1, index+1 {
			reason, refused := reasons[index]
			if !refused {
				continue
			}
			if from < row {
				rest = append(rest, rowRange{rr.delivery, from, row})
			}
			from = row + 1
			rr.delivery.receipt.Refused = append(rr.delivery.receipt.Refused, Refusal{row, reason})
			rr.delivery.settle()
		}
		if from < rr.to {
			rest = append(rest, rowRange{rr.delivery, from, rr.to})
		}
	}
	return rest
}

// abandon counts the rows of unwanted deliveries as abandoned, and returns the other rows.
func (ranges rowRanges) abandon(unwanted func(*pendingDelivery) bool) rowRanges {
	return slices.DeleteFunc(ranges, func(rr rowRange) bool {
		if !unwanted(rr.delivery) {
			return false
		}
		rr.delivery.receipt.Abandoned += rr.to - rr.from
		rr.delivery.settle()
		return true
	})
}

// request is the rows of one call to Destination.Write.
type request struct {
	ranges rowRanges
	// searching marks a piece of a rejected request. It travels alone, because an
	// error that ends a connection reaches every request on it.
	searching bool
	// suspect marks a single row that was rejected. storedBefore is the lane's count of successes at that time.
	suspect      bool
	storedBefore int
	// suspectedAt is when the row was first rejected alone. retrial is set if a Shared
	// destination's place had stored other rows since then, when this attempt was sent.
	suspectedAt time.Time
	retrial     bool
}
