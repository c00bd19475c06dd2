package worker

import (
	"context"
	"slices"
)

// rowOverhead is what a row costs in a request besides its bytes.
const rowOverhead = 4

// job is a delivery on its way.
type job struct {
	Delivery
	ctx     context.Context
	receipt Receipt
}

func (j *job) settle() {
	if r := j.receipt; r.Stored+len(r.Refused)+r.Abandoned == len(j.Rows) {
		slices.SortFunc(r.Refused, func(a, b Refusal) int { return a.Row - b.Row })
		j.Done(r)
	}
}

// part is the rows from..to of a job, and is never empty.
type part struct {
	job      *job
	from, to int
}

// parts are rows in the order in which they are sent.
type parts []part

func (ps parts) count() (n int) {
	for _, p := range ps {
		n += p.to - p.from
	}
	return n
}

func (ps parts) rows() [][]byte {
	if len(ps) == 1 {
		return ps[0].job.Rows[ps[0].from:ps[0].to]
	}
	rows := make([][]byte, 0, ps.count())
	for _, p := range ps {
		rows = append(rows, p.job.Rows[p.from:p.to]...)
	}
	return rows
}

func (ps parts) bytes() (n int) {
	for _, p := range ps {
		for _, row := range p.job.Rows[p.from:p.to] {
			n += len(row) + rowOverhead
		}
	}
	return n
}

// fitting says how many of the first rows fit in limit, and their size. The first always does.
func (ps parts) fitting(limit int) (count, bytes int) {
	for _, p := range ps {
		for _, row := range p.job.Rows[p.from:p.to] {
			if count > 0 && bytes+len(row)+rowOverhead > limit {
				return count, bytes
			}
			count++
			bytes = bytes + len(row) + rowOverhead
		}
	}
	return count, bytes
}

// split cuts after n rows. The halves share no memory, so neither keeps the other's jobs alive.
func (ps parts) split(n int) (head, tail parts) {
	for _, p := range ps {
		cut := p.from + min(n, p.to-p.from)
		n -= cut - p.from
		if cut > p.from {
			head = append(head, part{p.job, p.from, cut})
		}
		if cut < p.to {
			tail = append(tail, part{p.job, cut, p.to})
		}
	}
	return head, tail
}

func (ps parts) markStored() {
	for _, p := range ps {
		p.job.receipt.Stored += p.to - p.from
		p.job.settle()
	}
}

// refuse settles the rows that have a reason, and returns the others.
func (ps parts) refuse(reasons map[int]error) (rest parts) {
	index := 0
	for _, p := range ps {
		from := p.from
		for row := p.from; row < p.to; row, index = row+1, index+1 {
			reason, refused := reasons[index]
			if !refused {
				continue
			}
			if from < row {
				rest = append(rest, part{p.job, from, row})
			}
			from = row + 1
			p.job.receipt.Refused = append(p.job.receipt.Refused, Refusal{row, reason})
			p.job.settle()
		}
		if from < p.to {
			rest = append(rest, part{p.job, from, p.to})
		}
	}
	return rest
}

// abandon settles the rows of the jobs that are unwanted, and returns the others.
func (ps parts) abandon(unwanted func(*job) bool) parts {
	return slices.DeleteFunc(ps, func(p part) bool {
		if !unwanted(p.job) {
			return false
		}
		p.job.receipt.Abandoned += p.to - p.from
		p.job.settle()
		return true
	})
}

// request is one write.
type request struct {
	parts parts
	// searching marks a piece of a rejected request. It travels alone, because an
	// error that ends a connection reaches every request on it.
	searching bool
	// suspect marks a lone row that was rejected, when its lane had had storedBefore successes.
	suspect      bool
	storedBefore int
}
