package avro

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/weir/weir/descriptor/internal/connect"
	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const (
	uuidSize     = 16
	durationSize = 12
)

var times = map[string]struct {
	on      op
	logical *connect.Logical
}{
	"date":                   {readInt, connect.Count(model.Date, connect.Day)},
	"time-millis":            {readInt, connect.Count(model.Time, time.Millisecond)},
	"time-micros":            {readLong, connect.Count(model.Time, time.Microsecond)},
	"timestamp-millis":       {readLong, connect.Count(model.Timestamp, time.Millisecond)},
	"timestamp-micros":       {readLong, connect.Count(model.Timestamp, time.Microsecond)},
	"timestamp-nanos":        {readLong, connect.Count(model.Timestamp, time.Nanosecond)},
	"local-timestamp-millis": {readLong, connect.Count(model.DateTime, time.Millisecond)},
	"local-timestamp-micros": {readLong, connect.Count(model.DateTime, time.Microsecond)},
	"local-timestamp-nanos":  {readLong, connect.Count(model.DateTime, time.Nanosecond)},
}

// properties are a type's or a field's attributes beyond Avro's structural ones.
type properties map[string]any

func (p properties) text(key string) string {
	text, _ := p[key].(string)
	return text
}

// texts reads a list of strings, or one that stands alone.
func (p properties) texts(key string) (texts []string) {
	values, isList := p[key].([]any)
	if !isList {
		values = []any{p[key]}
	}
	for _, value := range values {
		if text, ok := value.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// withMeaning applies the first of these that is valid: the type's logical type,
// its Connect name, and a logical type that was written on the field by mistake.
func withMeaning(s step, node *avro.SchemaNode, field properties) step {
	own := properties(node.Props)
	if logical, ok := s.asLogical(own); ok {
		return logical
	}
	if logical := connect.Lookup(own.text("connect.name"), own.connectParameters(), s.typ); logical != nil {
		s.meaning = connectMeaning(own)
		return s.converted(logical)
	}
	if logical, ok := s.asLogical(field); ok && own[logicalTypeKey] == nil {
		return logical
	}
	// These need no conversion, and still mean something to a reader.
	if name := own.text("connect.name"); strings.HasPrefix(name, "io.debezium.time.") {
		s.meaning = name
	} else if s.op == readString && own.text(logicalTypeKey) == "uuid" {
		s.meaning = "uuid"
	}
	return s
}

func connectMeaning(p properties) string {
	name := p.text("connect.name")
	parameters := p.connectParameters()
	if name == "org.apache.kafka.connect.data.Decimal" {
		return fmt.Sprintf("decimal(%s,%s)", cmp.Or(parameters["connect.decimal.precision"], "any"), parameters["scale"])
	}
	return cmp.Or(connect.AvroName(name), name)
}

func (p properties) connectParameters() map[string]string {
	given, _ := p["connect.parameters"].(map[string]any)
	parameters := make(map[string]string, len(given))
	for key, value := range given {
		parameters[key] = fmt.Sprint(value)
	}
	return parameters
}

func (s step) asLogical(p properties) (step, bool) {
	name := p.text(logicalTypeKey)
	s.meaning = name
	if known, ok := times[name]; ok && known.on == s.op {
		return s.converted(known.logical), true
	}
	switch {
	case name == "decimal" && (s.op == readBytes || s.op == readFixed):
		if precision, scale, ok := s.decimalDigits(p); ok {
			logical := connect.Decimal(precision, scale)
			s.meaning = fmt.Sprintf("decimal(%d,%d)", precision, scale)
			return s.converted(logical), true
		}
	case name == "big-decimal" && s.op == readBytes:
		return s.converted(&connect.Logical{Type: model.Scalar(model.Decimal), Convert: toBigDecimal}), true
	case name == "uuid" && s.op == readFixed && s.size == uuidSize:
		return s.converted(&connect.Logical{Type: model.Scalar(model.String), Convert: toUUID}), true
	case name == "duration" && s.op == readFixed && s.size == durationSize:
		part := step{op: readUint32, typ: model.Scalar(model.Int), least: cost{bytes: 4}}
		typ := &model.Type{Kind: model.Record, Doc: s.typ.Doc}
		s = recordOf(typ, part.named("months"), part.named("days"), part.named("milliseconds")).step()
		s.meaning = name
		return s, true
	}
	return s, false
}

func (s step) converted(logical *connect.Logical) step {
	documented := *logical.Type
	documented.Doc = s.typ.Doc
	documented.Tags = nil
	for _, f := range s.typ.Fields {
		documented.Tags = tagging.Join(documented.Tags, f.Tags, f.Type.Tags)
	}
	s.typ = &documented
	s.convert = logical.Convert
	s.count = logical.Scaling
	return s
}

func (s step) decimalDigits(p properties) (precision, scale int, valid bool) {
	digits, _ := p["precision"].(int64)
	decimals, isWhole := p["scale"].(int64)
	most := float64(math.MaxInt32)
	if s.op == readFixed {
		most = min(most, (8*float64(s.size)-1)*math.Log10(2))
	}
	valid = digits > 0 && float64(digits) <= most && (isWhole || p["scale"] == nil) && decimals >= 0 && decimals <= digits
	return int(digits), int(decimals), valid
}

func toBigDecimal(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
	if unscaled, scale, ok := splitBigDecimal(t.Bytes(cell)); ok {
		return connect.Unscaled(t, unscaled, scale)
	}
	// Other bytes are kept inside an object, because bare base64 could pass for digits.
	text := t.AppendText(append(t.Scratch(), `{"bytes":"`...), cell)
	return t.Keep(model.String, append(text, `"}`...)), nil
}

func splitBigDecimal(src []byte) (unscaled []byte, scale int64, ok bool) {
	length, start, err := readVarint(src, 0)
	if err != nil || uint64(length) > uint64(len(src)-start) {
		return nil, 0, false
	}
	scale, end, err := readVarint32(src, start+int(length))
	return src[start : start+int(length)], scale, err == nil && end == len(src)
}

func toUUID(t *tape.Tape, cell tape.Cell) (tape.Cell, error) { return connect.UUID(t, cell), nil }
