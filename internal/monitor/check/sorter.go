package check

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/weir/weir/internal/support/budget"
)

const (
	// runBytes is the most that is sorted in memory at a time.
	runBytes = 8 << 20
	// A merge holds so much of each run, as its memory allows.
	minReadAhead, maxReadAhead = 512, 16 << 10
	// writeBytes is the buffer through which a run is written.
	writeBytes = 32 << 10
	// arenaEntryBytes is the size of an arenaEntry.
	arenaEntryBytes = 16
)

// sorter keeps entries, and gives them back in byte order. It writes full runs to disk
// once and merges them as it reads, so a record costs the same in a window of any size.
type sorter struct {
	scratch *scratch
	memory  *account
	// capacity is runBytes outside tests.
	capacity int
	arena    []byte
	entries  []arenaEntry
	runs     []sortedRun
}

// newSmallSorter returns one that keeps 2 MiB in memory. It is for brief use while a window closes, and takes nothing from the run's part.
func newSmallSorter(disk *scratch) sorter {
	const capacity = 2 << 20
	return sorter{scratch: disk, memory: NewPool(budget.New(budget.DefaultTotal)).open(), capacity: capacity}
}

// arenaEntry locates an entry in the arena. Its time is the last at which a window may start and need it.
type arenaEntry struct {
	start, end uint32
	time       int64
}

type sortedRun struct {
	*scratchFile
	oldest, newest int64
}

func (s *sorter) add(entry []byte, time int64) error {
	used := len(s.arena) + len(entry) + arenaEntryBytes*len(s.entries)
	if len(s.entries) > 0 && (used > s.capacity || !s.hasRoom(len(entry))) {
		if err := s.spill(); err != nil {
			return err
		}
	}
	s.entries = append(s.entries, arenaEntry{uint32(len(s.arena)), uint32(len(s.arena) + len(entry)), time})
	s.arena = append(s.arena, entry...)
	return s.fit()
}

func (s *sorter) bytes() int64 { return int64(cap(s.arena) + arenaEntryBytes*cap(s.entries)) }

// hasRoom reports whether an entry fits in the memory that the sorter has, or that may grow, as append does, by a third.
func (s *sorter) hasRoom(entryBytes int) bool {
	fits := len(s.arena)+entryBytes <= cap(s.arena) && len(s.entries) < cap(s.entries)
	return fits || s.bytes()*4/3+int64(entryBytes) <= s.memory.limit()
}

// fit charges the sorter's memory, and gives it all back if it is over the limit.
func (s *sorter) fit() (err error) {
	if s.bytes() > s.memory.limit() {
		if len(s.entries) > 0 {
			err = s.spill()
		}
		s.arena = nil
		s.entries = nil
	}
	s.memory.hold(s.bytes())
	return err
}

func (s *sorter) sort() {
	slices.SortFunc(s.entries, func(a, b arenaEntry) int { return bytes.Compare(s.arena[a.start:a.end], s.arena[b.start:b.end]) })
}

func (s *sorter) spill() error {
	file, err := s.scratch.create()
	if err != nil {
		return err
	}
	s.sort()
	run := sortedRun{file, forever, never}
	out := bufio.NewWriterSize(file, writeBytes)
	for _, at := range s.entries {
		run.oldest = min(run.oldest, at.time)
		run.newest = max(run.newest, at.time)
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(at.end-at.start))) // an error sticks until Flush
		_, _ = out.Write(s.arena[at.start:at.end])
	}
	s.runs = append(s.runs, run)
	s.arena = s.arena[:0]
	s.entries = s.entries[:0]
	return out.Flush()
}

// forget drops the entries whose time is before a given one. A run on disk is dropped only when all of its entries can be.
func (s *sorter) forget(before int64) {
	s.runs = slices.DeleteFunc(s.runs, func(run sortedRun) bool {
		if run.newest < before {
			run.remove()
		}
		return run.newest < before
	})
	s.entries = slices.DeleteFunc(s.entries, func(at arenaEntry) bool { return at.time < before })
	var kept []byte
	for i, at := range s.entries {
		s.entries[i].start = uint32(len(kept))
		s.entries[i].end = uint32(len(kept)) + at.end - at.start
		kept = append(kept, s.arena[at.start:at.end]...)
	}
	s.arena = kept
	s.entries = append([]arenaEntry(nil), s.entries...) // which lets go of the spare room
	s.memory.hold(s.bytes())
}

// each calls visit, in byte order, for every entry whose time is before until. It may visit later entries too.
func (s *sorter) each(ctx context.Context, until int64, visit func(entry []byte) error) error {
	s.sort()
	rest := s.entries
	all := []*cursor{{next: func([]byte) (entry []byte, err error) {
		if len(rest) == 0 {
			return nil, io.EOF
		}
		entry = s.arena[rest[0].start:rest[0].end]
		rest = rest[1:]
		return entry, nil
	}}}
	readAhead := min(max(int(s.memory.even())/max(len(s.runs), 1), minReadAhead), maxReadAhead)
	for _, run := range s.runs {
		if run.oldest < until {
			all = append(all, run.cursor(readAhead))
		}
	}
	var open cursors
	for _, c := range all {
		if more, err := c.advance(); err != nil {
			return s.scratch.explain(err)
		} else if more {
			open = append(open, c)
		}
	}
	heap.Init(&open)
	for visited := 0; len(open) > 0; visited++ {
		if visited%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := visit(open[0].entry); err != nil {
			return err
		}
		if more, err := open[0].advance(); err != nil {
			return s.scratch.explain(err)
		} else if more {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return nil
}

func (r sortedRun) cursor(readAhead int) *cursor {
	in := bufio.NewReaderSize(io.NewSectionReader(r.file, 0, r.size), readAhead)
	return &cursor{next: func(last []byte) ([]byte, error) {
		size, err := binary.ReadUvarint(in)
		if err != nil {
			return nil, err
		}
		entry := slices.Grow(last[:0], int(size))[:size]
		_, err = io.ReadFull(in, entry)
		return entry, err
	}}
}

type cursor struct {
	entry []byte
	next  func(last []byte) ([]byte, error)
}

func (c *cursor) advance() (more bool, err error) {
	if c.entry, err = c.next(c.entry); errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil, err
}

// cursors is a heap.
type cursors []*cursor

func (c cursors) Len() int           { return len(c) }
func (c cursors) Less(i, j int) bool { return bytes.Compare(c[i].entry, c[j].entry) < 0 }
func (c cursors) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *cursors) Push(x any)        { *c = append(*c, x.(*cursor)) }

func (c *cursors) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
