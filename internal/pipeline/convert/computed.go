package convert

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/shape"
)

// This file compiles the expressions of columns.add and route, and keeps from them what they may not read.

// computed is a named expression: an added column, or a part of a table's name.
type computed struct {
	*expr.Selector
	name string
	// key is where the config has it, below the output.
	key string
	// paths are those that it reads of the record.
	paths []string
}

const (
	allowRemedy       = "list the field under the output's allow, or read another"
	taggedRoute       = "a field that has a policy tag, and anybody can read a table's name"
	taggedRouteRemedy = "route by another field"
)

// pathsIn returns the paths that the expression reads of one type. One that enters a
// map ends there, since what follows is a key, where the config's paths say `value`.
func (c computed) pathsIn(record *model.Type) (paths []string) {
	for _, path := range c.paths {
		typ := record
		for rest := path; ; {
			at := slices.IndexFunc(typ.Fields, func(f *model.Field) bool { return strings.HasPrefix(rest, f.Name+".") })
			if at < 0 {
				break
			}
			field := typ.Fields[at]
			typ = field.Type
			rest = rest[len(field.Name)+1:]
			if field.Repeated && typ.MapEntry {
				path = strings.TrimSuffix(path, "."+rest)
				break
			}
		}
		paths = append(paths, path)
	}
	return paths
}

// compileComputed compiles an output's expressions. report takes keys below the output.
func (o *OutputSpec) compileComputed(p *config.Pipeline, report reporter) {
	compile := func(list []computed, name, key, text string) []computed {
		selector, err := expr.CompileSelector(text)
		if err != nil {
			report(key+".expr", err)
			return list
		}
		c := computed{Selector: selector, name: name, key: key, paths: selector.Paths("record")}
		if o.unnestsBox() {
			c.paths = withAndWithoutBox(c.paths)
		}
		report(key, errors.Join(o.checkSensitive(p, c), o.checkForwarded(c)))
		return append(list, c)
	}
	for _, name := range o.Columns.Added {
		o.added = compile(o.added, name, "columns.add."+name, o.Columns.Add[name].Expr)
	}
	o.addsFromKey = slices.ContainsFunc(o.added, computed.DecodesKey)
	for _, name := range slices.Sorted(maps.Keys(o.Route)) {
		o.route = compile(o.route, name, "route."+name, o.Route[name])
	}
	for _, c := range o.route {
		if readsTagged(c.paths, o.policy.PolicyTags) {
			report(c.key, errors.New("it reads "+taggedRoute+"; "+taggedRouteRemedy))
		}
	}
	if len(o.added)+len(o.route) > 0 && len(p.Sensitive.Fields)+len(p.Sensitive.Tags) > 0 {
		o.readable = &hide.Rules{Sensitive: plain(p.Sensitive.Fields), Tags: plain(p.Sensitive.Tags), Allow: plain(o.Allow)}
	}
}

func (o *OutputSpec) computed() []computed { return slices.Concat(o.added, o.route) }

// expressions returns all of the output's that are evaluated for a row, by their keys below it.
func (o *OutputSpec) expressions() map[string]*expr.Expr {
	all := map[string]*expr.Expr{}
	if o.filter != nil {
		all["filter"] = o.filter
	}
	if o.deleteWhen != nil {
		all["delete_when"] = o.deleteWhen
	}
	for _, c := range o.computed() {
		all[c.key] = c.Expr
	}
	return all
}

func withAndWithoutBox(paths []string) (both []string) {
	for _, path := range paths {
		bare := strings.TrimPrefix(path, shape.Box+".")
		both = append(both, bare, strings.TrimSuffix(model.Path(shape.Box, bare), "."))
	}
	return both
}

// checkSensitive refuses an expression that names a sensitive field. That would read as null, which nobody means.
func (o *OutputSpec) checkSensitive(p *config.Pipeline, c computed) error {
	for _, path := range c.paths {
		for _, sensitive := range plain(p.Sensitive.Fields) {
			releases := func(allowed string) bool {
				return model.IsWithin(allowed, sensitive) && (model.IsWithin(path, allowed) || model.IsWithin(allowed, path))
			}
			if model.IsWithin(path, sensitive) && !slices.ContainsFunc(plain(o.Allow), releases) {
				return fmt.Errorf("it reads %s, which is sensitive; %s", sensitive, allowRemedy)
			}
		}
	}
	return nil
}

// checkForwarded refuses an expression that reads a key or a header which the output does not get.
func (o *OutputSpec) checkForwarded(c computed) error {
	const refusal = "it reads the record's %s, which may hold what this output hides; if not, list %s under the output's forward"
	if slices.Contains(c.Variables(), "key") && !o.Forwarded.Key {
		return fmt.Errorf(refusal, "key", "key")
	}
	for _, name := range c.Paths("headers") {
		if !o.Forwarded.AllHeaders && !slices.Contains(o.Forwarded.Headers, name) {
			return fmt.Errorf(refusal, "headers", strings.TrimSuffix(config.HeaderPrefix+name, "."))
		}
	}
	return nil
}

// checkReadable returns a hold if an expression names a field that a schema's tags or other versions make sensitive.
func (o *OutputSpec) checkReadable(readable *hide.View) error {
	for _, c := range o.computed() {
		if at := slices.IndexFunc(c.paths, readable.Hides); at >= 0 {
			cause := fmt.Errorf("%s reads %s, which is sensitive or withheld", c.key, c.paths[at])
			return &OutputError{Output: o, Err: fault.Hold(fault.ForbiddenField, cause, allowRemedy)}
		}
	}
	return nil
}

// checkRouteUntagged returns a hold if a schema shows that route reads a field with a policy tag, in a map or by another name.
func (o *OutputSpec) checkRouteUntagged(record *model.Type, tags map[string]string) error {
	for _, c := range o.route {
		if readsTagged(c.pathsIn(record), tags) {
			return &OutputError{Output: o, Err: fault.Hold(fault.ForbiddenField, errors.New(c.key+" reads "+taggedRoute), taggedRouteRemedy)}
		}
	}
	return nil
}

func readsTagged(paths []string, tags map[string]string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return len(tagsOf(tags, path)) > 0 })
}

// tagsOf returns the policy tags on a path, around it and within it.
func tagsOf(tags map[string]string, path string) []string {
	if path == "" {
		return slices.Compact(slices.Sorted(maps.Values(tags)))
	}
	return (&layout.Policy{PolicyTags: tags}).TagsOn(path)
}

// carryTags adds to the config's policy tags those that a table has on its nested columns, for when they are flattened.
// It then gives each added column the tags of its inputs, unless it has one of its own.
func (o *OutputSpec) carryTags(tags map[string]string, columns []*layout.Column, record *model.Type) {
	inputs := layout.TagsByPath(columns)
	separator := "."
	if o.Columns.Flatten != nil {
		separator = o.Columns.Flatten.Separator
		for path, tag := range inputs {
			if strings.Contains(path, ".") && len(tagsOf(tags, path)) == 0 {
				tags[path] = tag
			}
		}
	}
	maps.Copy(inputs, tags)
	for _, c := range o.added {
		var found []string
		for _, path := range c.pathsIn(record) {
			found = slices.Concat(found, tagsOf(inputs, path), tagsOf(inputs, strings.ReplaceAll(path, ".", separator)))
		}
		if inputs[c.name] != "" {
			continue
		}
		// With several tags, binding refuses the column as it does a JSON one that would need them.
		for i, tag := range slices.Compact(slices.Sorted(slices.Values(found))) {
			tags[c.name+strings.Repeat(".*", i)] = tag
		}
	}
}

// EachRead calls see with each of a schema's fields that the output's expressions can read, and with the key and
// headers if they read those. The lock file lists them, since a column can give away whatever it is computed from.
func (o *OutputSpec) EachRead(known KnownSchema, see func(path string, hashed bool)) (key, headers bool) {
	record := known.Type()
	for _, c := range o.computed() {
		key = key || slices.Contains(c.Variables(), "key")
		headers = headers || slices.Contains(c.Variables(), "headers")
		paths := c.pathsIn(record)
		known.scope.apply(o.readable, record).Compile(record).Leaves(record, func(leaf string, _ bool) {
			whole, _, _ := strings.Cut(leaf, hide.InPart)
			if slices.ContainsFunc(paths, func(path string) bool { return model.IsWithin(whole, path) || model.IsWithin(path, whole) }) {
				see(leaf, false)
			}
		})
	}
	return key, headers
}
