package schemas

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

var tableSeeds = flag.Uint64("tables", 3, "how many random tables are both loaded and streamed")

// valuesOf has the JSON of some hard values for each type that a job can fill.
var valuesOf = map[string][]string{
	"BOOLEAN":    {`true`, `false`},
	"INTEGER":    {`0`, `-1`, `64`, `9223372036854775807`, `-9223372036854775808`},
	"FLOAT":      {`0`, `-0.1`, `5e-324`, `1.7976931348623157e308`},
	"NUMERIC":    {`0`, `-0.000000001`, `0.000000128`, `-0.000000128`, `99999999999999999999999999999.999999999`, `-99999999999999999999999999999.999999999`},
	"BIGNUMERIC": {`0`, `-1`, `0.00000000000000000000000000000000000001`, `-99999999999999999999999999999999999999.99999999999999999999999999999999999999`},
	"STRING":     {`""`, `"größe \ud83d\ude00"`, `"a\u0000b"`, `"` + strings.Repeat("long ", 2000) + `"`},
	"BYTES":      {`""`, `"AP+A"`},
	"TIMESTAMP":  {`"0001-01-01T00:00:00Z"`, `"1969-12-31T23:59:59.999999Z"`, `"2026-03-01T10:00:00+05:30"`, `"9999-12-31T23:59:59.999999Z"`},
	"DATETIME":   {`"0001-01-01T00:00:00"`, `"1969-12-31T23:59:59.999999"`, `"2024-02-29T12:30:45.5"`, `"9999-12-31T23:59:59.999999"`},
	"DATE":       {`"0001-01-01"`, `"1969-12-31"`, `"9999-12-31"`},
	"TIME":       {`"00:00:00"`, `"12:30:45.000001"`, `"23:59:59.999999"`},
	"JSON":       {`{"a":[1,null,{"b":"c"}]}`, `"text"`, `1.5`, `{}`},
	"GEOGRAPHY":  {`"POINT(1 2)"`, `"LINESTRING(0 0, 1 1)"`},
}

type randomColumn struct {
	name, typ, mode string
	fields          []randomColumn
}

// randomColumns gives the table itself a column of every type, and each record a few.
func randomColumns(random *rand.Rand, depth int) (columns []randomColumn) {
	types := slices.Sorted(maps.Keys(valuesOf))
	if depth < 3 {
		types = append(types, "RECORD", "RECORD", "RECORD")
	}
	random.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	if depth > 0 {
		types = types[:1+random.IntN(6)]
	}
	for i, typ := range types {
		column := randomColumn{name: fmt.Sprint("c", i), typ: typ, mode: []string{"NULLABLE", "NULLABLE", "REPEATED", "REQUIRED"}[random.IntN(4)]}
		if typ == "RECORD" {
			column.fields = randomColumns(random, depth+1)
		}
		columns = append(columns, column)
	}
	return columns
}

func declareAll(prefix string, columns []randomColumn) (declared []string) {
	for _, c := range columns {
		declared = append(declared, prefix+c.name+" "+c.typ+" "+c.mode)
		declared = append(declared, declareAll(prefix+c.name+".", c.fields)...)
	}
	return declared
}

func randomObject(random *rand.Rand, columns []randomColumn) string {
	var members []string
	for _, i := range random.Perm(len(columns)) {
		c := columns[i]
		value := randomValue(random, c)
		switch {
		case c.mode != "REQUIRED" && random.IntN(4) == 0:
			continue
		case c.mode == "REPEATED":
			elements := []string{value, randomValue(random, c), randomValue(random, c)}
			value = "[" + strings.Join(elements[:random.IntN(4)], ",") + "]"
		}
		members = append(members, fmt.Sprintf("%q:%s", c.name, value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func randomValue(random *rand.Rand, c randomColumn) string {
	if c.typ == "RECORD" {
		return randomObject(random, c.fields)
	}
	return valuesOf[c.typ][random.IntN(len(valuesOf[c.typ]))]
}

const randomRecords = 60

// forRandomTables runs a test in worlds whose tables events and streamed have the same random columns, and whose topic has records for them.
func forRandomTables(t *testing.T, test func(*world)) {
	t.Parallel()
	for seed := range *tableSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t)
			random := rand.New(rand.NewPCG(seed, 0))
			columns := randomColumns(random, 0)
			w.createTable("events", declareAll("", columns)...)
			w.createTable("streamed", declareAll("", columns)...)
			var values [][]byte
			for range randomRecords {
				values = append(values, []byte(randomObject(random, columns)))
			}
			w.send("events", values...)
			test(w)
		})
	}
}

func TestARandomLoadedTableEqualsTheStreamedOne(t *testing.T) {
	forRandomTables(t, func(w *world) {
		w.loadOften(fakebq.Faults{})
		w.drain(events(schemaless, loaded, ""), "{name: streamed, topics: [events], format: json, outputs: [{table: streamed}]}")
		w.expectLetters()
		w.expectLoadedRows(randomRecords)
		w.expectColumns("events", describe(withoutOwn(w.table("streamed").Schema.Fields)))
		w.expectSame("rows", w.query("select * from events", "load_time"), w.query("select * from streamed", "load_time"))
	})
}
