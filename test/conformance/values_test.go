package conformance

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

// valueCase sends one field, v, to a table of one column, v.
type valueCase struct {
	column    *column
	protoType string
	row       []byte
	// want is what Google's client reads back, as show prints it.
	want string
}

func v(columnType string) *column { return col("v", columnType) }

func (c valueCase) name() string {
	return fmt.Sprintf("%s from %s %.40s", c.column.Type, c.protoType, c.want)
}

func (c valueCase) descriptor() string {
	const field = `field {name: "v" number: 1 label: LABEL_OPTIONAL `
	switch c.protoType {
	case "ENUM":
		return field + `type: TYPE_ENUM type_name: "E"} enum_type {name: "E" value {name: "RED" number: 0} value {name: "BLUE" number: 7}}`
	case "Timestamp", "Duration":
		return field + `type: TYPE_MESSAGE type_name: "T"} nested_type {name: "T"
			field {name: "seconds" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64}
			field {name: "nanos" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32}}`
	case "Range":
		return field + `type: TYPE_MESSAGE type_name: "R"} nested_type {name: "R"
			field {name: "start" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32}
			field {name: "end" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32}}`
	}
	return field + "type: TYPE_" + c.protoType + "}"
}

func show(value bigquery.Value) string {
	switch value := value.(type) {
	case *big.Rat:
		digits, _ := value.FloatPrec()
		return value.FloatString(digits)
	case time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	case []byte:
		return fmt.Sprintf("%q", value)
	case *bigquery.RangeValue:
		return fmt.Sprint(value.Start, " to ", value.End)
	}
	return fmt.Sprint(value)
}

// littleEndian spells a non-negative integer as NUMERIC and BIGNUMERIC take it.
func littleEndian(digits string) string {
	n, _ := new(big.Int).SetString(digits, 10)
	b := n.FillBytes(make([]byte, n.BitLen()/8+1))
	slices.Reverse(b)
	return string(b)
}

func dateRange() *column {
	return &column{Name: "v", Type: "RANGE", RangeElementType: &bq.TableFieldSchemaRangeElementType{Type: "DATE"}}
}

func money() *column { return &column{Name: "v", Type: "NUMERIC", Precision: 4, Scale: 2} }

var acceptedValues = []valueCase{
	{v("BOOL"), "BOOL", varint(1, 0), "false"},
	{v("BOOL"), "UINT64", varint(1, 1), "true"},
	{v("INT64"), "INT64", varint(1, math.MinInt64), "-9223372036854775808"},
	{v("INT64"), "INT32", varint(1, -5), "-5"},
	{v("INT64"), "UINT32", varint(1, math.MaxUint32), "4294967295"},
	{v("INT64"), "SINT32", varint(1, 3), "-2"},
	{v("INT64"), "SINT64", varint(1, 5), "-3"},
	{v("INT64"), "SFIXED32", fixed32(1, math.MaxUint32), "-1"},
	{v("INT64"), "SFIXED64", fixed64(1, math.MaxUint64), "-1"},
	{v("INT64"), "FIXED32", fixed32(1, math.MaxUint32), "4294967295"},
	{v("INT64"), "ENUM", varint(1, 7), "7"},
	{v("FLOAT64"), "DOUBLE", double(0.1), "0.1"},
	{v("FLOAT64"), "DOUBLE", double(math.MaxFloat64), "1.7976931348623157e+308"},
	{v("FLOAT64"), "FLOAT", fixed32(1, math.Float32bits(1.5)), "1.5"},
	{v("STRING"), "STRING", text(1, ""), ""},
	{v("STRING"), "STRING", text(1, "a\x00\"é"), "a\x00\"é"},
	{v("STRING"), "ENUM", varint(1, 7), "BLUE"},
	{&column{Name: "v", Type: "STRING", MaxLength: 2}, "STRING", text(1, "éé"), "éé"},
	{v("BYTES"), "BYTES", text(1, "\xff\x00"), `"\xff\x00"`},
	{v("BYTES"), "STRING", text(1, ""), `""`},
	{v("DATE"), "INT32", varint(1, -719162), "0001-01-01"},
	{v("DATE"), "INT64", varint(1, 2932896), "9999-12-31"},
	{v("DATE"), "STRING", text(1, "2024-02-29"), "2024-02-29"},
	{v("TIMESTAMP"), "INT64", varint(1, -62135596800000000), "0001-01-01T00:00:00Z"},
	{v("TIMESTAMP"), "INT64", varint(1, 253402300799999999), "9999-12-31T23:59:59.999999Z"},
	{v("TIMESTAMP"), "INT32", varint(1, -1), "1969-12-31T23:59:59.999999Z"},
	{v("TIMESTAMP"), "Timestamp", nested(1, varint(1, 60), varint(2, 5000)), "1970-01-01T00:01:00.000005Z"},
	{v("TIME"), "INT64", varint(1, 53880818196), "12:34:56.789012000"},
	{v("TIME"), "STRING", text(1, "01:02:03"), "01:02:03"},
	{v("DATETIME"), "INT64", varint(1, 142439173919083028), "2024-02-29T12:34:56.789012000"},
	{v("DATETIME"), "STRING", text(1, "2024-02-29 01:02:03.5"), "2024-02-29T01:02:03.500000000"},
	{v("NUMERIC"), "BYTES", text(1, "\x00\x2f\x68\x59"), "1.5"},
	{v("NUMERIC"), "BYTES", text(1, "\x00\x36\x65\xc4"), "-1"},
	{v("NUMERIC"), "BYTES", text(1, "\x00\x5e\xd0\xb2\x00"), "3"},
	{v("NUMERIC"), "BYTES", text(1, littleEndian(strings.Repeat("9", 38))), strings.Repeat("9", 29) + ".999999999"},
	{v("NUMERIC"), "STRING", text(1, "-0.000000001"), "-0.000000001"},
	{v("NUMERIC"), "UINT64", varint(1, -1), "18446744073709551615"},
	{v("NUMERIC"), "DOUBLE", double(2.25), "2.25"},
	{money(), "STRING", text(1, "99.99"), "99.99"},
	{v("BIGNUMERIC"), "BYTES", text(1, "\x01"), "0." + strings.Repeat("0", 37) + "1"},
	{v("BIGNUMERIC"), "BYTES", text(1, strings.Repeat("\x00", 31)+"\x80"), "-578960446186580977117854925043439539266.34992332820282019728792003956564819968"},
	{&column{Name: "v", Type: "BIGNUMERIC", Precision: 5, Scale: 1}, "BYTES", text(1, littleEndian("15"+strings.Repeat("0", 37))), "1.5"},
	{v("JSON"), "STRING", text(1, `{"b": 1.50, "a": [18446744073709551615], "b": 2}`), `{"a":[18446744073709551615],"b":1.5}`},
	{v("JSON"), "STRING", text(1, "null"), "null"},
	{v("JSON"), "STRING", text(1, nestedArrays(500)), nestedArrays(500)},
	{v("GEOGRAPHY"), "STRING", text(1, "POINT(1 2)"), "POINT(1 2)"},
	{v("GEOGRAPHY"), "STRING", text(1, `{"type":"LineString","coordinates":[[1,0],[2,0]]}`), "LINESTRING(1 0, 2 0)"},
	{v("INTERVAL"), "STRING", text(1, "1-2 3 4:5:6.5"), "1-2 3 4:5:6.5"},
	{v("INTERVAL"), "Duration", nested(1, varint(1, 3670)), "0-0 0 1:1:10"},
	{dateRange(), "Range", nested(1, varint(1, 1)), "1970-01-02 to <nil>"},
	{v("INT64"), "INT64", nil, "<nil>"},
}

func nestedArrays(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func (e *env) stores(c valueCase) {
	table := e.table(c.column)
	e.ok(e.appendOnce(table, c.descriptor(), c.row).err)
	e.equal(show(e.rows(table, 1)[0][0]), c.want)
}

// refuses checks that the row is named, and that its good neighbour is not stored either.
func (e *env) refuses(c valueCase) {
	table := e.table(c.column)
	e.badRows(e.appendOnce(table, c.descriptor(), nil, c.row), 1)
	e.rows(table, 0)
}

func TestEachEncodingOfEachTypeIsStoredExactly(t *testing.T) {
	e := anywhere(t)
	for _, c := range acceptedValues {
		e.run(c.name(), func(e *env) { e.stores(c) })
	}
}

func TestValuesAreTheSameInsideAnArrayOfRecords(t *testing.T) {
	e := anywhere(t)
	for _, c := range acceptedValues {
		if c.column.Type == "RANGE" {
			continue // Google's Go client cannot read a RANGE inside a RECORD
		}
		e.run(c.name(), func(e *env) {
			table := e.table(mode("REPEATED", col("items", "RECORD", c.column)))
			descriptor := `field {name: "items" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "Item"}
				nested_type {name: "Item" ` + c.descriptor() + "}"
			e.ok(e.appendOnce(table, descriptor, slices.Concat(nested(1), nested(1, c.row))).err)
			var got []string
			for _, item := range e.rows(table, 1)[0][0].([]bigquery.Value) {
				got = append(got, show(item.([]bigquery.Value)[0]))
			}
			e.equal(got, []string{"<nil>", c.want})
		})
	}
}

func TestValuesOutOfRangeAreRowErrors(t *testing.T) {
	e := anywhere(t)
	for _, c := range []valueCase{
		{v("DATE"), "INT32", varint(1, -719163), "before year 1"},
		{v("DATE"), "INT32", varint(1, 2932897), "after year 9999"},
		{v("DATE"), "STRING", text(1, "2023-02-29"), "no such day"},
		{v("TIMESTAMP"), "INT64", varint(1, -62135596800000001), "before year 1"},
		{v("TIMESTAMP"), "INT64", varint(1, 253402300800000000), "after year 9999"},
		{v("TIME"), "INT64", varint(1, 24<<32), "hour 24"},
		{v("TIME"), "INT64", varint(1, 1_000_000), "a million microseconds"},
		{v("DATETIME"), "INT64", varint(1, (2023<<26+2<<22+29<<17)<<20), "no such day"},
		{v("DATETIME"), "INT64", varint(1, (1<<22+1<<17)<<20), "year 0"},
		{v("NUMERIC"), "BYTES", text(1, littleEndian("1"+strings.Repeat("0", 38))), "1e29"},
		{v("NUMERIC"), "STRING", text(1, "1/2"), "not a number"},
		{v("NUMERIC"), "DOUBLE", double(math.NaN()), "NaN"},
		{money(), "STRING", text(1, "100"), "past the precision"},
		{v("BIGNUMERIC"), "BYTES", text(1, strings.Repeat("\x00", 31)+"\x80\x00"), "257 bits"},
		{&column{Name: "v", Type: "STRING", MaxLength: 2}, "STRING", text(1, "abc"), "too long"},
		{&column{Name: "v", Type: "BYTES", MaxLength: 2}, "BYTES", text(1, "éé"), "too long"},
		{v("INTERVAL"), "STRING", text(1, "soon"), "not an interval"},
		{dateRange(), "Range", nested(1, varint(1, 2), varint(2, 1)), "ends first"},
	} {
		e.run(c.name(), func(e *env) { e.refuses(c) })
	}
}

func TestDoubtfulValuesAreRowErrorsOrUnlistedOnRequest(t *testing.T) {
	e := standIn(t)
	for _, c := range []valueCase{
		{v("STRING"), "STRING", text(1, "\xff"), "bad UTF-8"},
		{v("JSON"), "STRING", text(1, `{"a":`), "cut short"},
		{v("JSON"), "STRING", text(1, `[1,]`), "trailing comma"},
		{v("JSON"), "STRING", text(1, `1 2`), "two values"},
		{v("JSON"), "STRING", text(1, ""), "empty"},
		{v("JSON"), "STRING", text(1, "\"\xff\""), "bad UTF-8"},
		{v("JSON"), "STRING", text(1, nestedArrays(501)), "too deep"},
		{v("GEOGRAPHY"), "STRING", text(1, "POINT(0 91)"), "past the pole"},
		{v("GEOGRAPHY"), "STRING", text(1, "POLYGON((0 0, 1 0, 1 1, 0 1))"), "open ring"},
		{v("GEOGRAPHY"), "STRING", text(1, `{"type":"Feature"}`), "not a geometry"},
		{v("GEOGRAPHY"), "STRING", text(1, `{"type":"Point"}`), "no coordinates"},
		{v("GEOGRAPHY"), "STRING", text(1, `{"type":"GeometryCollection"}`), "no geometries"},
		{v("GEOGRAPHY"), "STRING", text(1, `{"type":"point","coordinates":[1,2]}`), "a misspelt type"},
		{v("INT64"), "INT64", slices.Concat(varint(1, 1), varint(1, 2)), "twice"},
		{v("INT64"), "INT64", varint(2, 1), "unknown field number"},
		{v("INT64"), "INT64", fixed64(1, 1), "wrong wire type"},
		{v("STRING"), "ENUM", varint(1, 3), "undeclared number"},
	} {
		e.run(c.name(), func(e *env) {
			e.outcomes(fakebq.Outcomes{})
			e.refuses(c)
			e.outcomes(fakebq.Outcomes{UnlistedRowErrors: true})
			e.badRows(e.appendOnce(e.table(c.column), c.descriptor(), c.row))
		})
	}
}

func TestOutcomesChooseWhetherADoubtfulValueIsStored(t *testing.T) {
	e := standIn(t)
	strict := fakebq.Outcomes{}
	lenient := fakebq.Outcomes{LenientWire: true}
	rounding := fakebq.Outcomes{RoundDecimals: true}
	finite := fakebq.Outcomes{RejectNonFinite: true}
	for _, c := range []struct {
		valueCase
		storing, refusing fakebq.Outcomes
	}{
		{valueCase{v("FLOAT64"), "DOUBLE", double(math.NaN()), "NaN"}, strict, finite},
		{valueCase{v("FLOAT64"), "DOUBLE", double(math.Inf(-1)), "-Inf"}, strict, finite},
		{valueCase{money(), "STRING", text(1, "-1.005"), "-1.01"}, rounding, strict},
		{valueCase{money(), "BYTES", text(1, littleEndian("1004000000")), "1"}, rounding, strict},
		{valueCase{v("INT64"), "INT64", slices.Concat(varint(1, 1), varint(1, 2), varint(9, 9)), "2"}, lenient, strict},
		{valueCase{v("STRING"), "ENUM", varint(1, 3), "<nil>"}, lenient, strict},
	} {
		e.run(c.name(), func(e *env) {
			e.outcomes(c.storing)
			e.stores(c.valueCase)
			e.outcomes(c.refusing)
			e.refuses(c.valueCase)
		})
	}
}

func TestOtherTypePairingsRefuseTheDescriptor(t *testing.T) {
	e := anywhere(t)
	for _, pair := range [][2]string{
		{"INT64", "UINT64"}, {"INT64", "FIXED64"}, {"INT64", "DOUBLE"}, {"FLOAT64", "INT64"}, {"STRING", "BYTES"},
		{"STRING", "INT64"}, {"TIME", "INT32"}, {"JSON", "BYTES"}, {"BOOL", "DOUBLE"}, {"DATE", "Timestamp"},
	} {
		c := valueCase{column: v(pair[0]), protoType: pair[1]}
		e.run(c.name(), func(e *env) {
			r := e.appendOnce(e.table(c.column), c.descriptor(), nil)
			e.fails(r.err, codes.InvalidArgument)
			e.equal(len(r.GetRowErrors()), 0)
		})
	}
}

func TestPicosecondTimestampsTakeAString(t *testing.T) {
	e := standIn(t)
	precise := &column{Name: "v", Type: "TIMESTAMP", TimestampPrecision: new(int64(12))}
	table := e.table(precise)
	e.badRows(e.appendOnce(table, valueCase{protoType: "INT64"}.descriptor(), nil))
	e.ok(e.appendOnce(table, valueCase{protoType: "STRING"}.descriptor(), text(1, "2024-02-29 12:00:00.123456789012-01:30")).err)
	e.badRows(e.appendOnce(table, valueCase{protoType: "STRING"}.descriptor(), text(1, "2024-02-29 12:00:00-15"), text(1, "2024-02-29 12:00:00+01:60")), 0, 1)
	e.equal(e.query("select v from "+table), `[["2024-02-29T13:30:00.123456789012Z"]]`)
}
