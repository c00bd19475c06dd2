package descriptor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/tape"
)

// each joins a format, for each number from 1 to n.
func each(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(parts, separator)
}

func decodeWithText(t *testing.T, format Format, schema string, value []byte) (*Schema, *tape.Tape, error) {
	source, err := Open(t.Context(), Config{Format: format, Location: &Location{Text: schema, Message: "R"}})
	must(t, err)
	var d Decoder
	d.Begin(source, Origin{})
	decoded, err := d.Decode(t.Context(), &Record{Value: value})
	return decoded, d.Values(), err
}

func protoListOf(label string, fields int) string {
	return protoOf("repeated Item items = 1;", "message Item {"+each(fields, label+" int64 f%[1]d = %[1]d;", " ")+"}")
}

func TestATapesSizeFollowsTheFieldsThatAreSet(t *testing.T) {
	const fields, elements = 700, 10_000
	avroItem := recordOfFields("Item", each(fields, `{"name":"f%d","type":["null","long"]}`, ","))
	avroValue := binary.AppendVarint(nil, elements)
	avroValue = append(avroValue, bytes.Repeat(append([]byte{0, 2, 10}, make([]byte, fields-2)...), elements)...)
	protoValue := bytes.Repeat([]byte{1<<3 | 2, 2, 2 << 3, 5}, elements)
	jsonValue := `{"items":[` + strings.Repeat(`{"f2":5},`, elements-1) + `{"f2":5}]}`
	for name, c := range map[string]struct {
		format Format
		schema string
		value  []byte
	}{
		"Protobuf":                  {Protobuf, protoListOf("optional", fields), protoValue},
		"Protobuf without presence": {Protobuf, protoListOf("", fields), protoValue},
		"Avro":                      {Avro, avroOf(avroField("items", `{"type":"array","items":`+avroItem+`}`)), append(avroValue, 0)},
		"JSON": {JSON, `{"type":"object","properties":{"items":{"type":"array","items":{"type":"object","properties":{` +
			each(fields, `"f%d":{"type":"integer"}`, ",") + `}}}}}`, []byte(jsonValue)},
	} {
		schema, values, err := decodeWithText(t, c.format, c.schema, c.value)
		must(t, err)
		if len(values.Cells) > 10*elements {
			t.Errorf("%s: %d elements take %d cells", name, elements, len(values.Cells))
		}
		text := values.AppendJSON(nil, tape.Root, schema.Type(), tape.MaxRecordBytes)
		if count := bytes.Count(text, []byte(`"f2":5`)); count != elements {
			t.Errorf("%s: %d elements have their value", name, count)
		}
	}
}

func TestARecordThatDeclaresTooManyFieldsIsRefused(t *testing.T) {
	const fields = 2000
	value := bytes.Repeat([]byte{1<<3 | 2, 0}, tape.MaxFields/fields+100)
	if _, _, err := decodeWithText(t, Protobuf, protoListOf("optional", fields), value); !errors.Is(err, tape.ErrTooManyValues) {
		t.Errorf("got %v", err)
	}
}
