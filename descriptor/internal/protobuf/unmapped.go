package protobuf

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/descriptor/internal/entries"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/protofield"
	"github.com/weir/weir/internal/record/tape"
)

// maxUnmappedBytes is more than a row holds, so past it the row is refused whatever follows.
const maxUnmappedBytes = tape.MaxRecordBytes / 4

// collectUnmapped writes what has no field into the tape's Unmapped. An unknown
// field is keyed by path and number, and keeps every occurrence with its wire type:
//
//	"items[0].9": [{"varint": 5}, {"bytes": "aGk="}]
func (m *message) collectUnmapped(t *tape.Tape, record tape.Cell) {
	base := len(t.Path)
	for _, f := range m.fields {
		if f.message == nil {
			continue
		}
		at := t.Index(record, f.cell)
		if t.Cells[at].Kind == model.Null {
			continue
		}
		t.Path = append(t.Path[:base], f.name...)
		if !f.repeated {
			f.collectUnmapped(t, m, t.Cells[at])
			continue
		}
		if f.message.record.MapEntry {
			entries.KeepLast(t, at)
		}
		for index, element := int64(0), t.Cells[at].First(); element != 0; index, element = index+1, t.Cells[element].Next() {
			t.Path = append(strconv.AppendInt(append(t.Path[:base+len(f.name)], '['), index, 10), ']')
			f.collectUnmapped(t, m, t.Cells[element])
		}
	}
	t.Path = t.Path[:base]
	appendUnknown(t, t.Field(record, len(m.fields)))
}

func (f *field) collectUnmapped(t *tape.Tape, parent *message, cell tape.Cell) {
	if len(t.Unmapped) > maxUnmappedBytes {
		return
	}
	if parent.wellKnown != nil && parent.record.Name == dateTimeName {
		t.BeginUnmapped(t.Path)
		t.Unmapped = t.AppendJSON(t.Unmapped, cell, f.message.record, tape.MaxRecordBytes)
	}
	t.Path = append(t.Path, '.')
	f.message.collectUnmapped(t, cell)
}

func appendUnknown(t *tape.Tape, list tape.Cell) {
	fields := t.Indexes[:0]
	for at := list.First(); at != 0; at = t.Cells[at].Next() {
		fields = append(fields, uint32(at))
	}
	t.Indexes = fields
	numberOf := func(at uint32) protowire.Number {
		number, _, _ := protowire.ConsumeTag(t.Bytes(t.Cells[at]))
		return number
	}
	slices.SortFunc(fields, func(a, b uint32) int { return cmp.Or(cmp.Compare(numberOf(a), numberOf(b)), cmp.Compare(a, b)) })

	base := len(t.Path)
	for i, at := range fields {
		if i > 0 && numberOf(fields[i-1]) == numberOf(at) {
			t.Unmapped[len(t.Unmapped)-1] = ','
		} else if len(t.Unmapped) > maxUnmappedBytes {
			break
		} else {
			t.Path = strconv.AppendInt(t.Path[:base], int64(numberOf(at)), 10)
			t.BeginUnmapped(t.Path)
			t.Unmapped = append(t.Unmapped, '[')
		}
		t.Unmapped = append(appendOccurrence(t.Unmapped, t.Bytes(t.Cells[at])), ']')
		t.Unknown = true
	}
	t.Path = t.Path[:base]
}

func appendOccurrence(dst, wire []byte) []byte {
	f, _ := protofield.Next(wire)
	dst = append(tape.AppendQuoted(append(dst, '{'), wireTypeNames[f.Type]), ':')
	if f.Type == protowire.BytesType || f.Type == protowire.StartGroupType {
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), f.Body), '"', '}')
	}
	word, _ := readNumber(f.Value, 0, f.Type)
	return append(strconv.AppendUint(dst, word, 10), '}')
}

var wireTypeNames = [...]string{
	protowire.VarintType: "varint", protowire.Fixed32Type: "fixed32", protowire.Fixed64Type: "fixed64",
	protowire.BytesType: "bytes", protowire.StartGroupType: "group",
}
