package pipeline

import (
	"bytes"
	"slices"

	"github.com/weir/weir/worker"
)

// sortByKind puts together the rows of each delivery that can share a request. It reports whether any row has moved.
func (b *takenBatch) sortByKind() (moved bool) {
	for _, d := range b.deliveries {
		to, sorts := d.To.(worker.Sorting)
		if !sorts {
			continue
		}
		byKind := func(x, y []byte) int { return bytes.Compare(to.KindOf(x), to.KindOf(y)) }
		if slices.IsSortedFunc(d.Rows, byKind) {
			continue
		}
		moved = true
		rows := slices.Clone(d.Rows)
		records := slices.Clone(d.records)
		order := make([]int, len(rows))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(x, y int) int { return byKind(rows[x], rows[y]) })
		for i, from := range order {
			d.Rows[i] = rows[from]
			d.records[i] = records[from]
		}
	}
	return moved
}
