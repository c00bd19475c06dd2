// Package row compiles a binding into a plan that writes a decoded record as a
// Storage Write API row. It serves every format, so each conversion exists once.
package row

import (
	"encoding/binary"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/shape"
	"github.com/weir/weir/internal/record/timetext"
)

// Plan writes the records of one writer schema as rows of one layout. It is immutable.
type Plan struct {
	record, metadata []step
	// namespace is the tag of the RECORD that holds the metadata, or 0.
	namespace uint32
	// rescued is the tag of the column for unmapped data, or 0.
	rescued uint32
	// changeType and sequence are the tags of the fields that make a row a change.
	changeType, sequence uint32
	policy               layout.Policy
	// defaults lists the columns that a row's preface can name.
	defaults []defaulted
	// timeScale is the power of ten that takes a numeric time to microseconds.
	timeScale int
	// view is what the plan may read of a record. With one, data that has no field is never rescued.
	view *hide.View
	// shape gathers the row's top level from what the view leaves.
	shape *shape.Row
	// rescuesUnknown is false where data that has no field may be hidden, or belong under a policy tag.
	rescuesUnknown bool
	// textIsJSON marks strings that came from JSON, which hold bytes in base64.
	textIsJSON bool
}

// move is how a step copies a cell of its expected kind.
type move uint8

const (
	convert move = iota // anything that is not a plain copy
	copyByte
	copyVarint
	copyFixed64
	copyBytes
)

// noKind is that of no cell.
const noKind = ^model.Kind(0)

// step writes one field. What the hot loop reads comes first.
type step struct {
	cell uint32
	tag  uint32
	// kind is the one that needs no conversion. A cell of any other goes the slow way.
	kind     model.Kind
	move     move
	required bool
	// direct is Record or String where such a value, or element, goes into the column as it is.
	direct model.Kind
	// plainKind is kind if copyPlain may take the step. Then shortTag is the tag as it is written, in tagBytes bytes.
	plainKind model.Kind
	tagBytes  uint8
	shortTag  uint16
	// guarded data is under a policy tag, which the rescue column is not.
	guarded bool
	// isShared says that other spellings of the key go to the same column.
	isShared bool

	field  *model.Field
	column *layout.Column // nil when the field is unmapped
	steps  []step         // of a RECORD's fields
	parent *step
	// time is set if the field spells its times in a way of its own.
	time *timetext.Spelling
	// detours is nil if a value can only go to column.
	detours *detours
}

// Compile makes the plan for a placement, whose binding is of the view's type, or else of its shape's.
func Compile(place layout.Placement, view *hide.View, textIsJSON bool) *Plan {
	binding := place.Binding
	rows := place.Layout
	plan := &Plan{view: view, shape: place.Shape, policy: binding.Policy, timeScale: timetext.Scales[binding.Policy.TimeUnit], textIsJSON: textIsJSON}
	plan.rescuesUnknown = plan.seesAll() && !binding.IsRescueOpen()
	plan.record = compile(binding.Record, rows.Columns, nil)
	plan.defaults = compileDefaults(binding, rows)

	positions := layout.Positions(rows.Columns)
	metadataColumns := rows.Columns
	if binding.Namespace != nil && len(binding.Metadata) > 0 {
		position := positions[strings.ToLower(binding.Namespace.Name)]
		plan.namespace = tagOf(position, layout.Record)
		metadataColumns = rows.Columns[position].Fields
	}
	plan.metadata = compile(binding.Metadata, metadataColumns, nil)
	if binding.Rescued != nil {
		plan.rescued = tagOf(positions[layout.RescuedColumn], layout.JSON)
	}
	if len(binding.Key) > 0 {
		plan.changeType = tagOf(positions[strings.ToLower(layout.ChangeType)], layout.String)
		plan.sequence = tagOf(positions[strings.ToLower(layout.ChangeSequence)], layout.String)
	}
	return plan
}

var plainCopies = map[layout.Type]struct {
	kind model.Kind
	move move
}{
	layout.Bool:      {model.Bool, copyByte},
	layout.Int64:     {model.Int, copyVarint},
	layout.Timestamp: {model.Timestamp, copyVarint},
	layout.Date:      {model.Date, copyVarint},
	layout.Float64:   {model.Float, copyFixed64},
	layout.String:    {model.String, copyBytes},
	layout.Bytes:     {model.Bytes, copyBytes},
}

var directKinds = map[layout.Type]model.Kind{layout.Record: model.Record, layout.String: model.String}

func compile(slots []*layout.Slot, columns []*layout.Column, parent *step) []step {
	if len(slots) == 0 {
		return nil
	}
	positions := layout.Positions(columns)
	steps := make([]step, len(slots))
	for i, slot := range slots {
		s := &steps[i]
		*s = step{cell: uint32(slot.Cell), field: slot.Field, column: slot.Column, parent: parent, guarded: slot.Guarded, plainKind: noKind}
		if slot.Column == nil {
			continue
		}
		position := positions[strings.ToLower(slot.Column.Name)]
		s.tag = tagOf(position, slot.Column.Type)
		s.required = slot.Column.Required || slot.IsKey
		s.detours = compileDetours(slot, columns, parent)
		// The first spelling takes the column whenever it has a value, so it can go the fast way.
		s.isShared = len(slot.Spellings) > 0 && (slot.Spellings[0] != slot.Cell || s.required)
		s.time = slot.Time
		if !slot.Column.Repeated && !s.isShared && s.time == nil {
			plain := plainCopies[slot.Column.Type]
			s.kind = plain.kind
			s.move = plain.move
		}
		s.direct = directKinds[slot.Column.Type]
		if encoded := protowire.AppendVarint(nil, uint64(s.tag)); s.move != convert && len(encoded) <= 2 {
			s.plainKind = s.kind
			s.tagBytes = uint8(len(encoded))
			s.shortTag = binary.LittleEndian.Uint16(append(encoded, 0))
		}
		s.steps = compile(slot.Slots, columns[position].Fields, s)
	}
	return steps
}

func tagOf(position int, typ layout.Type) uint32 {
	wireType := protowire.BytesType
	switch typ {
	case layout.Bool, layout.Int64, layout.Timestamp, layout.DateTime, layout.Date, layout.Time:
		wireType = protowire.VarintType
	case layout.Float64:
		wireType = protowire.Fixed64Type
	}
	return uint32(protowire.EncodeTag(protowire.Number(position+1), wireType))
}
