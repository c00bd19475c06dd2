package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/model"
)

// This file keeps a record's key, which may be a hidden field's value, out of an upsert table's primary key.

// checkKeyColumns returns a hold if a column of the primary key would show what the output may not have.
// The rules are the output's as they hold for the value's schema.
func (o *OutputSpec) checkKeyColumns(value *descriptor.Schema, primaryKey []string, rules *hide.Rules) error {
	if o.Hiding == nil && len(o.policy.PolicyTags) == 0 {
		return nil
	}
	for _, name := range primaryKey {
		// A delete has only its key, so the config's own paths must say how that is treated.
		alone := &model.Type{Kind: model.Record, Fields: []*model.Field{{Name: name, Type: model.Scalar(model.String)}}}
		byPath, _ := o.Hiding.Compile(alone).Root().Field(0)
		cell := slices.IndexFunc(value.Type().Fields, func(f *model.Field) bool { return f.Name == name })
		isProtected := byPath == hide.Hashed || o.Hiding == nil && len(o.policy.TagsOn(name)) > 0
		if cell < 0 && !isProtected && !slices.Contains(o.Forward, "key") {
			return fault.Hold(fault.ForbiddenField,
				fmt.Errorf("the record has no field %s, so that column would come from the record's key, which may hold what this output hides or tags", name),
				fmt.Sprintf("if the key holds nothing hidden, add forward: [key]; otherwise list %s under columns.hash and set columns.hash_key, or choose another primary_key", name))
		}
		if cell < 0 {
			continue
		}
		if inValue, _ := rules.Compile(value.Type()).Root().Field(cell); inValue == hide.Hashed && byPath != hide.Hashed {
			return fault.Hold(fault.ForbiddenField,
				fmt.Errorf("the primary key's field %s is hashed only under another name, so a delete would not find its row", name),
				fmt.Sprintf("list %s under columns.hash", name))
		}
	}
	return nil
}

// viewOfChange compiles what the output sees of one kind of change.
func (o *upsertOutput) viewOfChange(t *topicSchemas, kind changeKind, keyed *descriptor.Keyed) (*outputSchema, error) {
	s := &outputSchema{topic: t, schema: keyed.Schema, keyed: keyed, hiding: o.Hiding}
	if !kind.deletes {
		s.scope = kind.writer.scope
		s.hiding = kind.writer.hiding
		s.shaping = kind.writer.shaping
		if err := o.checkUpsert(t, kind, keyed); err != nil {
			return nil, err
		}
	}
	s.view = s.hiding.Compile(keyed.Schema.Type())
	return s, nil
}

// checkUpsert applies checkKeyColumns to one kind of upsert. Where the topic's other records have
// the primary key's fields, one that lacks them is at fault itself, and must not stop the rest.
func (o *upsertOutput) checkUpsert(t *topicSchemas, kind changeKind, keyed *descriptor.Keyed) error {
	for _, c := range o.added {
		if slices.ContainsFunc(keyed.PrimaryKey, func(name string) bool { return strings.EqualFold(name, c.name) }) {
			cause := fmt.Errorf("%s replaces a field of the primary key, so a delete would not find its row", c.key)
			return &OutputError{Output: o.OutputSpec, Err: fault.Hold(fault.SchemaConflict, cause, "give the added column another name")}
		}
	}
	hasKey := kind.value.HasFields(keyed.PrimaryKey)
	if hasKey {
		t.keysInValues.Store(strings.Join(keyed.PrimaryKey, ","), true)
	}
	err := o.checkKeyColumns(kind.value, keyed.PrimaryKey, kind.writer.hiding)
	if err == nil {
		return nil
	}
	if !hasKey && t.hasSeenInValues(keyed.PrimaryKey) {
		refusal := *fault.Of(err)
		refusal.Class = fault.BadRecord
		refusal.ID = fault.NoKey
		return &refusal
	}
	return &OutputError{Output: o.OutputSpec, Err: err}
}

// hasSeenInValues reports whether a schema of the topic has a primary key's fields, even one that has been evicted.
func (t *topicSchemas) hasSeenInValues(primaryKey []string) bool {
	_, isSeen := t.keysInValues.Load(strings.Join(primaryKey, ","))
	t.mu.RLock()
	defer t.mu.RUnlock()
	for other := range t.writers {
		isSeen = isSeen || other.schema.HasFields(primaryKey)
	}
	return isSeen
}
