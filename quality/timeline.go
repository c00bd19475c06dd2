package quality

import (
	"cmp"
	"slices"
)

// timeline holds a topic's windows in order of time. It has spare room at both ends, since
// that is where a backlog adds windows and where eviction takes them away.
type timeline struct {
	// windows is the part of buffer that begins at head.
	windows, buffer []*window
	head            int
}

// search returns the index at which the window with a start is, or would be.
func (l *timeline) search(start int64) (at int, found bool) {
	n := len(l.windows)
	if n == 0 || l.windows[n-1].start < start {
		return n, false
	}
	return slices.BinarySearchFunc(l.windows, start, func(w *window, start int64) int { return cmp.Compare(w.start, start) })
}

// insert moves whichever side of at is shorter.
func (l *timeline) insert(at int, w *window) {
	n := len(l.windows)
	if l.head == 0 || l.head+n == len(l.buffer) {
		l.spread()
	}
	if at < n/2 {
		l.head--
		l.windows = l.buffer[l.head : l.head+n+1]
		copy(l.windows, l.windows[1:at+1])
	} else {
		l.windows = l.windows[:n+1]
		copy(l.windows[at+1:], l.windows[at:])
	}
	l.windows[at] = w
}

// remove moves the windows before at, so it is quick for the oldest.
func (l *timeline) remove(at int) {
	copy(l.windows[1:], l.windows[:at])
	l.windows[0] = nil
	l.windows = l.windows[1:]
	l.head++
	if len(l.windows) < len(l.buffer)/4 {
		l.spread()
	}
}

// spread moves the windows to the middle of a new buffer.
func (l *timeline) spread() {
	n := len(l.windows)
	l.head = n/4 + 1
	l.buffer = make([]*window, n+2*l.head)
	copy(l.buffer[l.head:], l.windows)
	l.windows = l.buffer[l.head : l.head+n]
}
