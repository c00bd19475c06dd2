package protobuf

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/tape"
)

// asBeast returns a new table for a subject with values: beast, and what makes its rows.
func (s *subject) asBeast() (*rowtest.Table, rowtest.Planned, error) {
	decoder := s.decoder.AsBeast()
	table, err := rowtest.Bind(decoder.Type(), nil, layout.Policy{}, false)
	t := tape.Tape{Eager: s.tape.Eager}
	return table, func(dst, record []byte) ([]byte, error) {
		if err := decoder.Decode(&t, record); err != nil {
			return nil, err
		}
		return table.Append(dst, &t)
	}, err
}

func (s *subject) wantBeastRow(t *testing.T, record []byte, columns string, want cells) {
	t.Helper()
	table, planned, err := s.asBeast()
	if err != nil {
		t.Fatal(err)
	}
	if got := table.Schema(); got != columns {
		t.Errorf("the columns are %s, want %s", got, columns)
	}
	row, err := planned(nil, record)
	if err != nil {
		t.Fatal(err)
	}
	got, err := table.Values(row)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestBeastsColumnsAndValues(t *testing.T) {
	for name, c := range map[string]struct {
		fields, record, columns string
		want                    cells
	}{
		"empty strings": {
			`string a = 1; optional string b = 2; repeated string c = 3;`, `b: "" c: ["", "x"]`,
			"a STRING, b STRING, c ARRAY<STRING>", cells{"c": []any{"", "x"}},
		},
		"presence is ignored": {
			`optional int32 a = 1; oneof o { bool b = 2; Color c = 3; bytes d = 4; double e = 5; }`, `e: 1.5`,
			"a INT64, b BOOL, c STRING, d BYTES, e FLOAT64", cells{"a": int64(0), "b": false, "c": "RED", "d": []byte{}, "e": 1.5},
		},
		"numbers": {
			`uint64 a = 1; uint32 b = 2; float c = 3; repeated float d = 4;`, `a: 9223372036854775807 b: 4294967295 c: 0.1 d: [1.1, 3e38]`,
			"a INT64, b INT64, c FLOAT64, d ARRAY<FLOAT64>", cells{"a": int64(math.MaxInt64), "b": int64(math.MaxUint32), "c": 0.1, "d": []any{1.1, 3e38}},
		},
		"bytes stay whole": {
			`bytes a = 1; repeated bytes b = 2;`, `a: "\xff\x00" b: ["\xfe"]`,
			"a BYTES, b ARRAY<BYTES>", cells{"a": []byte{0xff, 0}, "b": []any{[]byte{0xfe}}},
		},
		"enums": {
			`Color a = 1; repeated Color b = 2;`, `a: 7 b: [-2, GREEN]`,
			"a STRING, b ARRAY<STRING>", cells{"a": "UNKNOWN_ENUM_VALUE_Color_7", "b": []any{"UNKNOWN_ENUM_VALUE_Color_-2", "GREEN"}},
		},
		"timestamps": {
			`google.protobuf.Timestamp a = 1; google.protobuf.Timestamp b = 2; repeated google.protobuf.Timestamp c = 3;`,
			`a {seconds: -1 nanos: 123999999} b {} c {} c {nanos: -1}`,
			"a TIMESTAMP, b TIMESTAMP, c ARRAY<TIMESTAMP>", cells{"a": "1969-12-31T23:59:59.123Z", "c": []any{"1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999Z"}},
		},
		"durations and wrappers": {
			`google.protobuf.Duration a = 1; google.protobuf.Duration b = 2; google.protobuf.Int32Value c = 3; google.protobuf.StringValue d = 4;`,
			`a {seconds: 90} b {} c {value: 0} d {value: "x"}`,
			"a RECORD(seconds INT64, nanos INT64), b RECORD(seconds INT64, nanos INT64), c RECORD(value INT64), d RECORD(value STRING)",
			cells{"a": cells{"seconds": int64(90), "nanos": int64(0)}, "d": cells{"value": "x"}},
		},
		"a partial date": {
			`google.type.Date a = 1;`, `a {month: 2 day: 30}`,
			"a RECORD(year INT64, month INT64, day INT64)", cells{"a": cells{"year": int64(0), "month": int64(2), "day": int64(30)}},
		},
		"structs": {
			`google.protobuf.Struct a = 1; google.protobuf.Struct b = 2; repeated google.protobuf.Struct c = 3;`,
			`a {fields {key: "<k>" value {list_value {values {number_value: 1} values {number_value: 1e7} values {number_value: -0.00025}
				values {string_value: "é\n'"} values {null_value: 0} values {struct_value {}} values {bool_value: false}}}}} b {} c {}`,
			"a STRING, b STRING, c ARRAY<STRING>", cells{"a": `{"\u003ck\u003e":[1.0,1.0E7,-2.5E-4,"é\n\u0027",null,{},false]}`, "c": []any{"{}"}},
		},
		"a message is set by anything in it": {
			`message In { optional int32 n = 1; google.protobuf.Duration d = 2; google.protobuf.Empty e = 3; } In a = 1; In b = 2; In c = 3;`,
			`a {n: 0} b {d {}} c {}`,
			"a RECORD(n INT64, d RECORD(seconds INT64, nanos INT64)), b RECORD(n INT64, d RECORD(seconds INT64, nanos INT64)), c RECORD(n INT64, d RECORD(seconds INT64, nanos INT64))",
			cells{"a": cells{"n": int64(0)}, "b": cells{"n": int64(0)}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := withFields(t, c.fields)
			s.wantBeastRow(t, s.encode(t, c.record), c.columns, c.want)
		})
	}
}

func TestBeastKeptAMapsEntriesAsSent(t *testing.T) {
	s := withFields(t, `map<string, string> m = 1;`)
	s.wantBeastRow(t, slices.Concat(s.encode(t, `m {key: "b" value: "1"}`), s.encode(t, `m {key: "" value: "2"}`), s.encode(t, `m {key: "b"}`)),
		"m ARRAY<RECORD>(key STRING, value STRING)", cells{"m": []any{cells{"key": "b", "value": "1"}, cells{"value": "2"}, cells{"key": "b"}}})
}

func TestBeastFilledInDeclaredDefaults(t *testing.T) {
	s := compileText(t, `syntax = "proto2"; enum E { A = 1; B = 2; } message M {
		optional string a = 1 [default = "x"]; optional float b = 2 [default = 0.1]; optional E c = 3 [default = B]; optional sint32 d = 4 [default = -3];
		optional string e = 5 [default = "x"]; required string f = 6; }`, "M")
	s.wantBeastRow(t, s.encode(t, `e: "" f: ""`), "a STRING, b FLOAT64, c STRING, d INT64, e STRING, f STRING",
		cells{"a": "x", "b": 0.1, "c": "B", "d": int64(-3), "f": ""})
}

func TestBeastUnrolledRecursionAndWhatIsDeeperIsRescued(t *testing.T) {
	const levels = 14
	s := withFields(t, `M next = 1; int32 n = 2;`)
	want := cells{"n": int64(0)}
	for range levels {
		want = cells{"next": want, "n": int64(0)}
	}
	want[layout.RescuedColumn] = `{"` + strings.Repeat("next.", levels) + `next":{"n":5}}`
	s.wantBeastRow(t, s.encode(t, strings.Repeat("next {", levels+1)+"n: 5"+strings.Repeat("}", levels+1)),
		strings.Repeat("next RECORD(", levels)+"n INT64"+strings.Repeat("), n INT64", levels), want)
}

func TestWhatBeastCorruptedIsRefusedOrRescued(t *testing.T) {
	s := withFields(t, `uint64 a = 1; google.protobuf.Timestamp b = 2;`)
	_, planned, _ := s.asBeast()
	if _, err := planned(nil, s.encode(t, `a: 9223372036854775808`)); err == nil || fault.Of(err).ID != fault.InvalidValue || fault.Of(err).Field != "a" {
		t.Errorf("got %v", err)
	}
	for text, spelling := range map[string]string{`b {seconds: 253402300800}`: "10000-01-01T00:00:00Z", `b {seconds: 18446744073710}`: "586524-01-19T08:01:50Z"} {
		s.wantBeastRow(t, s.encode(t, text), "a INT64, b TIMESTAMP", cells{"a": int64(0), layout.RescuedColumn: `{"b":"` + spelling + `"}`})
	}
}

func TestBeastsValuesTakeEveryRecordThatExactOnesDo(t *testing.T) {
	rows := 0
	for seed := range uint64(20) {
		r := random{rand.New(rand.NewPCG(seed, 8))}
		s := compileText(t, r.schema(), "M0")
		table, planned, err := s.asBeast()
		if err != nil {
			continue // unrolled, it has more columns than BigQuery allows
		}
		s.tape.Eager = true
		_, sparsely, _ := s.asBeast()
		for range 30 {
			record := r.message(s.source, 0)
			_, _ = planned(nil, r.damage(slices.Clone(record)))
			row, err := planned(nil, record)
			if same, _ := sparsely(nil, record); !slices.Equal(same, row) {
				t.Fatalf("seed %d: %x gives another row from a sparse tape", seed, record)
			}
			if err == nil {
				_, err = table.Values(row)
				rows++
			}
			if _, exactErr := s.planned(nil, record); err != nil && exactErr == nil && fault.Of(err).ID != fault.InvalidValue && !strings.Contains(err.Error(), "required") {
				t.Fatalf("seed %d: %x: %v", seed, record, err)
			}
		}
	}
	if rows < 150 {
		t.Errorf("only %d rows were made", rows)
	}
}

func TestBeastsValuesAllocateNothing(t *testing.T) {
	s, records := orders(t)
	_, planned, err := s.asBeast()
	if allocations := rowtest.Allocations(records, planned); allocations != 0 || err != nil {
		t.Errorf("%v allocations, %v", allocations, err)
	}
}

// BenchmarkOrder40AsBeast decodes each record twice, as a pipeline does.
func BenchmarkOrder40AsBeast(b *testing.B) {
	s, records := orders(b)
	_, planned, _ := s.asBeast()
	rowtest.Race(b, records, func(dst, record []byte) ([]byte, error) {
		if err := s.decoder.Decode(&s.tape, record); err != nil {
			return nil, err
		}
		return planned(dst, record)
	}, s.row)
}
