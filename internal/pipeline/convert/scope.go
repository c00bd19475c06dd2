package convert

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// scope is all that decides, besides the config, what is hidden in some records.
type scope struct {
	relatives descriptor.Relatives
	// learned says that their schema was inferred, and boxed that its field `value` holds the whole record.
	learned, boxed bool
	// lone is as in writerKey.
	lone     bool
	pipeline *config.Pipeline
}

// history returns nil for a pipeline in which no other version can hide a field.
func (s *Source) history(topic string) *descriptor.History {
	p := s.Config
	paths := slices.Clone(p.Sensitive.Fields)
	for _, o := range p.Outputs {
		paths = slices.Concat(paths, o.Columns.Drop, o.Columns.Hash)
		for path := range o.Columns.PolicyTags {
			paths = append(paths, path)
		}
	}
	if len(paths)+len(p.Sensitive.Tags) == 0 {
		return nil
	}
	// A new version can hide a field of the older ones only by a tag, or by a path that those lack.
	isOptional := func(path string) bool { return strings.HasSuffix(path, config.Optional) }
	history := s.Schemas.History(topic, plain(p.Sensitive.Tags), len(p.Sensitive.Tags) > 0 || slices.ContainsFunc(paths, isOptional))
	history.AsBeast = slices.ContainsFunc(p.Outputs, func(o config.Output) bool { return o.Values == config.BeastValues })
	return history
}

// scopeOf looks up a schema's other versions in a history, which may be nil.
func (s *Source) scopeOf(ctx context.Context, history *descriptor.History, schema *descriptor.Schema) (found scope, err error) {
	found = scope{pipeline: s.Config, learned: schema.Learned(), boxed: !schema.Learned() && hide.IsBox(schema.Type())}
	if history == nil {
		return found, nil
	}
	found.relatives, err = history.Relatives(ctx, schema)
	return found, err
}

// checkedScope is scopeOf, but it returns a hold while a path or a tag is in no schema.
func (s *Source) checkedScope(ctx context.Context, history *descriptor.History, schema *descriptor.Schema) (scope, error) {
	found, err := s.scopeOf(ctx, history, schema)
	if err != nil {
		return found, err
	}
	if err := s.RequirePaths(ctx, schema, found.schemas()...); err != nil {
		return found, err
	}
	// The version that ended a hold may be newer than the history, and it says what to hide.
	if askedAt := s.unresolved.askedAt.Load(); history != nil && askedAt != nil {
		if err := history.Refresh(ctx, *askedAt); err != nil {
			return found, err
		}
	}
	if history == nil || history.Revision() == found.relatives.Revision {
		return found, nil
	}
	return s.scopeOf(ctx, history, schema)
}

// FindVersions looks up the other versions of some of a topic's schemas, which View and Project then go by.
func (s *Source) FindVersions(ctx context.Context, topic string, lists ...[]KnownSchema) (err error) {
	history := s.history(topic)
	for _, schemas := range lists {
		for i := range schemas {
			if schemas[i].scope, err = s.scopeOf(ctx, history, schemas[i].Schema); err != nil {
				return err
			}
			s.unresolved.strike(schemas[i].scope.schemas()...)
		}
	}
	return nil
}

// View returns what the output sees of a schema's records.
func (o *OutputSpec) View(known KnownSchema) *hide.View {
	record := o.Sees(known.Schema).Type()
	return known.scope.apply(o.Hiding, record).Compile(record)
}

func (s scope) schemas() []*descriptor.Schema {
	return slices.Concat(s.relatives.Versions, s.relatives.Others)
}

// apply returns rules as they hold for a record type in this scope. It returns nil for nil rules.
func (s scope) apply(rules *hide.Rules, record *model.Type) *hide.Rules {
	if rules == nil {
		return nil
	}
	scoped := *rules
	scoped.Boxed = s.boxed
	scoped.Learned = s.learned
	if s.learned {
		scoped.Drop = s.likelyMeant(rules.Drop, false)
		scoped.Hash = s.likelyMeant(rules.Hash, true)
		scoped.Sensitive = s.likelyMeant(rules.Sensitive, true)
		scoped.Allow = s.likelyMeant(rules.Allow, true)
	}
	return scoped.Across(record, hide.Versions{Own: typesOf(s.relatives.Versions), Others: typesOf(s.relatives.Others)})
}

func typesOf(schemas []*descriptor.Schema) (types []*model.Type) {
	for _, schema := range schemas {
		types = append(types, schema.Type())
	}
	return types
}

// changeImage starts a path that goes through a change event to its row.
var changeImage = regexp.MustCompile(`(?i)^(payload\.)?(after|before)\.`)

// collisionSuffix ends the name of a column whose key lost the plain name to another.
var collisionSuffix = regexp.MustCompile(`_[0-9a-f]{8}$`)

// likelyMeant adds to some paths those that their author may have meant, since no schema can show a slip in
// schemaless JSON. A path may start at a change event, or be spelt as the table's columns are.
func (s scope) likelyMeant(paths []string, byRename bool) []string {
	all := slices.Clone(paths)
	for _, path := range paths {
		if s.pipeline.Envelope == config.Debezium {
			all = append(all, changeImage.ReplaceAllString(path, ""))
		}
	}
	for _, path := range all {
		names := strings.Split(path, ".")
		for i, name := range names {
			names[i] = layout.MendName(collisionSuffix.ReplaceAllString(name, ""))
		}
		all = append(all, strings.Join(names, "."))
		if byRename {
			all = append(all, s.renamedTo(path)...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// renamedTo returns the paths that some output's columns.rename turns into this one.
func (s scope) renamedTo(path string) (originals []string) {
	for _, o := range s.pipeline.Outputs {
		for original, name := range o.Columns.Rename {
			renamed := original[:strings.LastIndexByte(original, '.')+1] + name
			if rest, isBelow := strings.CutPrefix(strings.ToLower(path)+".", strings.ToLower(renamed)+"."); isBelow {
				originals = append(originals, strings.TrimSuffix(original+"."+rest, "."))
			}
		}
	}
	return originals
}
