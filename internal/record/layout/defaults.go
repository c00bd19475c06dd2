package layout

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/types/descriptorpb"
)

// BigQuery gives a column its default if the request's descriptor lacks it, and NULL if only the row
// does. So a row begins with a preface, which lists the columns with a default that the row states:
// those for which it has a value or a null. Rows with the same preface travel together, without it,
// under a descriptor that leaves out the other columns with a default.

// prefaceMark starts and ends a preface. No row starts with it, since no field has the number 0.
const prefaceMark = 0

// AppendPreface starts a row with a preface that lists no column yet.
func AppendPreface(dst []byte) []byte { return append(dst, prefaceMark, prefaceMark) }

// AppendStated adds the column at a position to the preface at the end of dst. Add positions in ascending order.
func AppendStated(dst []byte, position int) []byte {
	return append(binary.AppendUvarint(dst[:len(dst)-1], uint64(position+1)), prefaceMark)
}

// Stated splits a row into its preface and the bytes that BigQuery takes. A row without a preface states every column.
func Stated(row []byte) (preface, body []byte) {
	if len(row) == 0 || row[0] != prefaceMark {
		return nil, row
	}
	end := slices.Index(row[1:], prefaceMark) + 2
	return row[:end], row[end:]
}

// TakesDefaults reports whether the rows that have a preface leave any of the layout's columns to its default.
func (l *Layout) TakesDefaults(preface []byte) bool {
	for position := range l.Columns {
		if l.takesDefault(preface, position) {
			return true
		}
	}
	return false
}

// DescriptorFor describes the rows that have a preface.
func (l *Layout) DescriptorFor(preface []byte) *descriptorpb.DescriptorProto {
	descriptor := l.Descriptor()
	descriptor.Field = slices.DeleteFunc(descriptor.Field, func(field *descriptorpb.FieldDescriptorProto) bool {
		return l.takesDefault(preface, int(field.GetNumber())-1)
	})
	return descriptor
}

// takesDefault reports whether the rows that have a preface leave the column at a position to its default.
func (l *Layout) takesDefault(preface []byte, position int) bool {
	if len(preface) == 0 || !l.Columns[position].HasDefault {
		return false
	}
	for len(preface) > 0 {
		number, size := binary.Uvarint(preface)
		if int(number) == position+1 {
			return false
		}
		preface = preface[size:]
	}
	return true
}
