package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Growth lists, by dotted path, what a patch did to a schema.
type Growth struct {
	Added, Relaxed []string
	// SentPolicyTags is set when the patch named a policy tag, changed or not, or cleared one.
	SentPolicyTags bool
}

// Patch returns what the tables.patch body makes of old.
func (r Rules) Patch(old *Table, body []byte) (*Table, Growth, error) {
	next, sentSchema, err := r.merged(old, body)
	if err != nil {
		return nil, Growth{}, Refusal("Invalid JSON payload received: %w", err)
	}
	if next.Ref != old.Ref {
		return nil, Growth{}, Refusal("Cannot change the table reference")
	}
	next.Kind = old.Kind
	next.ID = old.ID
	next.Type = old.Type
	next.Location = old.Location
	next.Created = old.Created
	if err := r.CheckTable(next); err != nil {
		return nil, Growth{}, err
	}
	if partitionSpec(old) != partitionSpec(next) {
		return nil, Growth{}, Refusal("Cannot change partitioning of table %s", old.Ref)
	}
	var growth Growth
	Walk(next.Schema.Fields, func(_ string, f *Field) {
		growth.SentPolicyTags = growth.SentPolicyTags || sentSchema && f.Tagged()
	})
	if err := grow(old.Schema.Fields, next.Schema.Fields, "", &growth); err != nil {
		return nil, Growth{}, Refusal("Provided Schema does not match Table %s. %w", old.Ref, err)
	}
	return next, growth, nil
}

// merged applies a JSON merge patch: objects merge, null removes, all else replaces.
func (r Rules) merged(old *Table, body []byte) (next *Table, sentSchema bool, err error) {
	var current, patch map[string]any
	text, err := json.Marshal(old)
	if err != nil {
		return nil, false, err
	}
	if err := errors.Join(decodeExact(text, &current), decodeExact(body, &patch)); err != nil {
		return nil, false, err
	}
	if r.KeepOmitted {
		keepOmitted(current["schema"], patch["schema"])
	}
	merge(current, patch)
	if text, err = json.Marshal(current); err != nil {
		return nil, false, err
	}
	next = new(Table)
	return next, fieldsOf(patch["schema"]) != nil, json.Unmarshal(text, next)
}

// keepOmitted completes the fields of a patch's schema or RECORD from those in place.
// It works on the JSON, where a key that is null or empty differs from one left out.
func keepOmitted(current, patch any) {
	was := fieldsOf(current)
	is := fieldsOf(patch)
	for i := range min(len(was), len(is)) {
		from, _ := was[i].(map[string]any)
		to, ok := is[i].(map[string]any)
		if !ok {
			continue
		}
		for _, key := range []string{"description", "defaultValueExpression", "dataPolicies", "generatedColumn"} {
			if _, sent := to[key]; !sent && from[key] != nil {
				to[key] = from[key]
			}
		}
		keepOmitted(from, to)
	}
}

func fieldsOf(parent any) []any {
	object, _ := parent.(map[string]any)
	fields, _ := object["fields"].([]any)
	return fields
}

func decodeExact(text []byte, into *map[string]any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func merge(current, patch map[string]any) {
	for key, change := range patch {
		switch change := change.(type) {
		case nil:
			delete(current, key)
		case map[string]any:
			object, ok := current[key].(map[string]any)
			if !ok {
				object = map[string]any{}
				current[key] = object
			}
			merge(object, change)
		default:
			current[key] = change
		}
	}
}

func partitionSpec(t *Table) string {
	switch {
	case t.TimePartitioning != nil:
		return t.TimePartitioning.Type + " " + strings.ToLower(t.TimePartitioning.Field)
	case t.RangePartitioning != nil:
		return fmt.Sprint(*t.RangePartitioning)
	}
	return ""
}

func grow(old, next []*Field, prefix string, growth *Growth) error {
	for i, was := range old {
		path := prefix + was.Name
		if i >= len(next) || next[i].Name != was.Name {
			if Find(next, was.Name) < 0 {
				return Refusal("Field %s is missing in new schema", path)
			}
			return Refusal("Field %s has changed position or case; new fields go at the end", path)
		}
		is := next[i]
		from := typeSpec(was)
		to := typeSpec(is)
		if from != to {
			return Refusal("Field %s has changed type from %s to %s", path, from, to)
		}
		from = cmp.Or(was.Mode, Nullable)
		to = cmp.Or(is.Mode, Nullable)
		switch {
		case from == Required && to == Nullable:
			growth.Relaxed = append(growth.Relaxed, path)
		case from != to:
			return Refusal("Field %s has changed mode from %s to %s", path, from, to)
		}
		inherit(was, is, growth)
		if err := grow(was.Fields, is.Fields, path+".", growth); err != nil {
			return err
		}
	}
	for _, added := range next[len(old):] {
		if added.Mode == Required && len(old) > 0 {
			return Refusal("Cannot add required fields to an existing schema. (field: %s)", prefix+added.Name)
		}
		growth.Added = append(growth.Added, prefix+added.Name)
	}
	return nil
}

func typeSpec(f *Field) string {
	switch {
	case f.MaxLength != 0:
		return fmt.Sprintf("%s(%d)", f.Type, f.MaxLength)
	case f.Precision != 0:
		return fmt.Sprintf("%s(%d, %d)", f.Type, f.Precision, f.Scale)
	case f.Picoseconds():
		return f.Type + "(12)"
	case f.Type == Range:
		return "RANGE<" + f.RangeElement.Type + ">"
	}
	return f.Type
}

// inherit keeps the attributes that survive being left out of a patch.
func inherit(was, is *Field, growth *Growth) {
	switch {
	case is.PolicyTags == nil || is.PolicyTags.Names == nil:
		is.PolicyTags = was.PolicyTags
	case len(is.PolicyTags.Names) == 0:
		is.PolicyTags = nil
		growth.SentPolicyTags = growth.SentPolicyTags || was.Tagged()
	}
	if is.GovernanceTags == nil {
		is.GovernanceTags = was.GovernanceTags
	}
}
