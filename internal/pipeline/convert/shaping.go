package convert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/shape"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/sink/table"
)

// This file compiles, for each schema, how an output reshapes its records, and computes a row's added columns.

// shaping is how one output reshapes the records of one schema.
type shaping struct {
	// path is the one that unnest follows in these records.
	path   string
	unnest *shape.Unnest
	// unboxes says that the record is a list, whose elements stand for it.
	unboxes bool
	// readable leaves out what the output's expressions may not read. readType is what they see of an unnested record.
	readable *hide.View
	readType *model.Type
	// forbidden is a hold if they name a field that they may not read.
	forbidden error
}

// variants has the forms of an outputSchema that need routes of their own.
type variants struct {
	mu    sync.RWMutex
	known map[variantKey]*outputSchema
	// plain is the one with the zero key. Most outputs have no other, and their partitions need not share the lock.
	plain atomic.Pointer[outputSchema]
}

func (v *variants) find(table []byte, key *model.Type) *outputSchema {
	if len(table) == 0 && key == nil {
		return v.plain.Load()
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.known[variantKey{string(table), key}]
}

// variantKey has what a row's route depends on besides its record's schema. Each part is zero where it does not.
type variantKey struct {
	// table has the values of route, and key is the type of the record's key.
	table string
	key   *model.Type
}

// addedFields is the record that a row's added columns make up.
type addedFields struct {
	typ  *model.Type
	view *hide.View
}

func (o *OutputSpec) unnestsBox() bool { return o.Unnest != "" && model.IsWithin(o.Unnest, shape.Box) }

// isLone reports whether the present record is a schemaless object with nothing under the key `value`.
func (c *Conversion) isLone() bool {
	if c.schema == nil || !c.schema.Learned() || c.input.Tape.Boxed {
		return false
	}
	at := slices.IndexFunc(c.schema.Type().Fields, func(f *model.Field) bool { return f.Name == shape.Box })
	return at < 0 || c.input.Tape.Cells[at].Kind == model.Null
}

// shapingOf returns nil for an output that does not reshape.
func (o *OutputSpec) shapingOf(record *model.Type, scope scope) *shaping {
	if !o.Reshapes() {
		return nil
	}
	s := &shaping{path: o.Unnest, unboxes: scope.boxed && o.unnestsBox()}
	if scope.lone {
		s.path = strings.TrimPrefix(s.path, shape.Box+".")
	}
	s.unnest = shape.NewUnnest(record, s.path)
	s.readable = scope.apply(o.readable, record).Compile(record)
	s.readType = s.unnest.Type
	if s.readable != nil {
		s.readType = shape.NewUnnest(s.readable.Type(record), s.path).Type
	}
	s.forbidden = cmp.Or(o.checkReadable(s.readable), o.checkRouteUntagged(s.unnest.Type, o.tagsIn(record, scope)))
	return s
}

// unboxed returns the type that `record` has in an expression, and the cell of that value in the record, or -1.
func (s *shaping) unboxed(record *model.Type) (_ *model.Type, cell int) {
	if s.unboxes {
		cell = slices.IndexFunc(record.Fields, func(f *model.Field) bool { return f.Name == shape.Box && f.Type.Kind == model.Record })
		if cell >= 0 {
			return record.Fields[cell].Type, cell
		}
	}
	return record, -1
}

// read points an expression's input at the unnested record in a frame.
func (s *shaping) read(in *expr.Input, record *model.Type, frame int) {
	in.Type = record
	in.Root = tape.Signed(model.Record, int64(frame))
	in.Unboxed = false
	if element, cell := s.unboxed(record); cell >= 0 && in.Tape.Cells[frame+cell].Kind == model.Record {
		in.Type = element
		in.Root = in.Tape.Cells[frame+cell]
		in.Unboxed = true
	}
}

// addedFor infers the types of the added columns. Hiding applies to them by name, but keep does not, since they were asked for.
func (o *OutputSpec) addedFor(s *shaping, key *model.Type) *addedFields {
	if len(o.added) == 0 {
		return nil
	}
	record, cell := s.unboxed(s.readType)
	added := &addedFields{typ: &model.Type{Kind: model.Record}}
	for _, c := range o.added {
		added.typ.Fields = append(added.typ.Fields, c.Field(c.name, expr.Types{Record: record, Key: key, Unboxed: cell >= 0}))
	}
	if o.Hiding != nil {
		rules := *o.Hiding
		rules.Keep = nil
		rules.Tags = nil // what has a tag was either allowed or could not be read
		added.view = rules.Compile(added.typ)
	}
	return added
}

// seenType returns the type of a row's top level, and how that is gathered, for a table that has some columns.
func (o *OutputSpec) seenType(s *outputSchema, columns []*layout.Column) (*model.Type, *shape.Row) {
	record := s.view.Type(s.schema.Type())
	if s.shaping == nil {
		return record, nil
	}
	record = shape.NewUnnest(record, s.shaping.path).Type
	policy := o.policyFor(s, nil)
	options := shape.Options{Replaced: o.Columns.Added, Unboxes: s.shaping.unboxes, Rename: policy.Rename, MayStray: s.schema.IsJSON()}
	// The lists among the other records must not give the table a column that is always null.
	if s.scope.lone && o.unnestsBox() {
		options.Replaced = append(slices.Clip(options.Replaced), shape.Box)
	}
	if s.added != nil {
		options.Added = s.added.view.Type(s.added.typ)
	}
	if flatten := o.Columns.Flatten; flatten != nil {
		options.Separator = flatten.Separator
		options.IsWhole = func(path, name string) bool {
			column := layout.Find(columns, layout.MendName(name))
			return slices.Contains(flatten.Except, path) || policy.Types[path] != "" || column != nil && column.Type == layout.JSON
		}
	}
	if options.Separator == "" && !options.Unboxes && len(options.Replaced) == 0 {
		return record, nil
	}
	row := shape.NewRow(record, options)
	return row.Type, row
}

// policyFor returns the output's policy for one schema, and a table that has some columns.
func (o *OutputSpec) policyFor(s *outputSchema, columns []*layout.Column) layout.Policy {
	policy := o.policy
	policy.Schemaless = s.schema.Learned()
	policy.OmitsKeys = s.schema.IsJSON()
	policy.PolicyTags = o.tagsIn(s.schema.Type(), s.scope)
	if s.keyed != nil {
		policy.PrimaryKey = s.keyed.PrimaryKey
	}
	if s.shaping == nil {
		return policy
	}
	// A table cannot wait for the first value of its partition column.
	if at := slices.IndexFunc(o.Columns.Added, func(name string) bool { return strings.EqualFold(name, o.PartitionBy.Column) }); at >= 0 {
		policy.Needs = []layout.Need{{Column: o.Columns.Added[at], Type: layout.Timestamp}}
	}
	o.carryTags(policy.PolicyTags, columns, s.shaping.unnest.Type)
	if !s.shaping.unboxes {
		return policy
	}
	policy.Rename = belowBox(policy.Rename)
	policy.Types = belowBox(policy.Types)
	policy.Times = belowBox(policy.Times)
	policy.PolicyTags = belowBox(policy.PolicyTags)
	element, _ := s.shaping.unboxed(s.shaping.unnest.Type)
	if policy.PolicyTags[shape.Box] != "" {
		for _, field := range element.Fields {
			policy.PolicyTags[field.Name] = cmp.Or(policy.PolicyTags[field.Name], policy.PolicyTags[shape.Box])
		}
	}
	return policy
}

// belowBox adds to some settings by path those that start with the box, without it.
func belowBox[Setting any](byPath map[string]Setting) map[string]Setting {
	both := maps.Clone(byPath)
	for path, setting := range byPath {
		both[strings.TrimPrefix(path, shape.Box+".")] = setting
	}
	return both
}

// sketch is an outputSchema for a schema that no record has brought, from which only a table's columns are worked out.
func (o *OutputSpec) sketch(known KnownSchema) *outputSchema {
	known.scope.boxed = known.scope.boxed || hide.IsBox(known.Type())
	s := &outputSchema{schema: o.Sees(known.Schema), scope: known.scope, view: o.View(known)}
	s.shaping = o.shapingOf(s.schema.Type(), known.scope)
	if s.shaping != nil {
		s.added = o.addedFor(s.shaping, nil)
	}
	return s
}

// bindSketch binds such a schema to some columns.
func (o *OutputSpec) bindSketch(known KnownSchema, columns []*layout.Column) (*layout.Binding, error) {
	s := o.sketch(known)
	record, _ := o.seenType(s, columns)
	return layout.Bind(record, columns, o.policyFor(s, columns))
}

// variantOf returns the form of a schema for one table and one type of key.
func (o *tableOutput) variantOf(s *outputSchema, key variantKey, name table.Name) *outputSchema {
	s.variants.mu.Lock()
	defer s.variants.mu.Unlock()
	if known := s.variants.known[key]; known != nil {
		return known
	}
	if s.variants.known == nil {
		s.variants.known = map[variantKey]*outputSchema{}
	}
	variant := &outputSchema{
		topic: s.topic, schema: s.schema, scope: s.scope, hiding: s.hiding, view: s.view, keyed: s.keyed, item: s.item,
		shaping: s.shaping, added: o.addedFor(s.shaping, key.key), table: name,
	}
	s.item.Grow(bytesPerOutput)
	s.variants.known[key] = variant
	if key == (variantKey{}) {
		s.variants.plain.Store(variant)
	}
	return variant
}

// shapeRow evaluates the present row's expressions, and returns the form of the schema by which to write it.
func (o *tableOutput) shapeRow(ctx context.Context, c *Conversion, s *outputSchema) (*outputSchema, error) {
	in, err := c.readable(s.shaping)
	if err != nil {
		return nil, err
	}
	if err := o.routeValues(c, in); err != nil {
		return nil, err
	}
	var keyType *model.Type
	if o.addsFromKey {
		keyType = in.Key.Type
	}
	variant := s.variants.find(c.routeValues, keyType)
	if variant == nil {
		name, err := o.admit(ctx, c)
		if err != nil {
			return nil, err
		}
		variant = o.variantOf(s, variantKey{string(c.routeValues), keyType}, name)
	}
	if variant.added == nil {
		return variant, nil
	}
	t := in.Tape
	frame := t.Grow(len(o.added))
	for i := range o.added {
		cell, err := c.evaluator.Cell(o.added[i].Selector, in, variant.added.typ.Fields[i])
		if err != nil {
			return nil, failedAt("column "+o.added[i].name, err)
		}
		t.Cells[frame+i] = cell
	}
	// The row's writer copies a short text in one quick step only if its buffer has room to spare behind it.
	const spare = 64
	t.Buffers[tape.InScratch] = slices.Grow(t.Scratch(), spare)
	frame, _ = variant.added.view.Apply(t, frame)
	c.decoder.SetAdded(frame)
	return variant, nil
}

// readable returns the input for add and route, which lacks what they may not read.
func (c *Conversion) readable(s *shaping) (*expr.Input, error) {
	if s.readable == nil {
		return &c.input, s.forbidden
	}
	c.narrowInput = c.input
	c.narrowInput.Hidden = true
	frame, _ := s.readable.Apply(c.input.Tape, 0)
	s.read(&c.narrowInput, s.readType, frame)
	return &c.narrowInput, s.forbidden
}

// failedAt names what an expression was for in its error.
func failedAt(what string, err error) error {
	failure := *fault.Of(err)
	failure.Cause = fmt.Errorf("%s: %w", what, failure.Cause)
	return &failure
}

// check returns a mistake that a schema shows in an expression of the output.
func (s *shaping) check(e *expr.Expr, record *model.Type) error {
	if s == nil {
		return e.Check(record)
	}
	element, cell := s.unboxed(s.unnest.Type)
	if cell >= 0 && e.Check(s.unnest.Type) == nil {
		return nil
	}
	return e.Check(element)
}

// checkUnnest says why a path leads to no list in a type.
func checkUnnest(record *model.Type, path string) error {
	if err := checkPath(record, path); err != nil {
		return err
	}
	for name := range strings.SplitSeq(path, ".") {
		at := slices.IndexFunc(record.Fields, func(f *model.Field) bool { return f.Name == name })
		if at < 0 || record.Fields[at].Repeated || record.Fields[at].Type.Kind == model.JSON {
			return nil
		}
		record = record.Fields[at].Type
	}
	return fmt.Errorf("the schema has no list on the path %s, so there is nothing to unnest", path)
}
