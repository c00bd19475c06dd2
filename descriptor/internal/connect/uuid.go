package connect

import (
	"encoding/hex"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// UUID returns the text of a cell that has 16 bytes.
func UUID(t *tape.Tape, cell tape.Cell) tape.Cell {
	id := t.Bytes(cell)
	text := hex.AppendEncode(t.Scratch(), id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return t.Keep(model.String, text)
}
