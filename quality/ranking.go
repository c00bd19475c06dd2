package quality

import "container/heap"

// ranked is something that holds memory, with its place in a ranking.
type ranked[T any] struct {
	holder T
	bytes  int64
	index  int
}

// ranking is a heap that has the holder with the most memory first.
type ranking[T any] []*ranked[T]

func (r *ranking[T]) join(holder T) *ranked[T] {
	entry := &ranked[T]{holder: holder}
	heap.Push(r, entry)
	return entry
}

func (r *ranking[T]) update(entry *ranked[T], bytes int64) {
	entry.bytes = bytes
	if len(*r) > 1 {
		heap.Fix(r, entry.index)
	}
}

func (r *ranking[T]) largest() T { return (*r)[0].holder }

func (r *ranking[T]) Len() int           { return len(*r) }
func (r *ranking[T]) Less(i, j int) bool { return (*r)[i].bytes > (*r)[j].bytes }

func (r *ranking[T]) Swap(i, j int) {
	all := *r
	all[i], all[j] = all[j], all[i]
	all[i].index = i
	all[j].index = j
}

func (r *ranking[T]) Push(x any) {
	entry := x.(*ranked[T])
	entry.index = len(*r)
	*r = append(*r, entry)
}

func (r *ranking[T]) Pop() any {
	last := (*r)[len(*r)-1]
	(*r)[len(*r)-1] = nil
	*r = (*r)[:len(*r)-1]
	return last
}
