package convert

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
)

// anyObject makes records whose keys collide in spelling, and whose values disagree in type and shape.
func anyObject(r *rand.Rand, depth int) string {
	keys := []string{"id", "ID", "Id", "a-b", "a_b", "price", "price_float64", "due", "o", "list", "load_time"}
	r.Shuffle(len(keys), reflect.Swapper(keys))
	var members []string
	for _, key := range keys[:r.IntN(4)] {
		members = append(members, fmt.Sprintf("%q:%s", key, anyValue(r, depth)))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func anyValue(r *rand.Rand, depth int) string {
	scalars := []string{"1", "7", "2.5", "2.0", "true", `"x"`, `"12"`, `"2024-02-29"`, `"2024-02-29T12:00:00Z"`, "12345678901234567890123", "null", "[]", "{}"}
	switch n := r.IntN(10); {
	case depth > 0 && n < 3:
		return anyObject(r, depth-1)
	case depth > 0 && n < 5:
		return "[" + anyValue(r, depth-1) + strings.Repeat(","+anyValue(r, depth-1), r.IntN(2)) + "]"
	default:
		return scalars[r.IntN(len(scalars))]
	}
}

// rowsOf converts some batches with a process of their own, which samples each batch. It returns each record's rows.
func rowsOf(t *testing.T, keys string, tables *table.Client, batches ...[]string) map[string]string {
	t.Helper()
	d := compile(t, keys)
	converter := New(d.Source, d.Outputs, tables, Options{})
	rows := map[string]string{}
	for _, batch := range batches {
		var records []raw.Record
		for _, text := range batch {
			records = append(records, raw.Record{Value: []byte(text)})
		}
		c := converter.Begin(Origin{Topic: "orders", Received: time.Now(), Sample: func(context.Context) []raw.Record { return records }})
		for i, text := range batch {
			before := len(c.Outcomes)
			if err := c.Add(t.Context(), &records[i]); err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			rows[text] = ""
			for _, outcome := range c.Outcomes[before:] {
				rows[text] += storedAs(t, c, outcome) + " "
			}
		}
		c.End()
	}
	return rows
}

// storedAs gives a row's values, without the columns that are NULL or empty.
func storedAs(t *testing.T, c *Conversion, outcome Outcome) string {
	t.Helper()
	if outcome.Route == nil {
		return verdictNames[outcome.Verdict]
	}
	text, _ := outcome.Route.JSON(c.Rows[outcome.Start:outcome.End])
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	var row map[string]any
	if err := decoder.Decode(&row); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	delete(row, "load_time")
	dropUnset(row, outcome.Route.Table.Binding.Columns)
	text, _ = json.Marshal(row)
	return string(text)
}

func dropUnset(value any, columns []*layout.Column) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			dropUnset(element, columns)
		}
	case map[string]any:
		maps.DeleteFunc(value, func(name string, member any) bool {
			column := layout.Find(columns, name)
			if column.Type == layout.Record {
				dropUnset(member, column.Fields)
			}
			list, _ := member.([]any)
			return member == nil || column.Repeated && len(list) == 0
		})
	}
}

func TestARowDoesNotDependOnTheRecordsBesideIt(t *testing.T) {
	const growing = "outputs: [{table: t}]"
	for name, c := range map[string]struct {
		// The tables are made from the first few records, by the first config.
		making, using string
		few           int
	}{
		"a table that has grown to fit": {growing, growing, 12},
		"a table that may not change":   {growing, "outputs: [{table: t, evolve: false}]", 4},
		"a table that is full":          {"json: {max_columns: 4}, " + growing, "json: {max_columns: 4}, " + growing, 12},
		"a table with a JSON column":    {"outputs: [{table: t}, {table: u, columns: {types: {o: JSON}}}]", "outputs: [{table: t}, {table: u}]", 12},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(50) {
				r := rand.New(rand.NewPCG(seed, 3))
				var records []string
				for range 12 {
					records = append(records, anyObject(r, 2))
				}
				tables := table.Rehearse(nil)
				version := func() uint64 {
					return tables.Table(table.Name{Project: "acme", Dataset: "events", Table: "t"}).Version() +
						tables.Table(table.Name{Project: "acme", Dataset: "events", Table: "u"}).Version()
				}
				rowsOf(t, c.making, tables, records[:1+r.IntN(3)], records[:c.few])
				// Records can need columns in the columns that others have added.
				var want map[string]string
				for settled := uint64(0); settled != version(); {
					settled = version()
					want = map[string]string{}
					for _, record := range records {
						maps.Copy(want, rowsOf(t, c.using, tables, []string{record}))
					}
				}
				for range 4 {
					r.Shuffle(len(records), reflect.Swapper(records))
					batches := slices.Collect(slices.Chunk(records, 1+r.IntN(len(records))))
					for record, row := range rowsOf(t, c.using, tables, batches...) {
						if row != want[record] {
							t.Fatalf("seed %d: %s\nalone:  %s\nbeside: %s\nin %q", seed, record, want[record], row, batches)
						}
					}
				}
			}
		})
	}
}
