package table

import (
	"bytes"

	"github.com/weir/weir/internal/record/layout"
)

// mostVariants bounds a stream's variants, each of which keeps a connection.
const mostVariants = 16

// KindOf makes a Stream a worker.Sorting, since rows that leave different columns to their defaults need different descriptors.
func (*Stream) KindOf(row []byte) []byte { return prefaceOf(row) }

// KindOf makes a Buffered a worker.Sorting.
func (*Buffered) KindOf(row []byte) []byte { return prefaceOf(row) }

// Sorts is false for a table that has never had a default, since its rows have no preface.
func (s *Stream) Sorts() bool { return s.table.hadDefaults.Load() }

// Sorts is as for a Stream.
func (b *Buffered) Sorts() bool { return b.table.hadDefaults.Load() }

func prefaceOf(row []byte) []byte {
	preface, _ := layout.Stated(row)
	return preface
}

// variantFor returns the stream whose descriptor lacks the columns that some rows, all of one kind, leave to their defaults.
func (s *Stream) variantFor(rows [][]byte) *Stream {
	if len(rows) == 0 {
		return s
	}
	preface := prefaceOf(rows[0])
	if preface == nil || !s.layout.TakesDefaults(preface) {
		return s
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if variant := s.variants[string(preface)]; variant != nil {
		return variant
	}
	if s.variants == nil {
		s.variants = map[string]*Stream{}
	}
	for other, variant := range s.variants {
		if len(s.variants) >= mostVariants {
			variant.retireLinks()
			delete(s.variants, other)
		}
	}
	variant := &Stream{table: s.table, layout: s.layout, line: s.line, changes: s.changes, whole: s, preface: bytes.Clone(preface)}
	s.variants[string(preface)] = variant
	return variant
}

func (s *Stream) retireLinks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.own {
		l.retire()
	}
	s.own = nil
}

// withoutPrefaces returns rows, all of one kind, as BigQuery takes them.
func withoutPrefaces(rows [][]byte) [][]byte {
	if len(rows) == 0 || prefaceOf(rows[0]) == nil {
		return rows
	}
	bodies := make([][]byte, len(rows))
	for i, row := range rows {
		_, bodies[i] = layout.Stated(row)
	}
	return bodies
}
