package layout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

const (
	maxDescriptionLength = 1024
	// ownColumns keeps room under BigQuery's limit for metadata and rescued data.
	ownColumns = 16
)

var rescuedField = &model.Field{
	Name: RescuedColumn, Type: model.Scalar(model.JSON), Nullable: true,
	Doc: "Data of the record that has no other column, by path.",
}

// Bind matches a record type to a table's columns by name, and says what the table needs. With no
// existing columns it lays out a new table. The error is a hold that names each field that cannot
// be written. Its cause is a Conflict if only the record type is to blame.
func Bind(record *model.Type, existing []*Column, policy Policy) (*Binding, error) {
	b := &binder{policy: policy, mayGrow: policy.Evolve || len(existing) == 0, count: Count(existing), fed: map[*Column]bool{}}
	b.Policy = policy
	if rescue := Find(existing, RescuedColumn); rescue != nil {
		b.rescueTag = rescue.PolicyTag
	}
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
	b.bindsOwn = true
	if !policy.NoMetadata {
		b.bindMetadata(root, policy.Metadata)
	}
	rescues := policy.OnUnmapped != Drop && policy.OnUnmapped != DeadLetter
	if column := Find(table.Fields, RescuedColumn); rescues && (column != nil || len(existing) == 0 || policy.NeedsRescue) {
		b.Rescued = b.bindField(rescuedField, 0, RescuedColumn, column, root).Column
	}
	b.relaxUnfed(table, "")

	if b.count > model.MaxColumns {
		b.objections = objections{blamesSetup: len(existing) == 0}
		b.conflict(fmt.Sprintf("the table would have more than BigQuery's %d columns", model.MaxColumns),
			"give large records the type JSON under columns.types")
	}
	if err := b.err(); err != nil {
		return nil, err
	}
	b.Columns = table.Fields
	return &b.Binding, nil
}

type binder struct {
	Binding
	objections
	policy  Policy
	mayGrow bool
	// bindsOwn is set once the record's fields are bound, and weir's own columns are next.
	bindsOwn bool
	count    int // of all columns
	own      int // of the metadata and rescue columns that the table already has
	fed      map[*Column]bool
}

// place pairs a record with its RECORD column, or the root record with the table.
type place struct {
	column                *Column
	ancestry              model.Ancestry
	fieldPath, columnPath string
	// isNew marks a column that is being added, so its fields are not listed as separate changes.
	isNew bool
	// names are the column names that the record's fields have claimed.
	names []string
	// mayHaveWider has the lower-case names of the columns that seem to have been widened.
	mayHaveWider map[string]bool
	// policyTag is inherited from the column beside which this one, or a parent, was put.
	policyTag string
}

// enter returns the place of a field whose column has a name.
func (p place) enter(field *model.Field, name string, isNew bool) place {
	return place{
		ancestry:   p.ancestry.Enter(field.Type),
		fieldPath:  model.Path(p.fieldPath, field.Name),
		columnPath: model.Path(p.columnPath, name),
		isNew:      isNew,
		policyTag:  p.policyTag,
	}
}

func (b *binder) bindRecord(record *model.Type, at place, reserved []string) []*Slot {
	wanted := make([]string, len(record.Fields))
	for i, field := range record.Fields {
		wanted[i] = field.Name
		if renamed, ok := b.policy.Rename[model.Path(at.fieldPath, field.Name)]; ok {
			wanted[i] = renamed
		}
		wanted[i] = cmp.Or(field.Column, wanted[i])
	}
	b.refuseFlatCollisions(record, wanted)
	existing := make(map[string]*Column, len(at.column.Fields))
	for _, column := range at.column.Fields {
		existing[strings.ToLower(column.Name)] = column
		// A widened column belongs to the field that outgrew its own, unless columns.rename points at it.
		if column.Widened && !slices.ContainsFunc(slices.Collect(maps.Values(b.policy.Rename)), sameName(column.Name)) {
			reserved = append(slices.Clip(reserved), column.Name)
		}
	}
	at.mayHaveWider = widenedNames(at.column.Fields)
	if b.policy.Schemaless {
		at.names = shareNames(wanted, existing, reserved)
	} else {
		at.names = assignNames(wanted, at.column.Fields, reserved)
	}
	slots := make([]*Slot, len(record.Fields))
	for i, name := range at.names {
		field := record.Fields[i]
		// A record without fields has a BOOL column, which cannot become a RECORD when the record gains a field.
		if flag := existing[strings.ToLower(name)]; flag != nil && flag.Type == Bool && !b.policy.Schemaless && at.ancestry.ColumnKind(field.Type) == model.Record {
			name = withSuffix(name, field.Name+" fields")
		}
		slots[i] = b.bindField(field, i, name, existing[strings.ToLower(name)], at)
		if b.policy.Schemaless && slots[i].Column != nil {
			existing[strings.ToLower(name)] = slots[i].Column // another spelling may follow
		}
	}
	if b.policy.Schemaless {
		b.bindSpellings(slots, wanted, at)
	}
	return slots
}

// bindField binds a field to its column, which is nil if the table has none of that name yet.
func (b *binder) bindField(field *model.Field, cell int, name string, column *Column, at place) *Slot {
	inner := at.enter(field, name, column == nil)
	// A field that columns.rename has moved keeps the tag of the column that it left.
	if _, isRenamed := b.policy.Rename[inner.fieldPath]; isRenamed {
		if left := Find(at.column.Fields, MendName(field.Name)); left != nil && left != column {
			inner.inherit(left)
		}
	}
	unbound := &Slot{Field: field, Cell: cell, Guarded: b.guards(column, inner)}
	if field.Stray {
		return unbound
	}
	if column == nil {
		typ, isRequested := b.policy.Types[inner.fieldPath]
		if !isRequested {
			typ = cmp.Or(naturalType(at.ancestry.ColumnKind(field.Type), field.Type), b.neededType(inner.fieldPath))
		}
		if typ == "" { // Beast's layout has no column for some records, and a computed field may have had no value yet
			return unbound
		}
		column = b.add(field, name, typ, at)
		if column == nil {
			return unbound
		}
	}
	if !b.policy.Infers(field) {
		return b.bindDeclared(field, cell, column, at, inner)
	}
	// Each value is judged as it comes; only a column that weir cannot write at all is passed over.
	if column.Type != JSON && fits[column.Type] == nil {
		return unbound
	}
	slot := b.feed(field, cell, column, inner)
	if column.Inferred && !column.Required && column.Type != Record && column.Type != JSON && b.mayWiden(inner.fieldPath) {
		b.bindWiderValues(slot, InferredTypes, at)
	}
	return slot
}

// bindDeclared binds a field whose type a schema declares. inner is the field's own place.
func (b *binder) bindDeclared(field *model.Field, cell int, column *Column, at, inner place) *Slot {
	kind := at.ancestry.ColumnKind(field.Type)
	fit := b.fitOf(field, kind, column, inner.fieldPath)
	if fit == always || fit != never && b.policy.Types[inner.fieldPath] == column.Type {
		return b.feed(field, cell, column, inner)
	}
	natural := naturalType(kind, field.Type)
	mayWiden := natural != "" && b.mayWiden(inner.fieldPath)
	remedy := remedyFor(field, kind, column, inner, slices.Contains(b.policy.PrimaryKey, inner.fieldPath))
	if mayWiden && outgrows(field, kind, column) {
		if slot := b.bindWider(field, cell, column, natural, at); slot.Column != nil {
			b.displace(column, at)
			return slot
		}
		wider := Column{Type: natural, Repeated: column.Repeated}
		remedy = fmt.Sprintf("add the column %s %s, or set evolve: true", model.Path(at.columnPath, widerName(column, natural, at)), wider.Describe())
	}
	have := kind.String()
	if field.Repeated {
		have = "list of " + have
	}
	describe := func(verb string) string {
		return fmt.Sprintf("field %s (%s) %s column %s (%s)", inner.fieldPath, have, verb, inner.columnPath, column.Describe())
	}
	switch {
	case fit == sometimes:
		slot := b.feed(field, cell, column, inner)
		if !mayWiden || !b.bindMisfits(slot, kind, at) {
			b.Doubts = append(b.Doubts, describe("has values that may not fit"))
		}
		return slot
	case b.bindsOwn:
		b.misconfigured(describe("does not fit"), "weir fills a column of that name, so rename yours, set metadata.namespace, or name another table")
	case inner.isNew:
		b.misconfigured(describe("does not fit"), remedy)
	case lacksUnit(field, kind, column):
		b.suspectSetup(describe("does not fit"), remedy)
	default:
		b.conflict(describe("does not fit"), remedy)
	}
	b.fed[column] = true // one complaint about a column is enough
	return &Slot{Field: field, Cell: cell, conflicts: true}
}

func lacksUnit(field *model.Field, kind model.Kind, column *Column) bool {
	return isNumber(kind) && field.Repeated == column.Repeated && isTime(column.Type.Kind())
}

// UnitRemedy says how the numbers of a field can go into a column for times.
func UnitRemedy(path string, typ Type) string {
	remedy := fmt.Sprintf("say what the numbers count, as in columns.types: {%s: {type: %s, unit: %s}}", path, typ, cmp.Or(map[Type]string{Date: "d"}[typ], "ms"))
	if typ == Timestamp || typ == DateTime {
		remedy += ", or for all fields with columns.time_unit"
	}
	return remedy
}

// remedyFor says how a field that does not fit its column can be written after all.
func remedyFor(field *model.Field, kind model.Kind, column *Column, at place, isKey bool) string {
	switch {
	case lacksUnit(field, kind, column):
		return UnitRemedy(at.fieldPath, column.Type)
	case at.isNew:
		return "give the field another type under columns.types"
	case isKey:
		return "a column of the primary key cannot change, so name a new table, and load the rows into it from a new snapshot"
	}
	// The new column gets the records of every version, and only JSON takes them all.
	return fmt.Sprintf("give the field a new column that takes every version: set columns.rename: {%[1]s: %[2]s_json} and columns.types: {%[1]s: JSON}, with evolve: true; "+
		"or change the column's type in BigQuery", at.fieldPath, column.Name)
}

// feed joins a field to a column that takes it. at is the field's own place.
func (b *binder) feed(field *model.Field, cell int, column *Column, at place) *Slot {
	slot := &Slot{Field: field, Cell: cell, Column: column, Guarded: b.guards(column, at)}
	if isTime(column.Type.Kind()) {
		slot.Time = b.policy.Times[at.fieldPath]
	}
	b.fed[column] = true
	// A default fills in for a key that JSON leaves out.
	isFilled := column.HasDefault && b.policy.OmitsKeys && at.columnPath == column.Name
	if column.Required && field.Nullable && b.mayGrow && !isFilled {
		b.relax(column, at.columnPath)
	}
	at.column = column
	if column.Type == Record && field.Type.Kind == model.Record {
		slot.Slots = b.bindRecord(field.Type, at, nil)
	} else if len(b.tagsAt(at)) > 0 {
		b.tag(column, at)
	}
	return slot
}

// add returns nil when the table may not have another column.
func (b *binder) add(field *model.Field, name string, typ Type, at place) *Column {
	if !b.mayGrow || b.count > model.MaxColumns {
		return nil
	}
	path := model.Path(at.fieldPath, field.Name)
	// A RECORD needs a field, so a new one gets its first even past MaxColumns.
	needsField := at.isNew && len(at.column.Fields) == 0
	if b.policy.Schemaless && !needsField && !slices.Contains(b.policy.PrimaryKey, path) && !slices.Contains(b.policy.Added, path) {
		if b.count-b.own >= min(b.policy.MaxColumns, model.MaxColumns-ownColumns-model.MaxRecordLevels) {
			return nil
		}
	}
	doc := cmp.Or(field.Doc, field.Type.Doc)
	column := &Column{Name: name, Type: typ, Repeated: field.Repeated, Description: truncate(doc, maxDescriptionLength)}
	// A field that is moved from its own column to a JSON one may be a list in only some of its versions.
	if _, isRenamed := b.policy.Rename[path]; isRenamed && typ == JSON && Find(at.column.Fields, MendName(field.Name)) != nil {
		column.Repeated = false
	}
	if _, isRequested := b.policy.Types[path]; b.policy.Infers(field) && !isRequested {
		column.Inferred = true
		column.Description = InferredDescription
	}
	if b.policy.Schemaless {
		column.noteSource(field.Source)
	}
	at.column.Fields = append(at.column.Fields, column)
	b.count++
	if !at.isNew {
		b.Changes = append(b.Changes, Change{Path: model.Path(at.columnPath, name), Column: column})
	}
	return column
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
			b.misconfigured(fmt.Sprintf("column %s is %s, so it cannot hold the metadata", column.Name, column.Describe()), "choose another metadata.namespace")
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
			b.suspectSetup(fmt.Sprintf("column %s is REQUIRED, and the records have no such field", path),
				"point a field at it with columns.rename, make the column NULLABLE or give it a default; or, if its field was removed, set evolve: true")
		}
	}
}
