package connect

import (
	"math"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const (
	kafka    = "org.apache.kafka.connect.data."
	debezium = "io.debezium."
)

func cellOf(tp *tape.Tape, value any) tape.Cell {
	switch v := value.(type) {
	case string:
		return tp.Keep(model.String, append(tp.Scratch(), v...))
	case []byte:
		return tp.Keep(model.Bytes, append(tp.Scratch(), v...))
	default:
		return tape.Signed(model.Int, int64(v.(int)))
	}
}

func describe(t *testing.T, tp *tape.Tape, logical *Logical, cell tape.Cell) string {
	t.Helper()
	converted, err := logical.Convert(tp, cell)
	if err != nil {
		t.Fatal(err)
	}
	if converted.Kind != logical.Type.Kind && converted.Kind != model.String {
		t.Errorf("a %s cell for a type of kind %s", converted.Kind, logical.Type.Kind)
	}
	return converted.Kind.String() + " " + string(tp.AppendText(nil, converted))
}

func TestValuesTakeTheMeaningOfTheirName(t *testing.T) {
	for _, c := range []struct {
		name  string
		value any
		want  string
	}{
		{kafka + "Date", -1, "date 1969-12-31"},
		{kafka + "Date", model.MaxDay + 1, "string 10000-01-01"},
		{kafka + "Time", 86_399_999, "time 23:59:59.999"},
		{kafka + "Time", 86_400_000, "string 24:00:00"},
		{kafka + "Timestamp", -1250, "timestamp 1969-12-31T23:59:58.75Z"},
		{kafka + "Timestamp", model.MinMicros / 1000, "timestamp 0001-01-01T00:00:00Z"},
		{kafka + "Timestamp", model.MinMicros/1000 - 1, "string 0000-12-31T23:59:59.999Z"},
		{kafka + "Timestamp", math.MinInt64, "string -292275055-05-16T16:47:04.192Z"},
		{kafka + "Decimal", []byte{0xff, 0x83}, "decimal -1.25"},
		{kafka + "Decimal", make([]byte, 300), "decimal 0.00"},
		{kafka + "Decimal", make([]byte, 6000), `string {"scale":2,"value":"` + strings.Repeat("A", 8000) + `"}`},
		{kafka + "Date", math.MaxInt64, "string 9223372036854775807"},
		{debezium + "time.Date", model.MaxDay, "date 9999-12-31"},
		{debezium + "time.Time", 1, "time 00:00:00.001"},
		{debezium + "time.MicroTime", 1, "time 00:00:00.000001"},
		{debezium + "time.NanoTime", 1999, "time 00:00:00.000001"},
		{debezium + "time.NanoTime", -1, "string -00:00:00.000001"},
		{debezium + "time.Timestamp", 1, "timestamp 1970-01-01T00:00:00.001Z"},
		{debezium + "time.MicroTimestamp", -1_250_000, "timestamp 1969-12-31T23:59:58.75Z"},
		{debezium + "time.NanoTimestamp", -1, "timestamp 1969-12-31T23:59:59.999999Z"},
		{debezium + "time.ZonedTimestamp", "2024-02-29T01:00:00.5+02:00", "timestamp 2024-02-28T23:00:00.5Z"},
		{debezium + "time.ZonedTimestamp", "infinity", "string infinity"},
		{debezium + "time.IsoTimestamp", "2019-07-09T02:28:57.123456789Z", "timestamp 2019-07-09T02:28:57.123456Z"},
		{debezium + "time.IsoDate", "1917-09-15Z", "date 1917-09-15"},
		{debezium + "time.IsoDate", "2017-09-15T10:00:00Z", "string 2017-09-15T10:00:00Z"},
		{debezium + "time.IsoTime", "04:05:11.789Z", "time 04:05:11.789"},
		{debezium + "data.Json", `{"a": [1]}`, `JSON {"a": [1]}`},
		{debezium + "data.Json", `{"a":1,"a":2}`, `string {"a":1,"a":2}`},
		{debezium + "data.Json", "__debezium_unavailable_value", "string __debezium_unavailable_value"},
		{debezium + "data.Json", "", "string "},
	} {
		var tp tape.Tape
		cell := cellOf(&tp, c.value)
		logical := Lookup(c.name, map[string]string{"scale": "2"}, model.Scalar(cell.Kind))
		if got := describe(t, &tp, logical, cell); got != c.want {
			t.Errorf("%s of %.40v: got %s, want %s", c.name, c.value, got, c.want)
		}
	}
}

func TestWhatIsNotUnderstoodKeepsItsUnderlyingType(t *testing.T) {
	for name, underlying := range map[string]model.Kind{
		debezium + "time.Year": model.Int, "com.acme.Money": model.Bytes, debezium + "time.Date": model.String,
		kafka + "Decimal": model.Bytes, debezium + "data.VariableScaleDecimal": model.Record,
	} {
		if logical := Lookup(name, nil, model.Scalar(underlying)); logical != nil {
			t.Errorf("%s on %s became %s", name, underlying, logical.Type.Kind)
		}
	}
}

func TestADecimalDeclaresDigitsThatHoldItsValues(t *testing.T) {
	for declared, want := range map[string][2]int{"20,4": {20, 4}, "5,-2": {7, 0}, "2,5": {5, 5}, ",2": {0, 0}} {
		precision, scale, _ := strings.Cut(declared, ",")
		typ := Lookup(kafka+"Decimal", map[string]string{"connect.decimal.precision": precision, "scale": scale}, model.Scalar(model.Bytes)).Type
		if got := [2]int{typ.Precision, typ.Scale}; got != want {
			t.Errorf("(%s): got %v, want %v", declared, got, want)
		}
	}
}

func TestADecimalMayComeAsAJSONNumber(t *testing.T) {
	var tp tape.Tape
	if got := describe(t, &tp, Decimal(9, 2), tp.Keep(model.Number, []byte("10.25"))); got != "decimal 10.25" {
		t.Error(got)
	}
}

func TestAVariableScaleDecimalIsReadFromItsRecord(t *testing.T) {
	logical := Lookup(debezium+"data.VariableScaleDecimal", nil, &model.Type{Kind: model.Record, Fields: []*model.Field{
		{Name: "scale", Type: model.Scalar(model.Int)}, {Name: "value", Type: model.Scalar(model.Bytes)},
	}})
	for scale, want := range map[int]string{3: "decimal 0.125", -2: "decimal 12500", 900: "decimal 125e-900", 1 << 40: `string {"scale":1099511627776,"value":"fQ=="}`} {
		var tp tape.Tape
		frame := tp.NewFrame([]tape.Cell{cellOf(&tp, scale), cellOf(&tp, []byte{125})})
		if got := describe(t, &tp, logical, tape.Signed(model.Record, int64(frame))); got != want {
			t.Errorf("scale %d: got %s, want %s", scale, got, want)
		}
	}
}
