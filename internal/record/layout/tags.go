package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// TagsOn returns the policy tags that bear on a field: its own or else its nearest parent's, and those of the fields in it.
func (p *Policy) TagsOn(path string) (tags []string) {
	path = strings.ToLower(path) + "."
	var nearest, inherited string
	for named, tag := range p.PolicyTags {
		named = strings.ToLower(named) + "."
		switch {
		case strings.HasPrefix(path, named) && len(named) > len(nearest):
			nearest = named
			inherited = tag
		case strings.HasPrefix(named, path):
			tags = append(tags, tag)
		}
	}
	if inherited != "" {
		tags = append(tags, inherited)
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// tagsAt returns the policy tags that bear on a place: the one that it inherits, or else those of the config.
func (b *binder) tagsAt(at place) []string {
	if at.policyTag != "" {
		return []string{at.policyTag}
	}
	return b.policy.TagsOn(at.fieldPath)
}

// guards reports whether a field's values must stay out of the rescue column, for a tag in the config or
// one on the table. The field's column may be nil.
func (b *binder) guards(column *Column, at place) bool {
	return len(b.policy.TagsOn(at.fieldPath)) > 0 || at.policyTag != "" && at.policyTag != b.rescueTag || column != nil && column.hasTagBut(b.rescueTag)
}

// HasTags reports whether any of the table's columns has a policy tag, whoever set it.
func (b *Binding) HasTags() bool { return (&Column{Fields: b.Columns}).hasTagBut("") }

// IsRescueOpen reports whether the table has a policy tag that its rescue column lacks.
func (b *Binding) IsRescueOpen() bool { return (&Column{Fields: b.Columns}).hasTagBut(b.rescueTag) }

// hasTagBut reports whether the column, or one in it, has a policy tag other than this one.
func (c *Column) hasTagBut(tag string) bool {
	return c.PolicyTag != "" && c.PolicyTag != tag || slices.ContainsFunc(c.Fields, func(field *Column) bool { return field.hasTagBut(tag) })
}

// inherit takes over the policy tag of a column, or of one in it, for a column that gets the same field's values.
func (p *place) inherit(column *Column) {
	p.policyTag = cmp.Or(column.PolicyTag, p.policyTag)
	for _, field := range column.Fields {
		p.inherit(field)
	}
}

// tag makes sure that a column gets its policy tag before any row is written. It never replaces an existing tag.
func (b *binder) tag(column *Column, at place) {
	switch tags := b.tagsAt(at); {
	case column.PolicyTag != "":
	case len(tags) > 1:
		b.misconfigured(fmt.Sprintf("column %s would need %d policy tags, and can have one", at.columnPath, len(tags)), "give the fields in it the same tag")
	case !b.mayGrow:
		b.misconfigured(fmt.Sprintf("column %s lacks its policy tag", at.columnPath), "set the tag in BigQuery, or set evolve: true")
	default:
		column.PolicyTag = tags[0]
		column.SetsTag = true
		if !at.isNew {
			b.Changes = append(b.Changes, Change{Path: at.columnPath, Column: column, Tag: true})
		}
	}
}

// TagsByPath returns the policy tags that some columns have, by their dotted paths.
func TagsByPath(columns []*Column) map[string]string {
	tags := map[string]string{}
	for _, column := range columns {
		if column.PolicyTag != "" {
			tags[column.Name] = column.PolicyTag
		}
		for path, tag := range TagsByPath(column.Fields) {
			tags[model.Path(column.Name, path)] = tag
		}
	}
	return tags
}
