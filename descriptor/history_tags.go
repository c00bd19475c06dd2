package descriptor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/lru"
)

// This file deals with the tags that are in no compiled version of a schema's own subject.

// tagIn returns one of the history's tags that a version may have, by its text alone, or nothing.
func (h *History) tagIn(found *registry.Schema) string {
	texts := append(slices.Concat(slices.Collect(maps.Values(found.Tags))...), found.Text)
	for _, reference := range found.References {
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
func (h *History) requireReadableTags(ctx context.Context, v *pastVersion, subject string) error {
	if v.tag == "" {
		return nil
	}
	e, err := h.compile(ctx, v)
	if err != nil || e.unusable == nil {
		return err
	}
	cause, _ := fault.Explain(e.unusable)
	return fault.Hold(fault.BadSchema, fmt.Errorf("weir cannot tell which fields version %d of subject %q tags %s: %s", v.number, subject, v.tag, cause),
		"register those tags in a version that weir can use, and delete this one permanently; or list the fields under sensitive.fields in place of the tag")
}

// update is a registered schema, and a version of a subject that it refers to.
type update struct {
	schema     lru.Key
	referenced *pastVersion
}

// withOtherReferences returns a schema as it would be with each tagged version of the subjects that it refers to.
// So a tag on a shared type holds before the schemas that use the type have moved to that version.
func (h *History) withOtherReferences(ctx context.Context, schema *Schema) (updated []*Schema, err error) {
	if len(h.tags) == 0 {
		return nil, nil
	}
	referrer, referrerKey, err := h.referrerFor(schema)
	if referrer == nil {
		return nil, err
	}
	place := placeOf(schema)
	for at, reference := range referrer.References {
		if _, isRead := h.referenced[reference.Subject]; !isRead {
			if err := h.readInto(ctx, h.referenced, reference.Subject); err != nil {
				return nil, err
			}
		}
		text := sha256.Sum256([]byte(reference.Text))
		for _, version := range h.referenced[reference.Subject] {
			key := update{referrerKey, version}
			if version.text == text && !version.hasMetadata || version.tag == "" {
				continue
			}
			if h.updates[key] == nil {
				found, err := h.source.registered.client.Unpack(version.packed)
				if err != nil {
					return nil, err
				}
				h.updates[key] = h.pastVersionOf(withReference(referrer, at, found), 0)
				h.packedBytes += h.updates[key].bytes()
			}
			other, _, err := h.counterpart(ctx, h.updates[key], place, schema.entry)
			if err != nil {
				return nil, err
			}
			// It does not compile if that version lacks the type that the schema uses, and so has no tag on it.
			if other != nil {
				updated = append(updated, other)
			}
		}
	}
	return updated, nil
}

// referrerFor returns the registered schema whose references count: a schema's own, or else the topic's latest, or nil.
func (h *History) referrerFor(schema *Schema) (*registry.Schema, lru.Key, error) {
	if own := schema.entry; own != nil {
		return own.found, own.key, nil
	}
	versions := h.subjects[h.subject]
	if len(versions) == 0 {
		return nil, 0, nil
	}
	latest := versions[len(versions)-1]
	found, err := h.source.registered.client.Unpack(latest.packed)
	return found, lru.KeyOf(latest), err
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
