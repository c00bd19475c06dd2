// Package recycle reuses large slices, which spares clearing them and collecting them.
package recycle

import (
	"math/bits"
	"sync"
)

const (
	// A capacity is rounded up to 1+stepBits binary digits, so that at most an eighth is wasted.
	stepBits = 3
	// Smaller slices are cheap to make, and larger ones too rare to keep.
	smallest, largest = 64, 1 << 22
)

// Pool holds slices by capacity, until the collector has run twice. The zero value is ready.
type Pool[T any] struct {
	classes [(23 + 1) << stepBits]sync.Pool
}

// class returns the index of the largest class that a capacity serves, and the size of that class.
func class(capacity int) (index, size int) {
	shift := bits.Len(uint(capacity)) - 1 - stepBits
	return shift<<stepBits + capacity>>shift, capacity >> shift << shift
}

// Get returns an empty slice with room for n elements. What is in that room is arbitrary.
func (p *Pool[T]) Get(n int) []T {
	if n <= smallest || n > largest {
		return make([]T, 0, n)
	}
	_, below := class(n - 1)
	size := below + 1<<(bits.Len(uint(below))-1-stepBits)
	index, _ := class(size)
	if kept, ok := p.classes[index].Get().(*[]T); ok {
		return *kept
	}
	return make([]T, 0, size)
}

// Put takes a slice that nobody will touch again.
func (p *Pool[T]) Put(slice []T) {
	if cap(slice) > smallest && cap(slice) <= largest {
		index, _ := class(cap(slice))
		p.classes[index].Put(new(slice[:0]))
	}
}
