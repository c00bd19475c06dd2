package protobuf

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

type cells = map[string]any

const preamble = `syntax = "proto3";
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
import "google/protobuf/empty.proto"; import "google/protobuf/duration.proto"; import "google/protobuf/any.proto";
import "google/type/date.proto"; import "google/type/timeofday.proto"; import "google/type/datetime.proto"; import "google/type/decimal.proto";
import "confluent/meta.proto"; import "confluent/type/decimal.proto";
enum Color { RED = 0; GREEN = 1; }
`

// withFields compiles the proto3 message M.
func withFields(t *testing.T, fields string) *subject {
	t.Helper()
	return compileText(t, preamble+"message M {\n"+fields+"\n}", "M")
}

// encode has the Protobuf library encode a record given in its text format.
func (s *subject) encode(t *testing.T, text string) []byte {
	t.Helper()
	message := dynamicpb.NewMessage(s.source)
	if err := (prototext.UnmarshalOptions{AllowPartial: true}).Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	record, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func (s *subject) wantRow(t *testing.T, record []byte, want cells) {
	t.Helper()
	encoded, err := s.planned(nil, record)
	if err != nil {
		t.Fatal(err)
	}
	got, err := s.table.Values(encoded)
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs()); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func (s *subject) wantRefusal(t *testing.T, record []byte, id fault.ID, text string) {
	t.Helper()
	_, err := s.planned(nil, record)
	if err == nil || fault.Of(err).Class != fault.BadRecord || fault.Of(err).ID != id || !strings.HasPrefix(err.Error(), text) {
		t.Errorf("%.40x: got %.200v, want %s %q", record, err, id, text)
	}
}

func TestEachTypeHasItsColumnAndValue(t *testing.T) {
	for _, c := range []struct {
		typ, text, column string
		want              any
	}{
		{"int32", "-2147483648", "INT64", int64(math.MinInt32)},
		{"sint32", "-2147483648", "INT64", int64(math.MinInt32)},
		{"sfixed32", "-1", "INT64", int64(-1)},
		{"uint32", "4294967295", "INT64", int64(math.MaxUint32)},
		{"fixed32", "4294967295", "INT64", int64(math.MaxUint32)},
		{"int64", "9223372036854775807", "INT64", int64(math.MaxInt64)},
		{"sint64", "-9223372036854775808", "INT64", int64(math.MinInt64)},
		{"sfixed64", "-1", "INT64", int64(-1)},
		{"uint64", "18446744073709551615", "NUMERIC", "18446744073709551615"},
		{"fixed64", "9223372036854775808", "NUMERIC", "9223372036854775808"},
		{"float", "0.1", "FLOAT64", float64(float32(0.1))},
		{"double", "0.1", "FLOAT64", 0.1},
		{"bool", "true", "BOOL", true},
		{"string", `"é\0"`, "STRING", "é\x00"},
		{"bytes", `"\xff"`, "BYTES", []byte{0xff}},
		{"Color", "GREEN", "STRING", "GREEN"},
		{"Color", "-7", "STRING", "-7"},

		{"google.protobuf.Timestamp", "{}", "TIMESTAMP", "1970-01-01T00:00:00Z"},
		{"google.protobuf.Timestamp", "{seconds: 253402300799 nanos: 999999999}", "TIMESTAMP", "9999-12-31T23:59:59.999999Z"},
		{"google.protobuf.Timestamp", "{seconds: -62135596800}", "TIMESTAMP", "0001-01-01T00:00:00Z"},
		{"google.type.Date", "{year: 1904 month: 2 day: 29}", "DATE", "1904-02-29"},
		{"google.type.TimeOfDay", "{hours: 23 minutes: 59 seconds: 58 nanos: 1999}", "TIME", "23:59:58.000001"},
		{"google.type.DateTime", "{year: 1969 month: 12 day: 31 hours: 1 nanos: 5000}", "DATETIME", "1969-12-31T01:00:00.000005"},
		{"google.type.Decimal", `{value: "-1.25e-30"}`, "BIGNUMERIC", "-0.00000000000000000000000000000125"},
		{"google.type.Decimal", `{}`, "BIGNUMERIC", "0"},
		{"confluent.type.Decimal", `{value: "\xff\x83" scale: 2}`, "BIGNUMERIC", "-1.25"},
		{"confluent.type.Decimal", `{value: "\x05" scale: -3}`, "BIGNUMERIC", "5000"},
		{"google.protobuf.Duration", "{seconds: 1 nanos: 1}", "RECORD(seconds INT64, nanos INT64)", cells{"seconds": int64(1), "nanos": int64(1)}},
		{"google.protobuf.Any", `{type_url: "x/Y" value: "z"}`, "RECORD(type_url STRING, value BYTES)", cells{"type_url": "x/Y", "value": []byte("z")}},

		{"google.protobuf.Int32Value", "{}", "INT64", int64(0)},
		{"google.protobuf.Int64Value", "{value: -1}", "INT64", int64(-1)},
		{"google.protobuf.UInt32Value", "{value: 4294967295}", "INT64", int64(math.MaxUint32)},
		{"google.protobuf.UInt64Value", "{value: 18446744073709551615}", "NUMERIC", "18446744073709551615"},
		{"google.protobuf.FloatValue", "{value: 0.5}", "FLOAT64", 0.5},
		{"google.protobuf.DoubleValue", "{}", "FLOAT64", 0.0},
		{"google.protobuf.BoolValue", "{}", "BOOL", false},
		{"google.protobuf.StringValue", "{}", "STRING", ""},
		{"google.protobuf.BytesValue", `{value: "a"}`, "BYTES", []byte("a")},

		{"google.protobuf.Struct", `{fields {key: "q\"" value {list_value {values {number_value: 1.5} values {null_value: NULL_VALUE}}}}}`, "JSON", `{"q\"":[1.5,null]}`},
		{"google.protobuf.ListValue", `{values {struct_value {}} values {bool_value: false}}`, "JSON", `[{},false]`},
		{"google.protobuf.Value", `{string_value: "{}"}`, "JSON", `"{}"`},
		{"google.protobuf.Value", `{number_value: nan}`, "JSON", `"NaN"`},
	} {
		t.Run(c.typ, func(t *testing.T) {
			s := withFields(t, fmt.Sprintf("optional %s a = 1; repeated %[1]s b = 2;", c.typ))
			element, fields, _ := strings.Cut(c.column, "(")
			if fields != "" {
				fields = "(" + fields
			}
			got := s.table.Schema()
			want := fmt.Sprintf("a %s, b ARRAY<%s>%s", c.column, element, fields)
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			s.wantRow(t, s.encode(t, fmt.Sprintf("a: %s b: %[1]s b: %[1]s", c.text)), cells{"a": c.want, "b": []any{c.want, c.want}})
			s.wantRow(t, nil, cells{})
		})
	}
}

func TestTimesBefore1970AreFloored(t *testing.T) {
	s := withFields(t, "google.protobuf.Timestamp ended = 1;")
	s.wantRow(t, s.encode(t, "ended {seconds: -2 nanos: 750000999}"), cells{"ended": "1969-12-31T23:59:58.75Z"})
}

func TestDeclaredDecimalsAreExact(t *testing.T) {
	declared := func(precision, scale int) *subject {
		return withFields(t, fmt.Sprintf(
			`confluent.type.Decimal d = 1 [(confluent.field_meta) = {params: [{key: "precision", value: "%d"}, {key: "scale", value: "%d"}]}];`, precision, scale))
	}
	for want, s := range map[string]*subject{"d NUMERIC": declared(20, 4), "d BIGNUMERIC": declared(34, 4)} {
		if got := s.table.Schema(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		s.wantRow(t, s.encode(t, `d {value: "\x00\xab\x54\xa9\x8c\xeb\x1f\x0a\xd3" scale: 4}`), cells{"d": "1234567890123456.7891"})
	}
	s := declared(20, 4)
	s.wantRow(t, s.encode(t, `d {value: "\x01" scale: 10}`), cells{layout.RescuedColumn: `{"d":"0.0000000001"}`})
}

func TestInfinitiesAndNaNAreStoredAsThemselves(t *testing.T) {
	s := withFields(t, "double d = 1; float f = 2;")
	for text, want := range map[string]float64{"1.5": 1.5, "inf": math.Inf(1), "-inf": math.Inf(-1), "nan": math.NaN()} {
		s.wantRow(t, s.encode(t, "d: "+text+" f: "+text), cells{"d": want, "f": want})
	}
}

func TestZeroIsNullOnlyWhereThereIsPresence(t *testing.T) {
	s := withFields(t, `message In { int32 n = 1; }
		int32 age = 1; bool active = 2; string s = 3; Color c = 4; uint64 u = 5; optional int32 unset = 6; In present = 7; In absent = 8;`)
	s.wantRow(t, s.encode(t, "present {}"), cells{"age": int64(0), "active": false, "s": "", "c": "RED", "u": "0", "present": cells{"n": int64(0)}})

	s = compileText(t, `syntax = "proto2"; message M { optional int32 unset = 1 [default = 5]; optional int32 zero = 2; }`, "M")
	s.wantRow(t, s.encode(t, "zero: 0"), cells{"zero": int64(0)})

	s = compileText(t, `edition = "2023"; message M { int32 unset = 1; int32 zero = 2 [features.field_presence = IMPLICIT]; }`, "M")
	s.wantRow(t, nil, cells{"zero": int64(0)})
}

func TestARecursiveMessageIsJSONFromWhereItRecurs(t *testing.T) {
	s := withFields(t, "string label = 1; M next = 2; map<int32, M> kids = 3; google.protobuf.Timestamp at = 4;")
	if got := s.table.Schema(); got != "label STRING, next JSON, kids ARRAY<RECORD>(key INT64, value JSON), at TIMESTAMP" {
		t.Error(got)
	}
	s.wantRow(t, s.encode(t, `label: "a" next {label: "b" at {} next {label: "c" kids {key: 1 value {}}}}`),
		cells{"label": "a", "next": `{"at":"1970-01-01T00:00:00Z","label":"b","next":{"kids":{"1":{"label":""}},"label":"c"}}`})
}

func TestWhatIsBelowBigQuerysDepthIsJSON(t *testing.T) {
	var schema strings.Builder
	schema.WriteString(`syntax = "proto3"; message L17 { int32 n = 1; }`)
	for level := range 17 {
		fmt.Fprintf(&schema, "message L%d { L%d r = 1; }", level, level+1)
	}
	s := compileText(t, schema.String(), "L0")
	want := cells{"r": `{"r":{"n":7}}`}
	for range 15 {
		want = cells{"r": want}
	}
	s.wantRow(t, s.encode(t, strings.Repeat("r {", 17)+"n: 7"+strings.Repeat("}", 17)), want)
}

func TestAMessageWithoutFieldsIsAFlag(t *testing.T) {
	s := withFields(t, "message None {} int32 id = 1; None set = 2; None unset = 3; repeated google.protobuf.Empty many = 4;")
	if got := s.table.Schema(); got != "id INT64, set BOOL, unset BOOL, many ARRAY<BOOL>" {
		t.Error(got)
	}
	s.wantRow(t, s.encode(t, "id: 1 set {} many {} many {}"), cells{"id": int64(1), "set": true, "many": []any{true, true}})
}

func TestMendedNamesHoldTheirValues(t *testing.T) {
	s := compileText(t, `syntax = "proto2";
		message M { optional int32 _partition = 1; optional int32 id = 2; optional int32 ID = 3; optional int32 load_time = 4; optional int32 select = 5; }`, "M")
	s.wantRow(t, s.encode(t, "_partition: 1 id: 2 ID: 3 load_time: 4 select: 5"),
		cells{"f_partition": int64(1), "id": int64(2), "ID_11d3633a": int64(3), "load_time_1fa2c157": int64(4), "select": int64(5)})
}

func TestMapsAreSortedAndTheLastKeyWins(t *testing.T) {
	s := withFields(t, "map<sint32, string> m = 1; map<string, google.protobuf.Int32Value> w = 2;")
	entryWithNothing := []byte{2<<3 | 2, 0}
	s.wantRow(t, slices.Concat(s.encode(t, `m {key: 1 value: "old"}`), s.encode(t, `m {key: -1 value: "a"} m {key: 1 value: "new"}`), entryWithNothing), cells{
		"m": []any{cells{"key": int64(-1), "value": "a"}, cells{"key": int64(1), "value": "new"}},
		"w": []any{cells{"key": "", "value": int64(0)}},
	})
}

func TestLaterValuesReplaceMergeAndClear(t *testing.T) {
	s := withFields(t, "message P { int32 x = 1; int32 y = 2; } oneof o { int32 n = 1; P p = 2; } P merged = 3; google.protobuf.Timestamp at = 4;")
	var record []byte
	for _, text := range []string{"p {x: 1} merged {x: 1} at {seconds: 1 nanos: -1}", "n: 5", "p {y: 2} merged {y: 2} at {nanos: 1000}"} {
		record = append(record, s.encode(t, text)...)
	}
	s.wantRow(t, record, cells{"p": cells{"x": int64(0), "y": int64(2)}, "merged": cells{"x": int64(1), "y": int64(2)}, "at": "1970-01-01T00:00:01.000001Z"})
	s.wantRow(t, s.encode(t, "n: 0"), cells{"n": int64(0)})
}

func TestGroupsAliasesAndNamesakes(t *testing.T) {
	s := compileText(t, `syntax = "proto2"; package google.protobuf;
		enum E { option allow_alias = true; FIRST = 5000; SECOND = 5000; }
		message Timestamp { optional string iso = 1; }
		message M { repeated group G = 1 { optional E e = 536870911; } optional Timestamp t = 2; }`, "M")
	s.wantRow(t, s.encode(t, `G {e: SECOND} t {iso: "now"}`), cells{"g": []any{cells{"e": "FIRST"}}, "t": cells{"iso": "now"}})
}

func TestCommentsDescribeColumns(t *testing.T) {
	s := withFields(t, "// Two\r\n// lines.\r\nint32 a = 1;\nint32 b = 2; // Trailing.\n"+`int32 c = 3 [(confluent.field_meta).doc = "Option."];`)
	for i, want := range []string{"Two lines.", "Trailing.", "Option."} {
		if got := s.table.Binding.Columns[i].Description; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
