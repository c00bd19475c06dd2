package layout

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/protofield"
	"github.com/weir/weir/internal/record/tape"
)

// AppendJSON shows a row that weir made for this layout as a JSON object, with every column but those that it leaves to their defaults
// and those that leftOut names.
func (l *Layout) AppendJSON(dst, row []byte, leftOut ...string) []byte {
	preface, body := Stated(row)
	columns := slices.Clone(l.Columns)
	for position := range columns {
		if l.takesDefault(preface, position) || slices.Contains(leftOut, columns[position].Name) {
			columns[position] = nil
		}
	}
	return appendRecord(dst, columns, body)
}

// appendRecord passes over the columns that are nil.
func appendRecord(dst []byte, columns []*Column, row []byte) []byte {
	values := make([][][]byte, len(columns))
	for f, ok := protofield.Next(row); ok; f, ok = protofield.Next(row) {
		values[f.Number-1] = append(values[f.Number-1], f.Value)
		row = row[len(f.All):]
	}
	dst = append(dst, '{')
	opened := len(dst)
	for i, column := range columns {
		if column == nil {
			continue
		}
		if len(dst) > opened {
			dst = append(dst, ',')
		}
		dst = append(tape.AppendQuoted(dst, column.Name), ':')
		switch {
		case column.Repeated:
			dst = append(dst, '[')
			for j, value := range values[i] {
				if j > 0 {
					dst = append(dst, ',')
				}
				dst = appendValue(dst, column, value)
			}
			dst = append(dst, ']')
		case len(values[i]) == 0:
			dst = append(dst, "null"...)
		default:
			dst = appendValue(dst, column, values[i][0])
		}
	}
	return append(dst, '}')
}

func appendValue(dst []byte, column *Column, wire []byte) []byte {
	word, _ := protowire.ConsumeVarint(wire)
	body, _ := protowire.ConsumeBytes(wire)
	cell := tape.Cell{Word: word}
	switch column.Type {
	case Record:
		return appendRecord(dst, column.Fields, body)
	case JSON:
		// A line break in valid JSON is only ever white space.
		return append(dst, strings.NewReplacer("\n", " ", "\r", " ").Replace(string(body))...)
	case Bytes:
		return strconv.AppendQuote(dst, base64.StdEncoding.EncodeToString(body))
	case Numeric:
		return strconv.AppendQuote(dst, decimalText(body, NumericScale))
	case BigNumeric:
		return strconv.AppendQuote(dst, decimalText(body, BigNumericScale))
	case Float64:
		cell.Kind = model.Float
		cell.Word, _ = protowire.ConsumeFixed64(wire)
	case Bool, Int64, Timestamp, Date:
		cell.Kind = column.Type.Kind()
	case Time:
		cell = tape.Signed(model.Time, UnpackTime(word))
	case DateTime:
		cell = tape.Signed(model.DateTime, UnpackDateTime(word))
	default:
		return tape.AppendQuoted(dst, body)
	}
	return new(tape.Tape).AppendJSON(dst, cell, nil, math.MaxInt)
}

// UnpackDateTime returns the microseconds since the epoch of a DATETIME as a row has it.
func UnpackDateTime(packed uint64) int64 {
	day := time.Date(int(packed>>46), time.Month(packed>>42&15), int(packed>>37&31), 0, 0, 0, 0, time.UTC)
	return day.UnixMicro() + UnpackTime(packed)
}

// UnpackTime returns the microseconds since midnight of a TIME as a row has it.
func UnpackTime(packed uint64) int64 {
	return int64((packed>>32&31*3600+packed>>26&63*60+packed>>20&63)*model.MicrosPerSecond + packed&(1<<20-1))
}

func decimalText(littleEndian []byte, scale int) string {
	bigEndian := slices.Clone(littleEndian)
	slices.Reverse(bigEndian)
	text, _ := decimal.AppendUnscaled(nil, bigEndian, scale) // no column holds a number that is too long
	return strings.TrimSuffix(strings.TrimRight(string(text), "0"), ".")
}
