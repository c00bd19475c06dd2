package layout

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
)

const (
	maxDescriptionLength = 1024
	maxConflictsListed   = 10
	// ownColumns keeps room under BigQuery's limit for metadata and rescued data.
	ownColumns = 16
)

var rescuedField = &model.Field{
	Name: RescuedColumn, Type: model.Scalar(model.JSON), Nullable: true,
	Doc: "Data of the record that has no other column, by path.",
}

// Bind matches a record type to a table's columns by name, and says what the
// table needs. With no existing columns it lays out a new table. The error is a
// hold that names each field that cannot be written.
func Bind(record *model.Type, existing []*Column, policy Policy) (*Binding, error) {
	b := &binder{policy: policy, mayGrow: policy.Evolve || len(existing) == 0, count: Count(existing), fed: map[*Column]bool{}}
	b.Policy = policy
	for _, name := range policy.Metadata.reserved() {
		if column := Find(existing, name); column != nil {
			b.own += 1 + Count(column.Fields)
		}
	}
	table := &Column{Fields: Clone(existing)}
	root := place{column: table, ancestry: model.Ancestry{record}}

	b.Record = b.bindRecord(record, root, policy.Metadata.reserved())
	b.bindKey()
	b.policy = Policy{} // the user's overrides and the column cap are for the record's fields alone
	if !policy.NoMetadata {
		b.bindMetadata(root, policy.Metadata)
	}
	rescues := policy.OnUnmapped != Drop && policy.OnUnmapped != DeadLetter
	if column := Find(table.Fields, RescuedColumn); rescues && (column != nil || len(existing) == 0 || policy.NeedsRescue) {
		b.Rescued = b.bindField(rescuedField, 0, RescuedColumn, column, root).Column
	}
	b.relaxUnfed(table, "")

	if b.count > model.MaxColumns {
		return nil, fault.Hold(fault.SchemaConflict,
			fmt.Errorf("the table would have more than BigQuery's %d columns", model.MaxColumns),
			"give large records the type JSON under columns.types")
	}
	if len(b.conflicts) > 0 {
		listed := b.conflicts[:min(len(b.conflicts), maxConflictsListed)]
		return nil, fault.Hold(fault.SchemaConflict, errors.New(strings.Join(listed, "; ")), b.remedy)
	}
	b.Columns = table.Fields
	return &b.Binding, nil
}

type binder struct {
	Binding
	policy    Policy
	mayGrow   bool
	count     int // of all columns
	own       int // of the metadata and rescue columns that the table already has
	fed       map[*Column]bool
	conflicts []string
	remedy    string
}

// place pairs a record with its RECORD column, or the root record with the table.
type place struct {
	column                *Column
	ancestry              model.Ancestry
	fieldPath, columnPath string
	// isNew marks a column that is being added, so its fields are not listed as separate changes.
	isNew bool
}

func (b *binder) bindRecord(record *model.Type, at place, reserved []string) []*Slot {
	wanted := make([]string, len(record.Fields))
	for i, field := range record.Fields {
		wanted[i] = field.Name
		if renamed, ok := b.policy.Rename[model.Path(at.fieldPath, field.Name)]; ok {
			wanted[i] = renamed
		}
	}
	existing := make(map[string]*Column, len(at.column.Fields))
	for _, column := range at.column.Fields {
		existing[strings.ToLower(column.Name)] = column
	}
	slots := make([]*Slot, len(record.Fields))
	for i, name := range assignNames(wanted, at.column.Fields, reserved) {
		field := record.Fields[i]
		// A record without fields has a BOOL column, which cannot become a RECORD when the record gains a field.
		if flag := existing[strings.ToLower(name)]; flag != nil && flag.Type == Bool && !b.policy.Schemaless && at.ancestry.ColumnKind(field.Type) == model.Record {
			name = withSuffix(name, field.Name+" fields")
		}
		slots[i] = b.bindField(field, i, name, existing[strings.ToLower(name)], at)
	}
	return slots
}

func (b *binder) bindField(field *model.Field, cell int, name string, column *Column, at place) *Slot {
	slot := &Slot{Field: field, Cell: cell}
	kind := at.ancestry.ColumnKind(field.Type)
	inner := place{
		ancestry:   at.ancestry.Enter(field.Type),
		fieldPath:  model.Path(at.fieldPath, field.Name),
		columnPath: model.Path(at.columnPath, name),
		isNew:      column == nil,
	}
	requested, isRequested := b.policy.Types[inner.fieldPath]
	slot.Guarded = len(b.policy.TagsOn(inner.fieldPath)) > 0

	if column == nil {
		if !isRequested {
			requested = naturalType(kind, field.Type)
		}
		if requested == "" { // Beast's layout has no column for some records
			return slot
		}
		column = b.add(field, name, requested, at)
		if column == nil {
			return slot
		}
	}
	if !b.accepts(field, kind, column, inner, isRequested && requested == column.Type) {
		return slot
	}
	b.fed[column] = true
	if column.Required && field.Nullable && b.mayGrow {
		b.relax(column, inner.columnPath)
	}
	slot.Column = column
	inner.column = column
	if column.Type == Record && field.Type.Kind == model.Record {
		slot.Slots = b.bindRecord(field.Type, inner, nil)
	} else if slot.Guarded {
		b.tag(column, inner)
	}
	return slot
}

// add returns nil when the table may not have another column.
func (b *binder) add(field *model.Field, name string, typ Type, at place) *Column {
	if !b.mayGrow || b.count > model.MaxColumns {
		return nil
	}
	// A RECORD needs a field, so a new one gets its first even past MaxColumns.
	if needsField := at.isNew && len(at.column.Fields) == 0; b.policy.Schemaless && !needsField && !slices.Contains(b.policy.PrimaryKey, model.Path(at.fieldPath, field.Name)) {
		if b.count-b.own >= min(b.policy.MaxColumns, model.MaxColumns-ownColumns-model.MaxRecordLevels) {
			return nil
		}
	}
	doc := field.Doc
	if doc == "" {
		doc = field.Type.Doc
	}
	column := &Column{Name: name, Type: typ, Repeated: field.Repeated, Description: truncate(doc, maxDescriptionLength)}
	at.column.Fields = append(at.column.Fields, column)
	b.count++
	if !at.isNew {
		b.Changes = append(b.Changes, Change{Path: model.Path(at.columnPath, name), Column: column})
	}
	return column
}

func (b *binder) accepts(field *model.Field, kind model.Kind, column *Column, at place, requested bool) bool {
	fit := b.fitOf(field, kind, column)
	if b.policy.Schemaless {
		// Each value is judged as it comes; only a column that weir cannot write at all is passed over.
		return column.Type == JSON || fits[column.Type] != nil
	}
	if fit == always || (fit != never && requested) {
		return true
	}
	have := kind.String()
	if field.Repeated {
		have = "list of " + have
	}
	describe := func(verb string) string {
		return fmt.Sprintf("field %s (%s) %s column %s (%s)", at.fieldPath, have, verb, at.columnPath, column.Describe())
	}
	if fit == sometimes {
		b.Doubts = append(b.Doubts, describe("has values that may not fit"))
		return true
	}
	b.conflicts = append(b.conflicts, describe("does not fit"))
	b.remedy = "give the field a new column with columns.rename, change the column's type in BigQuery, or undo the schema change"
	if isNumber(kind) && (column.Type == Timestamp || column.Type == DateTime) {
		b.remedy = "say what the numbers count with columns.time_unit"
	}
	b.fed[column] = true // one complaint about a column is enough
	return false
}

func (b *binder) bindMetadata(at place, metadata Metadata) {
	if metadata.Namespace != "" {
		column := Find(at.column.Fields, metadata.Namespace)
		inner := place{ancestry: at.ancestry, columnPath: metadata.Namespace, isNew: column == nil}
		if column == nil {
			namespace := &model.Field{Type: &model.Type{}, Doc: "Where the row came from."}
			column = b.add(namespace, metadata.Namespace, Record, at)
			if column == nil {
				return
			}
		}
		b.fed[column] = true
		if column.Type != Record || column.Repeated {
			b.conflicts = append(b.conflicts, fmt.Sprintf("column %s is %s, so it cannot hold the metadata", column.Name, column.Describe()))
			b.remedy = "choose another metadata.namespace"
			return
		}
		b.Namespace = column
		inner.column = column
		at = inner
	}
	for _, cell := range metadata.cellsFor(at.ancestry[0]) {
		field := metadataFields[cell]
		if slot := b.bindField(field, cell, field.Name, Find(at.column.Fields, field.Name), at); slot.Column != nil {
			b.Metadata = append(b.Metadata, slot)
		}
	}
}

func (b *binder) relax(column *Column, path string) {
	column.Required = false
	b.Changes = append(b.Changes, Change{Path: path, Column: column, Relax: true})
}

// relaxUnfed handles the REQUIRED columns that no field fills, since they would make every row fail.
func (b *binder) relaxUnfed(parent *Column, parentPath string) {
	for _, column := range parent.Fields {
		path := model.Path(parentPath, column.Name)
		if !b.fed[column] {
			b.Unfilled = append(b.Unfilled, path)
		}
		switch {
		case b.fed[column]:
			b.relaxUnfed(column, path)
		case !column.Required || column.HasDefault:
		case b.mayGrow:
			b.relax(column, path)
		default:
			b.conflicts = append(b.conflicts, fmt.Sprintf("column %s is REQUIRED, and the records have no such field", path))
			if b.remedy == "" {
				b.remedy = "make the column NULLABLE, give it a default, or set evolve: true"
			}
		}
	}
}
