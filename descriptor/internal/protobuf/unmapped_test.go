package protobuf

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/testing/protopack"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/tape"
)

func tag(number protopack.Number, wireType protopack.Type) protopack.Tag {
	return protopack.Tag{Number: number, Type: wireType}
}

func TestUnknownFieldsAreRescuedWithTheirWireTypes(t *testing.T) {
	s := withFields(t, "optional int32 id = 1;")
	s.wantRow(t, protopack.Message{
		tag(9, protopack.VarintType), protopack.Varint(-1), tag(1, protopack.VarintType), protopack.Varint(7),
		tag(2, protopack.Fixed32Type), protopack.Uint32(3), tag(9, protopack.Fixed64Type), protopack.Uint64(4),
		tag(1, protopack.BytesType), protopack.String("hi"),
		tag(3, protopack.StartGroupType), tag(1, protopack.VarintType), protopack.Varint(1), tag(3, protopack.EndGroupType),
	}.Marshal(), cells{
		"id":                 int64(7),
		layout.RescuedColumn: `{"1":[{"bytes":"aGk="}],"2":[{"fixed32":3}],"3":[{"group":"CAE="}],"9":[{"varint":18446744073709551615},{"fixed64":4}]}`,
	})
	if !s.tape.Unknown {
		t.Error("the tape does not ask for a newer schema")
	}
	s.wantRow(t, nil, cells{})
	if s.tape.Unknown {
		t.Error("the next record asks for a newer schema")
	}
}

func TestUnknownFieldsAreRescuedAtAnyDepthUnlessReplaced(t *testing.T) {
	const fields = "repeated In items = 1; map<string, In> m = 2; M next = 3; oneof o { In first = 4; bool second = 5; }"
	older := withFields(t, "message In {} "+fields)
	newer := withFields(t, "message In { int32 n = 9; } "+fields)
	older.wantRow(t, newer.encode(t, `items {} items {n: 1} m {key: "k" value {n: 2}} next {next {first {n: 3}}}`), cells{
		"items": []any{true, true}, "m": []any{cells{"key": "k", "value": true}}, "next": `{"next":{"first":{}}}`,
		layout.RescuedColumn: `{"items[1].9":[{"varint":1}],"m[0].value.9":[{"varint":2}],"next.next.first.9":[{"varint":3}]}`,
	})

	replaced := append(newer.encode(t, `first {n: 1} m {key: "k" value {n: 2}}`), newer.encode(t, `second: true m {key: "k" value {}}`)...)
	older.wantRow(t, replaced, cells{"second": true, "m": []any{cells{"key": "k", "value": true}}})
	if older.tape.Unknown {
		t.Error("a replaced value asks for a newer schema")
	}
}

func TestTheZoneOfADateTimeIsRescued(t *testing.T) {
	s := withFields(t, "google.type.DateTime at = 1;")
	s.wantRow(t, s.encode(t, `at {year: 2024 month: 1 day: 2 utc_offset {seconds: 3600}}`),
		cells{"at": "2024-01-02T00:00:00.000000", layout.RescuedColumn: `{"at.utc_offset":{"nanos":0,"seconds":3600}}`})
	if s.tape.Unknown {
		t.Error("a zone asks for a newer schema")
	}
}

func TestLongPathsCannotMultiplyRescuedDataWithoutBound(t *testing.T) {
	s := withFields(t, "M "+strings.Repeat("n", 100)+" = 1;")
	var unknown protopack.Message
	for number := range protopack.Number(5000) {
		unknown = append(unknown, tag(2+number, protopack.VarintType), protopack.Varint(0))
	}
	s.wantRefusal(t, nest(unknown.Marshal(), tape.MaxDepth), fault.OverLimit, "the row would be larger")
	if size := len(s.tape.Unmapped); size > tape.MaxRecordBytes/3 {
		t.Errorf("a record of 20 kB made %d MB", size>>20)
	}
}
