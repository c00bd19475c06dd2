package row

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

// avroConverter turns a value that the Avro library decoded, and that is not null, into its stored form.
type avroConverter func(any) (any, error)

var plainAvroTypes = map[string]string{
	"boolean": schema.Bool, "int": schema.Int, "long": schema.Int, "float": schema.Float, "double": schema.Float,
	"string": schema.String, "enum": schema.String, "bytes": schema.Bytes, "fixed": schema.Bytes,
}

var logicalAvroTypes = map[string]string{
	"date": schema.Date, "time-millis": schema.Time, "time-micros": schema.Time,
	"timestamp-millis": schema.Timestamp, "timestamp-micros": schema.Timestamp,
	"local-timestamp-millis": schema.DateTime, "local-timestamp-micros": schema.DateTime,
}

// columnType is the type of column that an Avro type fills, or "" if the stand-in loads no such type.
func (l *Load) columnType(f *schema.Field, node *avro.SchemaNode) string {
	isText := f.Type == schema.JSON || f.Type == schema.Geography
	switch {
	case node.LogicalType == "decimal":
		return l.decimalType(node)
	case l.LogicalTypes && logicalAvroTypes[node.LogicalType] != "":
		return logicalAvroTypes[node.LogicalType]
	case node.Type == "string" && isText && (l.Declared != nil || node.Props["sqlType"] == f.Type):
		return f.Type
	}
	return plainAvroTypes[node.Type]
}

// decimalType picks the narrowest listed type that holds the precision and scale, or else the widest.
func (l *Load) decimalType(node *avro.SchemaNode) string {
	whole := node.Precision - node.Scale
	fits := map[string]bool{schema.Numeric: whole <= 29 && node.Scale <= 9, schema.BigNumeric: whole <= 38 && node.Scale <= 38}
	chosen := schema.Numeric
	for _, candidate := range []string{schema.Numeric, schema.BigNumeric, schema.String} {
		if slices.Contains(l.DecimalTypes, candidate) {
			chosen = candidate
			if fits[candidate] {
				break
			}
		}
	}
	return chosen
}

func (l *Load) scalarConverter(f *schema.Field, node *avro.SchemaNode) (avroConverter, error) {
	given := l.columnType(f, node)
	if given == "" || f.Picoseconds() {
		return nil, fmt.Errorf("the stand-in cannot load the Avro type %s into this %s column", node.Type, f.Type)
	}
	if given != f.Type {
		return nil, fmt.Errorf("it has changed type from %s to %s", f.Type, given)
	}
	var decimal *value.Decimal
	if f.Type == schema.Numeric || f.Type == schema.BigNumeric {
		decimal = value.NewDecimal(f)
	}
	return func(v any) (any, error) {
		switch v := v.(type) {
		case bool, int64:
			return v, nil
		case int32:
			return int64(v), nil
		case float32:
			return l.storedFloat(float64(v))
		case float64:
			return l.storedFloat(v)
		case []byte:
			return append([]byte{}, v...), checkLength(f, len(v))
		case string:
			return storedText(f, v)
		case *big.Rat:
			if decimal == nil {
				return storedText(f, v.FloatString(node.Scale))
			}
			return decimal.FromRat(v, l.RoundDecimals)
		case time.Duration:
			return storedTimeOfDay(f, node, v)
		case time.Time:
			return storedTime(f, node, v)
		}
		return nil, fmt.Errorf("the stand-in cannot load the logical type %s", node.LogicalType)
	}, nil
}

func (r *Request) storedFloat(n float64) (any, error) {
	if r.RejectNonFinite && value.NonFinite(n) != "" {
		return nil, errNonFinite
	}
	return n, nil
}

// storedText checks the text of a STRING, JSON or GEOGRAPHY column.
func storedText(f *schema.Field, text string) (any, error) {
	switch {
	case f.Type == schema.JSON:
		return orUndocumented(value.ParseJSON([]byte(text)))
	case f.Type == schema.Geography:
		return orUndocumented(value.ParseGeography(text))
	case !utf8.ValidString(text):
		return nil, errUTF8
	case f.MaxLength == 0:
		return text, nil
	}
	return text, checkLength(f, utf8.RuneCountInString(text))
}

func storedTimeOfDay(f *schema.Field, node *avro.SchemaNode, d time.Duration) (any, error) {
	switch {
	case f.Type == schema.Int && node.LogicalType == "time-millis":
		return d.Milliseconds(), nil
	case f.Type == schema.Int:
		return d.Microseconds(), nil
	case d < 0 || d >= 24*time.Hour:
		return nil, errors.New("invalid TIME")
	}
	return time.Time{}.Add(d).Format(value.TimeLayout), nil
}

func storedTime(f *schema.Field, node *avro.SchemaNode, t time.Time) (any, error) {
	if f.Type == schema.Int {
		// The library has applied the logical type, which this job ignores.
		switch node.LogicalType {
		case "date":
			return t.Unix() / 86_400, nil
		case "timestamp-millis", "local-timestamp-millis":
			return t.UnixMilli(), nil
		case "timestamp-micros", "local-timestamp-micros":
			return t.UnixMicro(), nil
		}
		return t.UnixNano(), nil
	}
	if f.Type == schema.Date {
		return value.Date(t.Unix() / 86_400)
	}
	text, err := value.TimestampOf(t.Unix(), int64(t.Nanosecond()))
	if err == nil && f.Type == schema.DateTime {
		text = text[:len(value.DateTimeLayout)]
	}
	return text, err
}
