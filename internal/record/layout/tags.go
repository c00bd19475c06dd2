package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
