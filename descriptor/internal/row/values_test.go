package row_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// scalar is a value as a decoder would put it on a tape.
type scalar struct {
	kind model.Kind
	word uint64
	text string
}

func intOf(n int64) scalar                   { return scalar{kind: model.Int, word: uint64(n)} }
func uintOf(n uint64) scalar                 { return scalar{kind: model.Uint, word: n} }
func floatOf(f float64) scalar               { return scalar{kind: model.Float, word: math.Float64bits(f)} }
func stringOf(s string) scalar               { return scalar{kind: model.String, text: s} }
func bytesOf(s string) scalar                { return scalar{kind: model.Bytes, text: s} }
func decimalOf(s string) scalar              { return scalar{kind: model.Decimal, text: s} }
func timeOf(kind model.Kind, n int64) scalar { return scalar{kind: kind, word: uint64(n)} }

func (s scalar) put(t *tape.Tape) tape.Cell {
	if s.kind >= model.String {
		return t.Keep(s.kind, append(t.Scratch(), s.text...))
	}
	return tape.Cell{Kind: s.kind, Word: s.word}
}

func recordOf(fields ...*model.Field) *model.Type {
	return &model.Type{Kind: model.Record, Fields: fields}
}

// write binds a filled tape to a table, and reads its row back.
func write(t *testing.T, filled *tape.Tape, typ *model.Type, columns []*layout.Column, policy layout.Policy) (map[string]any, error) {
	t.Helper()
	table, err := rowtest.Bind(typ, columns, policy, false)
	if err != nil {
		t.Fatal(err)
	}
	const earlierRows = "earlier rows"
	encoded, err := table.Append([]byte(earlierRows), filled)
	if err != nil {
		if string(encoded) != earlierRows {
			t.Errorf("a refused row left %q", encoded)
		}
		return nil, err
	}
	return table.Values(encoded[len(earlierRows):])
}

// misfit stands for a value that must be refused.
type misfit struct{}

// rescued stands for a value that must be left out of its column, and kept as text.
type rescued struct{}

func wantConversion(t *testing.T, value scalar, typ *model.Type, column layout.Column, timeUnit string, want any) {
	t.Helper()
	var filled tape.Tape
	filled.NewFrame([]tape.Cell{value.put(&filled)})
	column.Name = "v"
	// Naming the column's type admits the conversions that are made only on request.
	policy := layout.Policy{TimeUnit: timeUnit, Types: map[string]layout.Type{"v": column.Type}}
	columns := []*layout.Column{&column, {Name: layout.RescuedColumn, Type: layout.JSON}}
	got, err := write(t, &filled, recordOf(&model.Field{Name: "v", Type: typ}), columns, policy)
	if want == (rescued{}) {
		if !cmp.Equal(got, map[string]any{layout.RescuedColumn: `{"v":"` + value.text + `"}`}) {
			t.Errorf("%+v into %s: got %v, %v; want it rescued", value, column.Type, got, err)
		}
		return
	}
	if want != (misfit{}) {
		if !cmp.Equal(got["v"], want) {
			t.Errorf("%+v into %s: got %#v, %v; want %#v", value, column.Type, got["v"], err, want)
		}
		return
	}
	wantText := "field v: this " + value.kind.String() + " cannot be stored exactly in a column of type " + string(column.Type)
	if err == nil || fault.Of(err).Class != fault.BadRecord || fault.Of(err).ID != fault.InvalidValue || err.Error() != wantText {
		t.Errorf("%+v into %s: got %v, %v; want a refusal", value, column.Type, got, err)
	}
}

func TestValuesConvertExactlyOrNotAtAll(t *testing.T) {
	noon := time.Date(1969, 12, 31, 12, 0, 0, 250_000_000, time.UTC).UnixMicro()
	yes := scalar{kind: model.Bool, word: 1}
	for column, cases := range map[layout.Type]map[scalar]any{
		layout.Bool: {stringOf("TRUE"): true, stringOf("false"): false, stringOf("yes"): misfit{}, intOf(1): true, intOf(0): false, intOf(2): misfit{}, intOf(-1): misfit{}},
		layout.Int64: {
			stringOf("12"): int64(12), stringOf("-9223372036854775808"): int64(math.MinInt64), stringOf("9223372036854775808"): misfit{},
			stringOf(""): misfit{}, stringOf("12.5"): misfit{}, stringOf("0x10"): misfit{},
			uintOf(math.MaxInt64): int64(math.MaxInt64), uintOf(math.MaxInt64 + 1): misfit{},
			decimalOf("1200e-2"): int64(12), decimalOf("1201e-2"): rescued{}, yes: int64(1),
			floatOf(-1 << 63): int64(math.MinInt64), floatOf(1 << 63): misfit{}, floatOf(0.5): misfit{}, floatOf(math.NaN()): misfit{},
		},
		layout.Float64: {
			intOf(1 << 53): float64(1 << 53), intOf(1<<53 + 1): misfit{}, intOf(math.MaxInt64): misfit{}, uintOf(1 << 63): float64(1 << 63), uintOf(math.MaxUint64): misfit{},
			decimalOf("1999e-2"): 19.99, decimalOf("1234567890123456.7891"): rescued{},
			stringOf("0.1"): 0.1, stringOf("-Infinity"): math.Inf(-1), stringOf("9007199254740993"): misfit{}, stringOf("1e999"): misfit{}, stringOf("1e-999"): misfit{},
		},
		layout.Numeric: {
			intOf(math.MinInt64): "-9223372036854775808", floatOf(0.1): "0.1", floatOf(1e-10): misfit{}, floatOf(math.Inf(1)): misfit{},
			stringOf(strings.Repeat("9", 29) + ".999999999"): strings.Repeat("9", 29) + ".999999999", stringOf("1e29"): misfit{},
			decimalOf("1.5000000000000"): "1.5", decimalOf("0.0000000001"): rescued{},
		},
		layout.BigNumeric: {decimalOf("-1e-38"): "-0." + strings.Repeat("0", 37) + "1", decimalOf("5e38"): "5" + strings.Repeat("0", 38), decimalOf("6e38"): rescued{}},
		layout.String: {
			yes: "true", intOf(-1): "-1", uintOf(math.MaxUint64): "18446744073709551615", floatOf(0.1): "0.1", floatOf(math.NaN()): "NaN",
			decimalOf("19.99"): "19.99", bytesOf("é"): "é", bytesOf("\xff"): misfit{}, {kind: model.JSON, text: `{"a":1}`}: `{"a":1}`,
			timeOf(model.Timestamp, noon): "1969-12-31T12:00:00.25Z", timeOf(model.DateTime, noon): "1969-12-31T12:00:00.25",
			timeOf(model.Date, -1): "1969-12-31", timeOf(model.Time, 1): "00:00:00.000001",
		},
		layout.Bytes: {stringOf("aGk="): []byte("aGk=")},
		layout.JSON: {
			stringOf(` {"a": [1]} `): `{"a":[1]}`, stringOf(`{"a"`): `"{\"a\""`, stringOf("12"): `"12"`, intOf(12): "12",
			decimalOf("0.10"): `"0.10"`, bytesOf("hi"): `"aGk="`, floatOf(math.Inf(1)): `"Infinity"`,
		},
		layout.Timestamp: {
			timeOf(model.DateTime, noon): "1969-12-31T12:00:00.25Z", timeOf(model.Date, -1): "1969-12-31T00:00:00Z",
			stringOf("2024-02-29T01:00:00.1234569+02:00"): "2024-02-28T23:00:00.123456Z", stringOf("12:00"): misfit{}, stringOf("1700000000"): misfit{},
			stringOf("0001-01-01T00:00:00+01:00"): misfit{},
		},
		layout.DateTime: {timeOf(model.Timestamp, noon): "1969-12-31T12:00:00.250000", timeOf(model.Date, model.MaxDay): "9999-12-31T00:00:00.000000"},
		layout.Date: {
			stringOf("1969-12-31"): "1969-12-31", stringOf("2023-02-29"): misfit{}, stringOf("00:00"): misfit{},
			timeOf(model.Timestamp, -model.MicrosPerDay): "1969-12-31", timeOf(model.Timestamp, noon): misfit{},
		},
		layout.Time:      {stringOf("23:59:59.5"): "23:59:59.500000", stringOf("2024-01-01"): misfit{}},
		layout.Geography: {stringOf("POINT(1 2)"): "POINT(1 2)"},
	} {
		for value, want := range cases {
			wantConversion(t, value, model.Scalar(value.kind), layout.Column{Type: column}, "", want)
		}
	}
}

func TestAParameterizedDecimalColumnNeverRounds(t *testing.T) {
	for text, want := range map[string]any{"999.99": "999.99", "-0.010": "-0.01", "0.001": rescued{}, "1000": rescued{}} {
		wantConversion(t, decimalOf(text), model.Scalar(model.Decimal), layout.Column{Type: layout.Numeric, Precision: 5, Scale: 2}, "", want)
	}
}

func TestAnEnumGoesIntoAnIntegerColumnAsItsNumber(t *testing.T) {
	enum := &model.Type{Kind: model.String, Symbols: map[string]int32{"GREEN": -2}}
	for text, want := range map[string]int64{"GREEN": -2, "7": 7} {
		wantConversion(t, stringOf(text), enum, layout.Column{Type: layout.Int64}, "", want)
	}
}

func TestNumbersAreTimesInTheUnitGiven(t *testing.T) {
	for _, c := range []struct {
		value scalar
		unit  string
		want  any
	}{
		{intOf(1700000000123), "ms", "2023-11-14T22:13:20.123Z"},
		{floatOf(1700000000.123), "s", "2023-11-14T22:13:20.123Z"},
		{stringOf("1700000000123000"), "us", "2023-11-14T22:13:20.123Z"},
		{intOf(-1), "ns", "1969-12-31T23:59:59.999999Z"},
		{intOf(1700000000123), "s", misfit{}},
		{uintOf(math.MaxUint64), "ms", misfit{}},
	} {
		wantConversion(t, c.value, model.Scalar(c.value.kind), layout.Column{Type: layout.Timestamp}, c.unit, c.want)
	}
}

func TestRequiredColumns(t *testing.T) {
	entry := recordOf(&model.Field{Name: "key", Type: model.Scalar(model.String)}, &model.Field{Name: "value", Type: model.Scalar(model.Int)})
	entry.MapEntry = true
	typ := recordOf(
		&model.Field{Name: "id", Type: model.Scalar(model.Int), Nullable: true},
		&model.Field{Name: "list", Type: model.Scalar(model.Int), Repeated: true}, &model.Field{Name: "map", Type: entry, Repeated: true})
	columns := []*layout.Column{
		{Name: "id", Type: layout.Int64, Required: true}, {Name: "list", Type: layout.JSON, Required: true}, {Name: "map", Type: layout.JSON, Required: true},
	}
	filled := &tape.Tape{Cells: make([]tape.Cell, 3)}
	if _, err := write(t, filled, typ, columns, layout.Policy{}); err == nil || err.Error() != "field id: there is no value, and the column is REQUIRED" {
		t.Errorf("got %v", err)
	}
	filled.Cells[0] = tape.Signed(model.Int, 0)
	if got, err := write(t, filled, typ, columns, layout.Policy{}); !cmp.Equal(got, map[string]any{"id": int64(0), "list": "[]", "map": "{}"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLengthsOnBothSidesOfEachVarintSize(t *testing.T) {
	typ := recordOf(&model.Field{Name: "r", Type: recordOf(&model.Field{Name: "s", Type: model.Scalar(model.String)})})
	for _, size := range []int{0, 125, 126, 127, 128, 16380, 16381, 16384, 1 << 21} {
		text := strings.Repeat("ab", size)[:size]
		filled := &tape.Tape{}
		filled.NewFrame([]tape.Cell{tape.Signed(model.Record, 1), stringOf(text).put(filled)})
		if got, err := write(t, filled, typ, nil, layout.Policy{}); !cmp.Equal(got, map[string]any{"r": map[string]any{"s": text}}) {
			t.Errorf("%d bytes: got %.40v, %v", size, got, err)
		}
	}
}
