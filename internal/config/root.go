package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// CheckBelowRoot refuses a path or an expression that starts with a name of the root's own path, as told by startsWith.
// Its author most likely counted from the top of the record, and a path that matches nothing would hide nothing.
func (p *Pipeline) CheckBelowRoot(startsWith func(name string) bool) error {
	for name := range strings.SplitSeq(p.Root, ".") {
		if name != "" && startsWith(name) {
			return fmt.Errorf("paths start below the root %q, so none may start with %q; name the fields inside it", p.Root, name)
		}
	}
	return nil
}

func (l *loader) checkRoot(p *Pipeline, path string) {
	if p.Root == "" {
		return
	}
	if strings.ContainsAny(p.Root, "*[") {
		l.report(join(path, "root"), "%q is not a field's path, which has no wildcard or index", p.Root)
	}
	l.checkFieldPath(join(path, "root"), p.Root)
	one := func(key, field string) {
		first, _, _ := strings.Cut(strings.TrimSuffix(field, Optional), ".")
		if err := p.CheckBelowRoot(func(name string) bool { return strings.EqualFold(name, first) }); err != nil {
			l.report(join(path, key), "%s", err)
		}
	}
	each := func(key string, fields []string) {
		for i, field := range fields {
			one(index(key, i), field)
		}
	}
	each("sensitive.fields", p.Sensitive.Fields)
	each("json.as_json", p.JSON.AsJSON)
	one("quality.event_time", p.Quality.EventTime)
	each("quality.profile.distinct", p.Quality.Profile.Distinct)
	each("quality.profile.top", p.Quality.Profile.Top)
	each("quality.profile.quantiles", p.Quality.Profile.Quantiles)
	each("quality.profile.group_by", p.Quality.Profile.GroupBy)
	for i, o := range p.Outputs {
		at := index("outputs", i)
		each(join(at, "columns.keep"), o.Columns.Keep)
		each(join(at, "columns.drop"), o.Columns.Drop)
		each(join(at, "columns.hash"), o.Columns.Hash)
		each(join(at, "allow"), o.Allow)
		each(join(at, "primary_key"), o.PrimaryKey)
		one(join(at, "order_by"), o.OrderBy)
		if o.Unnest != "value" { // a root that is a list has that name, whatever its own
			one(join(at, "unnest"), o.Unnest)
		}
		for key, fields := range map[string][]string{
			"columns.rename":      slices.Sorted(maps.Keys(o.Columns.Rename)),
			"columns.types":       slices.Sorted(maps.Keys(o.Columns.Types)),
			"columns.policy_tags": slices.Sorted(maps.Keys(o.Columns.PolicyTags)),
		} {
			for _, field := range fields {
				one(join(at, key+"."+field), field)
			}
		}
		if o.Values == BeastValues {
			l.report(join(path, join(at, "values")), `Beast wrote whole records; remove "values" or "root"`)
		}
	}
}
