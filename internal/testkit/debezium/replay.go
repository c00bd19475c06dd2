package debezium

import (
	"encoding/json"
	"maps"
	"slices"
)

// ReplayQuery takes a table's name, and reads events that were stored whole, envelope and all.
const ReplayQuery = "SELECT before, after FROM %s ORDER BY message_partition, message_offset"

// Replay returns the rows that the result of ReplayQuery adds up to, in the form that Differences takes.
func (t Table) Replay(events [][]any) (columns []string, rows [][]any, err error) {
	columns = slices.Sorted(maps.Keys(t.Columns))
	latest := map[string][]any{}
	for _, event := range events {
		for i, image := range event {
			text, _ := image.(json.RawMessage)
			if text == nil {
				continue
			}
			var fields map[string]json.RawMessage
			if err := json.Unmarshal(text, &fields); err != nil {
				return nil, nil, err
			}
			row := make([]any, len(columns))
			spelled := map[string]string{}
			for j, name := range columns {
				// Within a RECORD the stand-in leaves out a JSON column that is NULL, so null there is JSON's.
				if value := fields[name]; value != nil && (string(value) != "null" || t.Columns[name] == "jsonb") {
					row[j] = value
				}
				spelled[name] = spellBigQuery(row[j])
			}
			if before := i == 0; before {
				delete(latest, t.keyOf(spelled))
			} else {
				latest[t.keyOf(spelled)] = row
			}
		}
	}
	return columns, slices.Collect(maps.Values(latest)), nil
}
