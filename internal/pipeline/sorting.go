package pipeline

import (
	"bytes"
	"slices"

	"github.com/weir/weir/worker"
)

// sortByKind puts together the rows of each delivery that can share a request.
// The last row stays last, so that all the others can be published while BigQuery refuses it.
func (b *takenBatch) sortByKind() {
	for _, d := range b.deliveries {
		to, sorts := d.To.(worker.Sorting)
		if !sorts || !to.Sorts() {
			continue
		}
		last := to.KindOf(d.Rows[len(d.Rows)-1])
		byKind := func(x, y []byte) int { return compareKinds(to.KindOf(x), to.KindOf(y), last) }
		if slices.IsSortedFunc(d.Rows, byKind) {
			continue
		}
		rows := slices.Clone(d.Rows)
		records := slices.Clone(d.records)
		indexes := slices.Clone(d.indexes)
		order := make([]int, len(rows))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(x, y int) int { return byKind(rows[x], rows[y]) })
		for i, from := range order {
			d.Rows[i] = rows[from]
			d.records[i] = records[from]
			if indexes != nil {
				d.indexes[i] = indexes[from]
			}
		}
	}
}

func compareKinds(x, y, last []byte) int {
	order := bytes.Compare(x, y)
	switch {
	case order != 0 && bytes.Equal(x, last):
		return 1
	case order != 0 && bytes.Equal(y, last):
		return -1
	}
	return order
}
