package conformance

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/twmb/avro/ocf"
	bq "google.golang.org/api/bigquery/v2"
)

// loadCase loads one field, v, into a table of one column, v.
type loadCase struct {
	column   *column
	avroType string
	value    any
	// want is what Google's client reads back, as show prints it, or else refusedValue.
	want string
}

const refusedValue = "(refused)"

func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func avroDecimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

func (c loadCase) check(e *env, change func(*bq.JobConfigurationLoad)) {
	e.run(fmt.Sprintf("%s from %.60s", c.column.Type, c.avroType), func(e *env) {
		b := e.bucket()
		table := e.table(c.column)
		job := e.loadJob(table, b.stage(ocf.SnappyCodec(), `{"name":"v","type":`+c.avroType+`}`, record{"v": c.value}))
		change(job.Configuration.Load)
		if c.want == refusedValue {
			e.loads(job, "invalid")
			e.holds(table)
			return
		}
		e.loads(job, "")
		e.equal(show(e.rows(table, 1)[0][0]), c.want)
	})
}

func asItIs(*bq.JobConfigurationLoad) {}

func TestALoadFillsEachColumnType(t *testing.T) {
	e := anywhere(t)
	const pair = `{"type":"record","name":"Pair","fields":[{"name":"a","type":["null","long"]},{"name":"b","type":{"type":"array","items":"string"}}]}`
	pairs := mode("REPEATED", col("v", "RECORD", col("a", "INT64"), mode("REPEATED", col("b", "STRING")), col("c", "JSON")))
	for _, c := range []loadCase{
		{v("BOOL"), `"boolean"`, true, "true"},
		{v("INT64"), `["null","long"]`, math.MinInt64, "-9223372036854775808"},
		{v("INT64"), `["int","null"]`, nil, "<nil>"},
		{v("FLOAT64"), `"double"`, 0.1, "0.1"},
		{v("STRING"), `"string"`, "a\x00\"é", "a\x00\"é"},
		{v("BYTES"), `"bytes"`, []byte{}, `""`},
		{v("DATE"), logical("int", "date"), -719162, "0001-01-01"},
		{v("TIMESTAMP"), logical("long", "timestamp-micros"), 253402300799999999, "9999-12-31T23:59:59.999999Z"},
		{v("TIMESTAMP"), logical("long", "timestamp-micros"), -1, "1969-12-31T23:59:59.999999Z"},
		{v("TIME"), logical("long", "time-micros"), 45296789012, "12:34:56.789012000"},
		{v("DATETIME"), logical("long", "local-timestamp-micros"), 1500000, "1970-01-01T00:00:01.500000000"},
		{v("NUMERIC"), avroDecimal(38, 9), big.NewRat(-3, 2), "-1.5"},
		{v("BIGNUMERIC"), avroDecimal(77, 38), big.NewRat(1, 1e18), "0.000000000000000001"},
		{v("JSON"), `"string"`, `{"b": 1.50, "a": null}`, `{"a":null,"b":1.5}`},
		{v("GEOGRAPHY"), `"string"`, "POINT(1 2)", "POINT(1 2)"},
		{pairs, `{"type":"array","items":` + pair + `}`, []any{record{"a": 1, "b": []string{"x", "y"}}}, "[[1 [x y] <nil>]]"},

		{v("DATETIME"), `"string"`, "2024-02-29T01:02:03", refusedValue},
		{v("DATE"), logical("int", "date"), 2932897, refusedValue},
		{v("TIMESTAMP"), logical("long", "timestamp-micros"), 253402300800000000, refusedValue},
		{v("JSON"), `"string"`, "{", refusedValue},
		{money(), avroDecimal(38, 9), big.NewRat(100, 1), refusedValue},
		{&column{Name: "v", Type: "STRING", MaxLength: 2}, `"string"`, "abc", refusedValue},
	} {
		c.check(e, asItIs)
	}
}

func TestALoadTakesTheStricterReadingOfAValue(t *testing.T) {
	e := standIn(t)
	for _, c := range []loadCase{
		{v("STRING"), `"string"`, "\xff", refusedValue},
		{v("INTERVAL"), `"string"`, "1-2 3 4:5:6", refusedValue},
		{v("TIME"), logical("long", "time-micros"), 86400000000, refusedValue},
		{v("BIGNUMERIC"), avroDecimal(38, 9), big.NewRat(1, 1), refusedValue},
		{mode("REPEATED", v("INT64")), `{"type":"array","items":["null","long"]}`, []any{1, nil}, refusedValue},
		{v("BYTES"), `"bytes"`, []byte(strings.Repeat("x", 16_000_001)), refusedValue},
	} {
		c.check(e, asItIs)
	}
}

func TestALoadsOptionsChooseItsTypes(t *testing.T) {
	e := anywhere(t)
	for _, c := range []loadCase{
		{v("INT64"), logical("long", "timestamp-micros"), 7, "7"},
		{v("TIMESTAMP"), logical("long", "timestamp-micros"), 7, refusedValue},
		{v("NUMERIC"), avroDecimal(77, 38), big.NewRat(1, 2), "0.5"},
		{v("JSON"), `{"type":"string","sqlType":"JSON"}`, "[]", "[]"},
		{v("JSON"), `"string"`, "[]", refusedValue},
	} {
		c.check(e, func(load *bq.JobConfigurationLoad) {
			load.Schema = nil
			load.UseAvroLogicalTypes = false
			load.DecimalTargetTypes = nil
		})
	}
}
