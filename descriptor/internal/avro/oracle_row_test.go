package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	pr "google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/record/layout"
)

func (c *conventional) row(record []byte) ([]byte, error) {
	root, err := c.decode(record)
	if err != nil {
		return nil, err
	}
	row := c.table.NewRow()
	if err := copyFields(row, c.table.Layout.Columns, root); err != nil {
		return nil, err
	}
	return proto.Marshal(row)
}

func copyFields(row pr.Message, columns []*layout.Column, from object) error {
	fields := row.Descriptor().Fields()
	for i := range from.size {
		to := fields.Get(i)
		_, value := from.field(i)
		if elements, isList := value.(list); isList {
			if err := copyList(row.Mutable(to).List(), columns[i], elements); err != nil {
				return err
			}
		} else if value != nil {
			cell, err := toCell(value, columns[i], func() pr.Value { return row.NewField(to) })
			if isLeftOut(err, columns[i]) {
				continue
			}
			if err != nil {
				return err
			}
			row.Set(to, cell)
		}
	}
	return nil
}

func copyList(to pr.List, column *layout.Column, from list) error {
	for _, element := range from.elements {
		if element == nil && column.Type != layout.JSON {
			continue
		}
		cell, err := toCell(element, column, to.NewElement)
		if isLeftOut(err, column) {
			continue
		}
		if err != nil {
			return err
		}
		to.Append(cell)
	}
	return nil
}

func isLeftOut(err error, column *layout.Column) bool {
	return errors.Is(err, errOutOfRange) && column.Type != layout.JSON && column.Type != layout.Record
}

func toCell(value any, column *layout.Column, newRecord func() pr.Value) (pr.Value, error) {
	if column.Type == layout.JSON {
		text, err := json.Marshal(toJSON(value))
		return pr.ValueOfString(string(text)), err
	}
	packClock := func(t time.Time) int64 {
		return int64(t.Hour()<<12+t.Minute()<<6+t.Second())<<20 + int64(t.Nanosecond()/1000)
	}
	switch v := value.(type) {
	case error:
		return pr.Value{}, v
	case object:
		if v.size == 0 {
			return pr.ValueOfBool(true), nil
		}
		nested := newRecord()
		return nested, copyFields(nested.Message(), column.Fields, v)
	case float32:
		return pr.ValueOfFloat64(float64(v)), nil
	case *big.Rat:
		scale := layout.BigNumericScale
		if column.Type == layout.Numeric {
			scale = layout.NumericScale
			if whole := new(big.Int).Quo(v.Num(), v.Denom()); len(whole.Abs(whole).String()) > layout.NumericWholeDigits {
				return pr.Value{}, errOutOfRange
			}
		}
		if encoded, ok := rowtest.EncodeDecimal(v, scale); ok {
			return pr.ValueOfBytes(encoded), nil
		}
		return pr.Value{}, errOutOfRange
	case instant:
		return pr.ValueOfInt64(v.UnixMicro()), nil
	case date:
		return pr.ValueOfInt32(int32(v.Unix() / 86400)), nil
	case clock:
		return pr.ValueOfInt64(packClock(v.Time)), nil
	case wallClock:
		return pr.ValueOfInt64(int64(v.Year()<<9+int(v.Month())<<5+v.Day())<<37 + packClock(v.Time)), nil
	}
	return pr.ValueOf(value), nil
}

// unwritable makes json.Marshal fail.
type unwritable struct{ err error }

func (u unwritable) MarshalJSON() ([]byte, error) { return nil, u.err }

func toJSON(value any) any {
	switch v := value.(type) {
	case error:
		return unwritable{v}
	case object:
		members := map[string]any{}
		for i := range v.size {
			name, field := v.field(i)
			if elements, isList := field.(list); field != nil && (!isList || len(elements.elements) > 0) {
				members[name] = toJSON(field)
			}
		}
		return members
	case list:
		return listToJSON(v)
	case float32:
		shortest, _ := strconv.ParseFloat(fmt.Sprint(v), 64)
		return toJSON(shortest)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(strconv.FormatFloat(v, 'g', -1, 64))
		}
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return v.FloatString(digits)
	case instant:
		return v.Format(time.RFC3339Nano)
	case wallClock:
		return v.Format("2006-01-02T15:04:05.999999")
	case date:
		return v.Format(time.DateOnly)
	case clock:
		return v.Format("15:04:05.999999")
	}
	return value
}

func listToJSON(from list) any {
	elements := []any{}
	members := map[string]any{}
	for _, element := range from.elements {
		if !from.isMap {
			elements = append(elements, toJSON(element))
			continue
		}
		_, key := element.(object).field(0)
		_, value := element.(object).field(1)
		name, isText := key.(string)
		if !isText {
			return unwritable{errNoSuchValue}
		}
		members[name] = toJSON(value)
	}
	if from.isMap {
		return members
	}
	return elements
}
