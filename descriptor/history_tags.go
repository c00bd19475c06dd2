package descriptor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/registry"
)

// This file deals with the tags that are in no compiled version of a schema's own subject.

// tagIn returns one of the history's tags that a version may have, by its text alone, or nothing.
func (h *History) tagIn(v *Version) string {
	texts := append(slices.Concat(slices.Collect(maps.Values(v.found.Tags))...), v.found.Text)
	for _, reference := range v.found.References {
		texts = append(texts, reference.Text)
	}
	all := strings.ToLower(strings.Join(texts, " "))
	for _, tag := range h.tags {
		if strings.Contains(all, strings.ToLower(tag)) {
			return tag
		}
	}
	return ""
}

// requireReadableTags returns a hold for a version that may hide a field, and does not compile.
func (h *History) requireReadableTags(v *Version) error {
	if v.entry.unusable == nil || h.tagIn(v) == "" {
		return nil
	}
	cause, _ := fault.Explain(v.entry.unusable)
	return fault.Hold(fault.BadSchema, fmt.Errorf("weir cannot tell which fields %s tags %s: %s", v.name, h.tagIn(v), cause),
		"register those tags in a version that weir can use, and delete this one permanently; or list the fields under sensitive.fields in place of the tag")
}

// update is a registered schema, and a version of a subject that it refers to.
type update struct {
	schema     *registry.Schema
	referenced *Version
}

// withOtherReferences returns a schema as it would be with each tagged version of the subjects that it refers to.
// So a tag on a shared type holds before the schemas that use the type have moved to that version.
func (h *History) withOtherReferences(ctx context.Context, schema *Schema, own *Version) (updated []*Schema, err error) {
	referrer := own
	if versions := h.subjects[h.subject]; own == nil && len(versions) > 0 {
		referrer = versions[len(versions)-1]
	}
	if referrer == nil || len(h.tags) == 0 {
		return nil, nil
	}
	for at, reference := range referrer.found.References {
		if _, isRead := h.referenced[reference.Subject]; !isRead {
			if err := h.readInto(ctx, h.referenced, reference.Subject); err != nil {
				return nil, err
			}
		}
		for _, version := range h.referenced[reference.Subject] {
			key := update{referrer.found, version}
			if version.found.Text == reference.Text && len(version.found.Tags) == 0 || h.tagIn(version) == "" {
				continue
			}
			if h.updates[key] == nil {
				found := withReference(referrer.found, at, version.found)
				compiled, err := h.source.registered.compile(ctx, found, version.name)
				if err != nil {
					return nil, err
				}
				h.updates[key] = &Version{found: found, entry: compiled}
			}
			// It does not compile if that version lacks the type that the schema uses, and so has no tag on it.
			if other, _ := h.updates[key].counterpart(schema, own); other != nil {
				updated = append(updated, h.source.Unwrap(other))
			}
		}
	}
	return updated, nil
}

// withReference returns a schema in which another takes the place of the reference at an index.
func withReference(schema *registry.Schema, at int, other *registry.Schema) *registry.Schema {
	replacement := registry.Reference{Name: schema.References[at].Name, Text: other.Text}
	changed := &registry.Schema{Type: schema.Type, Text: schema.Text, Tags: map[string][]string{}}
	named := map[string]bool{}
	for _, reference := range slices.Concat(schema.References[:at], other.References, []registry.Reference{replacement}, schema.References[at+1:]) {
		if !named[reference.Name] {
			named[reference.Name] = true
			changed.References = append(changed.References, reference)
		}
	}
	maps.Copy(changed.Tags, other.Tags)
	return changed
}
