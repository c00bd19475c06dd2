package connect

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// toJSON leaves any other text a string. That includes Debezium's mark for
// an unavailable value, and an object with a repeated key, which BigQuery would drop.
func toJSON(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
	if jsontext.Value(t.Bytes(cell)).IsValid() {
		cell.Kind = model.JSON
	}
	return cell, nil
}
