package row

import (
	"encoding/binary"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Change is what a database's change event says of itself.
type Change struct {
	Op   string
	Time tape.Cell
	// Source is JSON.
	Position, Source []byte
	Unsent           []string
}

// AddTo fills in the cells of a metadata frame that describe a change.
func (c *Change) AddTo(t *tape.Tape, frame int) {
	keep := func(cell int, kind model.Kind, text []byte) {
		if len(text) > 0 {
			t.Cells[frame+cell] = t.Keep(kind, append(t.Scratch(), text...))
		}
	}
	t.Cells[frame+layout.OpCell] = t.Keep(model.String, append(t.Scratch(), c.Op...))
	t.Cells[frame+layout.ChangeTimeCell] = c.Time
	keep(layout.PositionCell, model.String, c.Position)
	keep(layout.SourceCell, model.JSON, c.Source)
	for _, name := range c.Unsent {
		t.Push(frame+layout.UnsentCell, t.Keep(model.String, append(t.Scratch(), name...)))
	}
}

// AppendChange makes the row at the end of dst an upsert or a delete.
func (p *Plan) AppendChange(dst []byte, deletes bool, sequence []byte) []byte {
	kind := "UPSERT"
	if deletes {
		kind = "DELETE"
	}
	dst = append(append(binary.AppendUvarint(dst, uint64(p.changeType)), byte(len(kind))), kind...)
	return appendBytes(binary.AppendUvarint(dst, uint64(p.sequence)), sequence)
}
