package convert

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/shape"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/suggest"
)

// This file checks the paths of fields that a config names against the schemas that should have them.

// checkFiles finds what the pipeline says of fields that its schema file does not have.
// A slip there would skip records in silence, or make a table that cannot be changed afterwards.
func (d *Definition) checkFiles(ctx context.Context, report reporter) {
	for i, o := range d.Outputs {
		if !IsTable(o) && o.Schema.File != "" {
			_, err := o.ReadTarget(ctx)
			report(fmt.Sprintf("outputs[%d].schema", i), err)
		}
	}
	isPlain := config.IsPlain(d.Config.Format)
	if (isPlain || d.Config.Format == "json" && d.Config.Schema == nil && d.registry == nil) && len(d.Config.Sensitive.Tags) > 0 {
		report("sensitive.tags", errors.New("tags are found in a schema, and the pipeline's records have none; name the fields under sensitive.fields"))
	}
	if d.Schemas == nil || !isPlain && (d.Config.Schema == nil || d.Config.Schema.File == "") {
		return
	}
	schema, err := d.Schemas.Located(ctx)
	if err != nil && fault.Of(err).ID == fault.UnknownField {
		report("root", fault.Of(err).Cause)
		return
	}
	report("schema", err)
	if schema == nil {
		return
	}
	d.checkQuality(schema.Type(), report)
	for _, n := range d.unresolved.strike(schema) {
		if n.isTag && d.registry != nil {
			continue // a version in the registry may have it
		}
		if n.condition != nil {
			report(n.key, n.problem(schema))
			continue
		}
		report(n.key, fmt.Errorf("%w (a %s that ends with %s may be missing)", n.problem(schema), n.noun(), config.Optional))
	}
	for i, o := range d.Outputs {
		key := fmt.Sprintf("outputs[%d]", i)
		s := o.sketch(KnownSchema{Schema: schema})
		// The schema of CSV or JSON describes one row or object, and a record that has several is the list `value`.
		mayBeList := d.Config.Root == "" && (d.Config.Format == "csv" || d.Config.Format == "json")
		if o.Unnest != "" && (o.Unnest != shape.Box || !mayBeList) {
			report(key+".unnest", checkUnnest(schema.Type(), o.Unnest))
		}
		for below, e := range o.expressions() {
			report(key+"."+below, s.shaping.check(e, schema.Type()))
		}
		if s.shaping != nil && len(d.Config.Sensitive.Tags) > 0 {
			report(key, s.shaping.forbidden)
		}
		if o.ordersByField() {
			report(key+".order_by", checkPath(schema.Type(), o.OrderBy))
		}
		for _, path := range slices.Sorted(maps.Keys(o.policy.Rename)) {
			report(key+".columns.rename."+path, o.checkRowPath(s, path))
		}
		for _, path := range slices.Sorted(maps.Keys(o.policy.Types)) {
			report(key+".columns.types."+path, o.checkRowPath(s, path))
		}
		if o.Mode == config.Upsert {
			report(key+".primary_key", o.checkKeyColumns(schema, o.PrimaryKey, o.Hiding))
		}
		if IsTable(o) {
			record, _ := o.seenType(s, nil)
			_, err := table.Rehearse(nil).Table(o.template).Prepare(ctx, record, o.policyFor(s, nil), o.creation)
			report(key, err)
		}
	}
}

// checkRoot refuses the expressions that count from the top of a record which has a root.
func (d *Definition) checkRoot(report reporter) {
	check := func(key string, e *expr.Expr) {
		if e != nil {
			report(key, d.Config.CheckBelowRoot(e.Reads))
		}
	}
	for i, r := range d.rules {
		check(ruleKey(i), r.expect)
	}
	for i, o := range d.Outputs {
		for key, e := range o.expressions() {
			check(fmt.Sprintf("outputs[%d].%s", i, key), e)
		}
	}
}

// checkRowPath is checkPath for a key that may also name an added column, or a field of an element that stands for the record.
func (o *OutputSpec) checkRowPath(s *outputSchema, path string) error {
	if o.isAdded(path) || s.shaping != nil && s.shaping.unboxes && checkPath(s.schema.Type(), model.Path(shape.Box, path)) == nil {
		return nil
	}
	return checkPath(s.schema.Type(), path)
}

func (o *OutputSpec) isAdded(path string) bool {
	return slices.ContainsFunc(o.Columns.Added, func(name string) bool { return model.IsWithin(path, name) })
}

func checkPath(record *model.Type, path string) error {
	var names []string
	for _, field := range record.Fields {
		if field.Name == path {
			return nil
		}
		if rest, within := strings.CutPrefix(path, field.Name+"."); within {
			return checkPath(field.Type, rest)
		}
		names = append(names, field.Name)
	}
	name, _, _ := strings.Cut(path, ".")
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Errorf("the schema has no field %q there; did you mean %q?", name, nearest)
	}
	return fmt.Errorf("the schema has no field %q there", name)
}

// namedPath is a path or a tag that some schema must have, since a slip in it would expose the field that was meant.
type namedPath struct {
	key, path string
	isTag     bool
	// condition is set where path is a delete_when. One that fits no schema would leave deleted rows in a mirror.
	condition *expr.Expr
	// output is nil for a path of the pipeline's own.
	output *OutputSpec
}

// in returns the type in which to look for the path.
func (n namedPath) in(schema *descriptor.Schema) *model.Type {
	if n.output != nil {
		return n.output.Sees(schema).Type()
	}
	return schema.Type()
}

func (n namedPath) isIn(schema *descriptor.Schema) bool {
	if n.condition != nil {
		return n.problem(schema) == nil
	}
	if n.isTag {
		return hide.HasTag(schema.Type(), n.path)
	}
	return hide.Resolves(n.in(schema), n.path)
}

func (n namedPath) noun() string {
	if n.isTag {
		return "tag"
	}
	return "path"
}

func (n namedPath) remedy() string {
	if n.condition != nil {
		return "correct delete_when, or remove it until the records have its field"
	}
	return "correct the " + n.noun() + ", or end it with " + config.Optional + " if the field is yet to come or is in another type"
}

// problem says why a schema does not have it.
func (n namedPath) problem(schema *descriptor.Schema) error {
	if n.condition != nil {
		return n.condition.CheckTypes(schema.Type(), false)
	}
	if n.isTag {
		return fmt.Errorf("no schema has the tag %q", n.path)
	}
	return checkPath(n.in(schema), n.path)
}

func (d *Definition) namedPaths() (named []namedPath) {
	list := func(key string, paths []string, output *OutputSpec) {
		for i, path := range paths {
			named = append(named, namedPath{key: fmt.Sprintf("%s[%d]", key, i), path: path, output: output})
		}
	}
	list("sensitive.fields", d.Config.Sensitive.Fields, nil)
	for i, tag := range d.Config.Sensitive.Tags {
		named = append(named, namedPath{key: fmt.Sprintf("sensitive.tags[%d]", i), path: tag, isTag: true})
	}
	var primaryKeys []string // these may be in a record's key alone
	for i, o := range d.Outputs {
		primaryKeys = append(primaryKeys, o.PrimaryKey...)
		key := fmt.Sprintf("outputs[%d].", i)
		list(key+"columns.keep", o.Columns.Keep, o)
		list(key+"columns.drop", o.Columns.Drop, o)
		list(key+"columns.hash", o.Columns.Hash, o)
		list(key+"allow", o.Allow, o)
		if o.deleteWhen != nil {
			named = append(named, namedPath{key: key + "delete_when", path: o.DeleteWhen, condition: o.deleteWhen})
		}
		for _, path := range slices.Sorted(maps.Keys(o.Columns.PolicyTags)) {
			named = append(named, namedPath{key: key + "columns.policy_tags." + path, path: path, output: o})
		}
	}
	return slices.DeleteFunc(named, func(n namedPath) bool {
		return strings.HasSuffix(n.path, config.Optional) || !n.isTag && slices.Contains(primaryKeys, n.path) || n.output != nil && n.output.isAdded(n.path)
	})
}

// unresolved holds the named paths that no schema has been seen to have.
type unresolved struct {
	mu    sync.Mutex
	paths []namedPath
	// askedAt is when the declared schemas were last searched for them.
	askedAt atomic.Pointer[time.Time]
}

// strike takes off the paths that some schemas have, and returns the rest.
func (u *unresolved) strike(schemas ...*descriptor.Schema) []namedPath {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, schema := range schemas {
		u.paths = slices.DeleteFunc(u.paths, func(n namedPath) bool { return n.isIn(schema) })
	}
	return slices.Clone(u.paths)
}

// RequirePaths returns a hold while the config names a path or a tag that neither a schema, nor the others, nor any
// declared schema of the pipeline has. A learned schema needs no path, since its keys may be yet to come.
func (s *Source) RequirePaths(ctx context.Context, schema *descriptor.Schema, others ...*descriptor.Schema) error {
	s.unresolved.strike(others...)
	missing := func() []namedPath {
		if schema.Learned() {
			return slices.DeleteFunc(s.unresolved.strike(), func(n namedPath) bool { return !n.isTag })
		}
		return s.unresolved.strike(schema)
	}
	if len(missing()) == 0 {
		return nil
	}
	topics, err := s.Topics(ctx)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if err := s.strikeDeclared(ctx, topic); err != nil {
			return err
		}
	}
	var problems []string
	remedy := ""
	for _, n := range missing() {
		problems = append(problems, fmt.Sprintf("%s is %q, and %v", n.key, n.path, n.problem(schema)))
		remedy = n.remedy()
	}
	if len(problems) == 0 {
		return nil
	}
	return fault.Hold(fault.UnknownField, errors.New(strings.Join(problems, "; ")), remedy)
}

// strikeDeclared takes off the paths that a topic's declared schemas have. It holds one version at a time.
func (s *Source) strikeDeclared(ctx context.Context, topic string) error {
	strike := func(schemas []KnownSchema) bool {
		s.unresolved.askedAt.Store(new(time.Now()))
		var left []namedPath
		for _, known := range schemas {
			left = s.unresolved.strike(known.Schema)
		}
		return len(left) > 0
	}
	configured, err := s.Schemas.Located(ctx)
	if err != nil {
		return err
	}
	if configured == nil {
		return s.eachVersion(ctx, topic, strike)
	}
	strike([]KnownSchema{{Schema: configured}})
	return nil
}
