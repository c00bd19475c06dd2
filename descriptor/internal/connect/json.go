package connect

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// toJSON keeps any other text as a JSON string. That includes Debezium's mark for
// an unavailable value, and an object with a repeated key, which BigQuery would drop.
func toJSON(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
	text := t.Bytes(cell)
	if !jsontext.Value(text).IsValid() {
		return t.Keep(model.JSON, tape.AppendQuoted(t.Scratch(), text)), nil
	}
	cell.Kind = model.JSON
	return cell, nil
}
