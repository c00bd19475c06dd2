package convert

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/model"
)

// hidingOf returns nil for an output that is denied nothing.
func hidingOf(p *config.Pipeline, o *config.Output) (*hide.Rules, error) {
	if !p.HidesFrom(o) {
		return nil, nil
	}
	rules := &hide.Rules{
		Keep: plain(o.Columns.Keep), Drop: plain(o.Columns.Drop), Hash: plain(o.Columns.Hash),
		Sensitive: plain(p.Sensitive.Fields), Tags: plain(p.Sensitive.Tags), Allow: plain(o.Allow),
	}
	if len(rules.Hash) == 0 {
		return rules, nil
	}
	// Read once: under a key that changed midway, equal values would stop matching.
	secret, err := o.Columns.HashKey.Reveal()
	if err == nil && secret == "" {
		err = errors.New("the hash key is empty; give it a long random text")
	}
	rules.Key = hide.NewKey(secret)
	return rules, err
}

// plain returns paths without the mark that makes them optional.
func plain(paths []string) (bare []string) {
	for _, path := range paths {
		bare = append(bare, strings.TrimSuffix(path, config.Optional))
	}
	return bare
}

func forwardOf(p *config.Pipeline, o *config.Output) *hide.Forward {
	if o.Forward == nil && !p.HidesFrom(o) {
		return &hide.Forward{Key: true, AllHeaders: true}
	}
	forward := &hide.Forward{Key: slices.Contains(o.Forward, "key"), AllHeaders: slices.Contains(o.Forward, "headers")}
	for _, entry := range o.Forward {
		if name, isHeader := strings.CutPrefix(entry, config.HeaderPrefix); isHeader {
			forward.Headers = append(forward.Headers, name)
		}
	}
	return forward
}

// concealer says which of a type's fields anybody is denied, wholly or in part.
func concealer(scope scope, record *model.Type) func(path string) bool {
	p := scope.pipeline
	rules := []hide.Rules{{Sensitive: plain(p.Sensitive.Fields), Tags: plain(p.Sensitive.Tags)}}
	for _, o := range p.Outputs {
		tagged := slices.Collect(maps.Keys(o.Columns.PolicyTags))
		rules = append(rules, hide.Rules{Keep: plain(o.Columns.Keep), Drop: plain(o.Columns.Drop), Sensitive: plain(slices.Concat(o.Columns.Hash, tagged))})
	}
	var views []*hide.View
	if p.Hides() {
		for i := range rules {
			views = append(views, scope.apply(&rules[i], record).Compile(record))
		}
	}
	return func(path string) bool {
		return slices.ContainsFunc(views, func(v *hide.View) bool { return v.Conceals(path) })
	}
}

// tagsIn adds to an output's policy tags the paths that they have in one schema, through other names, unions and recursion.
func (o *OutputSpec) tagsIn(record *model.Type, scope scope) map[string]string {
	tags := o.policy.PolicyTags
	all := maps.Clone(tags)
	for _, named := range slices.Sorted(maps.Keys(tags)) {
		rules := scope.apply(&hide.Rules{Sensitive: []string{named}}, record)
		// A field that may be the tagged one under another name gets its tag, unless the config names that field.
		rules.Allow = slices.DeleteFunc(rules.Withheld(), func(path string) bool { return tags[path] == "" && !slices.Contains(plain(o.Allow), path) })
		for _, path := range rules.Holders(record) {
			if other, isTagged := all[path]; isTagged && other != tags[named] {
				path = model.Path(path, named) // both bear on it
			}
			all[path] = tags[named]
		}
	}
	return all
}

// withoutHiddenKeys returns a learned type in which each object that is all hidden is one value, since its keys may be data.
func withoutHiddenKeys(record *model.Type, parent string, hidden func(path string) bool) (_ *model.Type, allHidden bool) {
	outline := *record
	outline.Fields = nil
	allHidden = true
	for _, f := range record.Fields {
		field := *f
		path := model.Path(parent, f.Name)
		isHidden := hidden(path)
		if isHidden && len(f.Type.Fields) > 0 {
			if field.Type, isHidden = withoutHiddenKeys(f.Type, path, hidden); isHidden {
				field.Type = model.Scalar(model.JSON)
			}
		}
		outline.Fields = append(outline.Fields, &field)
		allHidden = allHidden && isHidden
	}
	return &outline, allHidden
}

// withoutInnerKeys leaves only the top-level key in the error of a schemaless record, since the keys below it may be data.
func withoutInnerKeys(refusal error) error {
	cut := *fault.Of(refusal)
	cut.Field, _, _ = strings.Cut(cut.Field, ".")
	return &cut
}
