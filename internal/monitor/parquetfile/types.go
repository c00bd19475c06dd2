package parquetfile

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// julianEpoch is 1970-01-01 as an INT96 counts days.
const julianEpoch = 2_440_588

type cellFunc = func(*tape.Tape, parquet.Value) tape.Cell

func logicalOf(typ parquet.Type) any {
	if logical := typ.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// typeOf returns a leaf's type, and the function that puts one of its values on a tape.
func typeOf(typ parquet.Type) (*model.Type, cellFunc) {
	switch logical := logicalOf(typ).(type) {
	case *format.StringType, *format.EnumType:
		return model.Scalar(model.String), textCell
	case *format.JsonType:
		return model.Scalar(model.JSON), jsonCell
	case *format.UUIDType:
		return model.Scalar(model.String), uuidCell
	case *format.DecimalType:
		return &model.Type{Kind: model.Decimal, Precision: int(logical.Precision), Scale: int(logical.Scale)}, decimalCell(int(logical.Scale))
	case *format.DateType:
		return number(model.Date, signed)
	case *format.TimeType:
		return number(model.Time, micros(logical.Unit))
	case *format.TimestampType:
		if !logical.IsAdjustedToUTC {
			return number(model.DateTime, micros(logical.Unit))
		}
		return number(model.Timestamp, micros(logical.Unit))
	case *format.IntType:
		if !logical.IsSigned && logical.BitWidth == 64 {
			return number(model.Uint, signed)
		} else if !logical.IsSigned {
			return number(model.Int, func(v parquet.Value) int64 { return int64(v.Uint32()) })
		}
	}
	return physicalTypeOf(typ.Kind())
}

func physicalTypeOf(kind parquet.Kind) (*model.Type, cellFunc) {
	switch kind {
	case parquet.Boolean:
		return number(model.Bool, func(v parquet.Value) int64 { return int64(v.Byte()) })
	case parquet.Int32, parquet.Int64:
		return number(model.Int, signed)
	case parquet.Int96: // Spark's and Hive's timestamp: the nanoseconds of a day, and the day
		return number(model.Timestamp, func(v parquet.Value) int64 {
			parts := v.Int96()
			return (int64(parts[2])-julianEpoch)*model.MicrosPerDay + (int64(parts[1])<<32|int64(parts[0]))/1000
		})
	case parquet.Float:
		typ, cellOf := number(model.Float, func(v parquet.Value) int64 { return int64(math.Float64bits(float64(v.Float()))) })
		typ.Is32Bit = true
		return typ, cellOf
	case parquet.Double:
		return number(model.Float, func(v parquet.Value) int64 { return int64(math.Float64bits(v.Double())) })
	default:
		return model.Scalar(model.Bytes), func(t *tape.Tape, v parquet.Value) tape.Cell { return keep(t, model.Bytes, v) }
	}
}

// number is for the kinds whose value is a cell's word.
func number(kind model.Kind, word func(parquet.Value) int64) (*model.Type, cellFunc) {
	return model.Scalar(kind), func(_ *tape.Tape, v parquet.Value) tape.Cell { return tape.Signed(kind, word(v)) }
}

func signed(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func micros(unit format.TimeUnit) func(parquet.Value) int64 {
	length := unit.Value.Duration()
	return func(v parquet.Value) int64 {
		if length == time.Nanosecond {
			whole, _ := model.FloorDiv(signed(v), 1000)
			return whole
		}
		return signed(v) * length.Microseconds()
	}
}

func keep(t *tape.Tape, kind model.Kind, v parquet.Value) tape.Cell {
	return t.Keep(kind, append(t.Scratch(), v.ByteArray()...))
}

func textCell(t *tape.Tape, v parquet.Value) tape.Cell {
	if !utf8.Valid(v.ByteArray()) {
		return keep(t, model.Bytes, v)
	}
	return keep(t, model.String, v)
}

func jsonCell(t *tape.Tape, v parquet.Value) tape.Cell {
	if !json.Valid(v.ByteArray()) {
		return textCell(t, v)
	}
	return keep(t, model.JSON, v)
}

func uuidCell(t *tape.Tape, v parquet.Value) tape.Cell {
	return t.Keep(model.String, append(t.Scratch(), uuid.UUID(v.ByteArray()).String()...))
}

func decimalCell(scale int) cellFunc {
	return func(t *tape.Tape, v parquet.Value) tape.Cell {
		var unscaled []byte
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			unscaled = binary.BigEndian.AppendUint64(nil, uint64(signed(v)))
		} else {
			unscaled = v.ByteArray()
		}
		text, fits := decimal.AppendUnscaled(t.Scratch(), unscaled, scale)
		if !fits {
			return t.Keep(model.Bytes, append(t.Scratch(), unscaled...))
		}
		return t.Keep(model.Decimal, text)
	}
}
