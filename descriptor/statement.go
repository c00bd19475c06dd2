package descriptor

import (
	"bytes"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// withholdStatement takes the SQL statement out of the change's source in a metadata frame.
// MySQL's and Oracle's connectors can send it, and it spells out the row's values, hidden or not.
func (d *Decoder) withholdStatement(frame int) {
	t := &d.tape
	if t.Cells[frame+layout.SourceCell].Kind == model.Null {
		return
	}
	t.Cells[frame+layout.SourceCell] = t.Keep(model.JSON, d.appendSource(t.Scratch()))
}

// Change returns the op, ts_ms and source of the change event that was last decoded, as a JSON object, or nil for any
// other record. Every output's expressions may read it, so it never has the SQL statement.
func (d *Decoder) Change() []byte {
	if d.change.Op == "" {
		return nil
	}
	if len(d.event) > 0 {
		return d.event
	}
	// Debezium's letter for an operation is the first of its name.
	d.event = append(append(d.event, `{"op":"`...), d.change.Op[0], '"')
	if len(d.eventTime) > 0 {
		d.event = append(append(d.event, `,"ts_ms":`...), d.eventTime...)
	}
	if bytes.HasPrefix(d.change.Source, []byte("{")) {
		d.event = d.appendSource(append(d.event, `,"source":`...))
	}
	d.event = append(d.event, '}')
	return d.event
}

// appendSource appends the change's source without its statement.
func (d *Decoder) appendSource(text []byte) []byte {
	text = append(text, '{')
	opened := len(text)
	for name, value := range json.Members(d.change.Source) {
		if string(name) == "query" || string(name) == "redo_sql" {
			value = jsonNull
		}
		if len(text) > opened {
			text = append(text, ',')
		}
		text = append(text, '"')
		text = append(text, name...)
		text = append(text, `":`...)
		text = append(text, value...)
	}
	return append(text, '}')
}

var jsonNull = []byte("null")
