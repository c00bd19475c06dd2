package descriptor

import (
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
	text := append(t.Scratch(), '{')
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
	t.Cells[frame+layout.SourceCell] = t.Keep(model.JSON, append(text, '}'))
}

var jsonNull = []byte("null")
