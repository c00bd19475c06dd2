// Package entries puts the entries of a decoded map in order, in any format.
package entries

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// KeepLast leaves the last entry of each key in the list in cell at, and reports whether a key was repeated.
// It also sorts the entries by key, so that equal maps give equal rows.
func KeepLast(t *tape.Tape, at int) (repeated bool) {
	if t.Cells[at].Len() < 2 {
		return false
	}
	base := len(t.Indexes)
	for entry := t.Cells[at].First(); entry != 0; entry = t.Cells[entry].Next() {
		t.Indexes = append(t.Indexes, uint32(entry))
	}
	all := t.Indexes[base:]
	t.Indexes = t.Indexes[:base]
	compareKeys := func(a, b uint32) int {
		x := t.Field(t.Cells[a], 0)
		y := t.Field(t.Cells[b], 0)
		switch {
		case x.Kind != y.Kind:
			return cmp.Compare(x.Kind, y.Kind)
		case x.Kind == model.String || x.Kind == model.Bytes || x.Kind == model.Decimal || x.Kind == model.Number:
			return bytes.Compare(t.Bytes(x), t.Bytes(y))
		case x.Kind == model.Uint:
			return cmp.Compare(x.Word, y.Word)
		default:
			return cmp.Compare(x.Int(), y.Int())
		}
	}
	slices.SortFunc(all, func(a, b uint32) int { return cmp.Or(compareKeys(a, b), cmp.Compare(b, a)) })
	kept := slices.CompactFunc(all, func(a, b uint32) bool { return compareKeys(a, b) == 0 })
	t.Relink(at, kept)
	return len(kept) < len(all)
}
