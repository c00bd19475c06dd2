package descriptor

import (
	"slices"
	"strconv"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Keyed builds upserts and deletes from a record's value and its key, for a table with a primary key. It is immutable.
type Keyed struct {
	// Schema describes a change: the value's fields and the primary key's, or only the primary key's for a delete.
	Schema     *Schema
	PrimaryKey []string
	Deletes    bool
	// cells says where each field's value comes from. It is nil if the record's value can be used as it is.
	cells []keyedCell
}

type keyedCell struct {
	inKey bool
	cell  int
}

// HasFields reports whether names is not empty, and each name is a top-level field of the schema.
func (s *Schema) HasFields(names []string) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return s.cellOf(name) < 0 })
}

// HasValues is HasFields for the last record, which must also have a value in each of those fields.
func (d *Decoder) HasValues(s *Schema, names []string) bool {
	return s.HasFields(names) && !slices.ContainsFunc(names, func(name string) bool { return d.tape.Cells[s.cellOf(name)].Kind == model.Null })
}

// SpellValues returns text that is the same for records with the same values in some fields, or "" unless HasValues.
func (d *Decoder) SpellValues(s *Schema, names []string) string {
	if !d.HasValues(s, names) {
		return ""
	}
	var text []byte
	for _, name := range names {
		cell := s.cellOf(name)
		text = append(d.tape.AppendJSON(text, d.tape.Cells[cell], s.Type().Fields[cell].Type, tape.MaxRecordBytes), ',')
	}
	return string(text)
}

func (s *Schema) cellOf(name string) int {
	if s == nil {
		return -1
	}
	return slices.IndexFunc(s.Type().Fields, func(f *model.Field) bool { return f.Name == name })
}

// NewKeyed compiles a Keyed for records with these schemas, of which either may be nil. If primaryKey is empty,
// the fields of the record's key are used. If the schemas lack the primary key, the error marks a bad record.
func NewKeyed(value, key *Schema, primaryKey []string, deletes bool) (*Keyed, error) {
	isScalar := key != nil && len(key.Type().Fields) == 1 && key.cellOf(scalarField) == 0
	if len(primaryKey) == 0 && key != nil && !isScalar {
		for _, f := range key.Type().Fields {
			primaryKey = append(primaryKey, f.Name)
		}
	}
	if len(primaryKey) == 0 {
		return nil, noKey("the record has no key with named fields", "name the table's key under primary_key")
	}
	k := &Keyed{Schema: value, PrimaryKey: primaryKey, Deletes: deletes}
	if !deletes && value.HasFields(primaryKey) {
		return k, nil
	}

	var fields []*model.Field
	like := key
	if !deletes {
		like = value
		fields = slices.Clone(value.Type().Fields)
		for cell := range fields {
			k.cells = append(k.cells, keyedCell{cell: cell})
		}
	}
	for _, name := range primaryKey {
		inValue := value.cellOf(name)
		inKey := key.cellOf(name)
		if isScalar && len(primaryKey) == 1 {
			inKey = 0
		}
		var field model.Field
		switch {
		case inValue >= 0 && !deletes:
			continue
		case inKey >= 0: // before a delete, the value may have made-up fields
			field = *key.Type().Fields[inKey]
			k.cells = append(k.cells, keyedCell{true, inKey})
		case inValue >= 0:
			field = *value.Type().Fields[inValue]
			k.cells = append(k.cells, keyedCell{cell: inValue})
			like = value
		default:
			return nil, noKey("neither the record nor its key has the field "+name, "check primary_key and key_format")
		}
		field.Name = name
		fields = append(fields, &field)
	}
	k.Schema = like.withFields(like.Type(), fields)
	return k, nil
}

func noKey(cause, remedy string) error {
	return &fault.Error{Class: fault.BadRecord, ID: fault.NoKey, Cause: textError(cause), Remedy: remedy}
}

// AppendChange is AppendRow for a plan of k.Schema. Of two changes to a row, the one with the higher
// sequence wins, compared from the left. If k was made with a key schema, call DecodeKey first.
func (d *Decoder) AppendChange(dst []byte, plan *Plan, k *Keyed, sequence ...uint64) (_ []byte, unmapped bool, err error) {
	t := &d.tape
	metadata := d.metadataFor(plan)
	root := 0
	if k.cells != nil {
		root = len(t.Cells)
	}
	for _, from := range k.cells {
		if !from.inKey {
			t.Cells = append(t.Cells, t.Cells[from.cell])
			continue
		}
		cell := d.keyCell(from.cell)
		t.Cells = append(t.Cells, cell)
		if cell.Kind == model.Null {
			return dst, false, noKey("a field of the record's key is null, or is no single value", "check primary_key and key_format")
		}
	}
	rest := t.Unmapped
	if k.Deletes {
		t.Unmapped = nil
		defer func() { t.Unmapped = rest }()
	}
	row, unmapped, err := d.writer.Append(dst, plan.plan, t, root, metadata)
	if err != nil {
		return dst, false, err
	}
	var space [4 * (16 + 1)]byte
	text := space[:0]
	for _, section := range sequence {
		text = append(strconv.AppendUint(text, section, 16), '/')
	}
	return plan.plan.AppendChange(row, k.Deletes, text[:len(text)-1]), unmapped, nil
}

// keyCell copies a scalar from the key's tape to the record's.
func (d *Decoder) keyCell(at int) tape.Cell {
	switch cell := d.keys.tape.Cells[at]; {
	case cell.Kind >= model.JSON:
		return tape.Cell{}
	case cell.Kind >= model.String:
		return d.tape.Keep(cell.Kind, append(d.tape.Scratch(), d.keys.tape.Bytes(cell)...))
	default:
		return cell
	}
}
