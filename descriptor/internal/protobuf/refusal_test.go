package protobuf

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/tape"
)

// nest wraps a body in field 1, so many times.
func nest(body []byte, levels int) []byte {
	for range levels {
		body = protowire.AppendBytes([]byte{1<<3 | 2}, body)
	}
	return body
}

func TestBrokenBytesAreUndecodable(t *testing.T) {
	s := withFields(t, "message In { string s = 1; } In in = 1; repeated fixed32 packed = 2; int64 n = 3;")
	for record, want := range map[string]string{
		"\x0a\x05\x0a":                         "field in: the Protobuf ends in the middle",
		"\x0a\x02\x0a\x05hello":                "field in.s: the Protobuf ends in the middle",
		"\x0a\xff\xff\xff\xff\xff\xff\xff\x7f": "field in: the Protobuf ends in the middle",
		"\x0a\x03\x0a\x01\xff":                 "field in.s: the string is not UTF-8",
		"\x12\x03abc":                          "field packed: the Protobuf ends in the middle",
		"\x18" + strings.Repeat("\xff", 11):    "field n: ",
		"\x00\x00\x00\x00\x07\x00":             "the bytes are not Protobuf",
		`{"id":1}`:                             "the bytes are not Protobuf",
		"\x4c":                                 "the bytes are not Protobuf",
		strings.Repeat("\x4b", 1_000_000):      "the bytes are not Protobuf",
	} {
		s.wantRefusal(t, []byte(record), fault.Undecodable, want)
	}

	s = compileText(t, `syntax = "proto2"; message M { optional M in = 1; required string s = 2; }`, "M")
	s.wantRefusal(t, s.encode(t, `s: "" in {}`), fault.Undecodable, "field in.s: the required field is missing")
	s.wantRefusal(t, []byte("\x12\x01\xff"), fault.Undecodable, "field s: the string is not UTF-8")
}

func TestValuesThatTheirColumnsCannotHoldAreRescued(t *testing.T) {
	for typ, spellings := range map[string]map[string]string{
		"google.protobuf.Timestamp": {
			"seconds: 253402300800": "10000-01-01T00:00:00Z", "seconds: -62135596801": "0000-12-31T23:59:59Z",
			"seconds: 9223372036854775807": `{"seconds":9223372036854775807,"nanos":0}`,
			"nanos: -1":                    `{"seconds":0,"nanos":-1}`, "nanos: 1000000000": `{"seconds":0,"nanos":1000000000}`,
		},
		"google.type.Date": {
			"": "0000-00-00", "month: 5 day: 1": "0000-05-01", "year: 2023 month: 2 day: 29": "2023-02-29", "year: 10000 month: 1 day: 1": "10000-01-01",
		},
		"google.type.TimeOfDay": {
			"hours: 24": "24:00:00", "seconds: 60": "00:00:60", "minutes: -1": "00:-01:00", "nanos: -1": `{"hours":0,"minutes":0,"seconds":0,"nanos":-1}`,
		},
		"google.type.DateTime": {"hours: 1": "0000-00-00T01:00:00", "year: 2024 month: 1 day: 1 hours: 24": "2024-01-01T24:00:00"},
		"google.type.Decimal":  {`value: "n/a"`: "n/a", `value: "1e-39"`: "1e-39", `value: "1e39"`: "1e39", `value: "1e99999999999"`: "1e99999999999"},
		"confluent.type.Decimal": {
			`value: "\x01" scale: 2147483647`: "1e-2147483647", `value: "\x01" scale: -2147483648`: "1e2147483648",
			`value: "` + strings.Repeat("a", 99_999) + `"`: `{"scale":0,"value":"` + strings.Repeat("YWFh", 33_333) + `"}`,
		},
	} {
		s := withFields(t, "message In { "+typ+" v = 1; } repeated In in = 1;")
		for text, spelling := range spellings {
			s.wantRow(t, s.encode(t, "in {v {"+text+"}}"), cells{"in": []any{cells{}}, layout.RescuedColumn: fmt.Sprintf(`{"in[0].v":%q}`, spelling)})
		}
	}
}

func TestLimits(t *testing.T) {
	s := withFields(t, "M next = 1;")
	s.wantRow(t, nest(nil, tape.MaxDepth), cells{"next": strings.Repeat(`{"next":`, tape.MaxDepth-1) + "{}" + strings.Repeat("}", tape.MaxDepth-1)})
	s.wantRefusal(t, nest(nil, tape.MaxDepth+1), fault.OverLimit, "the record nests more than 200 levels")

	s = withFields(t, "repeated bool packed = 1; repeated M many = 2;")
	s.wantRefusal(t, nest(make([]byte, tape.MaxCells), 1), fault.OverLimit, "the record has more than")
	s.wantRefusal(t, bytes.Repeat([]byte{2<<3 | 2, 0}, tape.MaxCells/4+1), fault.OverLimit, "the record has more than")

	s = withFields(t, "bytes blob = 1;")
	s.wantRefusal(t, nest(make([]byte, row.MaxBytes), 1), fault.OverLimit, "the row would be larger than 19 MB")
	s.wantRefusal(t, make([]byte, tape.MaxRecordBytes+1), fault.OverLimit, "the record is larger than 100 MiB")
	s.wantRow(t, nest([]byte("ok"), 1), cells{"blob": []byte("ok")})
}
