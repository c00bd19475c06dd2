package descriptor

import (
	"strconv"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// unsent is what Debezium puts in the place of a value that the database left out of its log.
const unsent = "__debezium_unavailable_value"

// Unsent returns the cells of the last record's fields that the database did not send. Under an envelope
// they are null. In an event that was flattened before it reached Kafka, they still hold the placeholder.
func (d *Decoder) Unsent(schema *Schema) []int {
	if d.source.debezium || schema == nil {
		return d.unsent
	}
	d.unsent = d.unsent[:0]
	for cell := range schema.Type().Fields {
		if isUnsent(&d.tape, d.tape.Cells[cell]) {
			d.unsent = append(d.unsent, cell)
		}
	}
	return d.unsent
}

// UnsentRemedy says how to make the last record's database send every value.
func (d *Decoder) UnsentRemedy() string {
	for name, value := range json.Members(d.change.Source) {
		if d.change.Op != "" && string(name) == "connector" && string(value) == `"postgresql"` {
			return "give the table REPLICA IDENTITY FULL"
		}
	}
	return "have Debezium read such values itself, with its ReselectColumnsPostProcessor,"
}

// isUnsent reports whether a cell holds the placeholder, in any of the forms that a column's type can give it.
func isUnsent(t *tape.Tape, cell tape.Cell) bool {
	switch cell.Kind {
	case model.String, model.Bytes, model.JSON:
		switch string(t.Bytes(cell)) {
		case unsent, `"` + unsent + `"`, `["` + unsent + `"]`, `{"` + unsent + `":"` + unsent + `"}`,
			"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", // bytes in JSON
			"b68a35a7-17ad-35b3-af2a-ae46edb4545a":     // a UUID that is made from it
			return true
		}
	case model.List:
		if cell.Len() == len(unsent) {
			return spellsUnsent(t, cell)
		}
		if cell.Len() == 1 {
			only := t.Cells[cell.First()]
			return isUnsent(t, only) || only.Kind == model.Record && t.Index(only, 0) < len(t.Cells) && isUnsent(t, t.Field(only, 0)) // a map's key
		}
	}
	return false
}

// spellsUnsent reports that a list of numbers has the placeholder's bytes.
func spellsUnsent(t *tape.Tape, list tape.Cell) bool {
	for i, at := 0, list.First(); at != 0; i, at = i+1, t.Cells[at].Next() {
		element := t.Cells[at]
		value := element.Int()
		if element.Kind == model.Number {
			value, _ = strconv.ParseInt(string(t.Bytes(element)), 10, 64)
		}
		if value != int64(unsent[i]) {
			return false
		}
	}
	return true
}
