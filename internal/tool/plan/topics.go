package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/lock"
)

// Topic is what a topic output would write, and what keeps it from that.
type Topic struct {
	Pipeline string `json:"pipeline"`
	Topic    string `json:"topic"`
	Subject  string `json:"subject"`
	// Register says that the output's file is no version of the subject yet.
	Register bool `json:"register"`
	// Version is the one that the output will write, or 0 if that is the file.
	Version  int      `json:"version"`
	Breaking []string `json:"breaking"`
	// Unfilled has the target's fields that no version of the source fills.
	Unfilled []string `json:"unfilled"`
	// Unjudged has the imports that are not registered yet. While there are any, the registry cannot judge the file.
	Unjudged []string `json:"unregistered_imports,omitempty"`
	// Unknown is set when no source schema was found to check against.
	Unknown bool `json:"unknown,omitempty"`

	source *convert.Source
	output *convert.OutputSpec
	file   *descriptor.Target
}

// Review checks each topic output against its subject and every source schema, and says what each
// output of either kind receives. It changes nothing. Schemaless JSON takes its types from tables.
func Review(ctx context.Context, d *convert.Definition, tables *table.Client) (plans []*Topic, grants []lock.Grant, err error) {
	if len(d.Outputs) == 0 {
		return nil, nil, nil
	}
	topics, err := d.Topics(ctx)
	if err != nil {
		return nil, nil, err
	}
	schemas, err := schemasByOutput(ctx, d, topics, tables)
	if err != nil {
		return nil, nil, err
	}
	framed, err := registeredBesideFile(ctx, d, topics)
	if err != nil {
		return nil, nil, err
	}
	for i, o := range d.Outputs {
		grant := lock.Grant{Pipeline: d.Name(), Output: o.Name, Root: d.Config.Root, Unknown: len(schemas[i]) == 0}
		if convert.IsTable(o) {
			grantTable(&grant, o, slices.Concat(schemas[i], framed))
		} else {
			t := &Topic{
				Pipeline: d.Name(), Topic: o.Topic, Subject: o.Subject, Unknown: grant.Unknown,
				Breaking: []string{}, Unfilled: []string{}, source: d.Source, output: o,
			}
			if err := t.plan(ctx, &grant, schemas[i]); err != nil {
				return nil, nil, fmt.Errorf("output %s: %w", o.Name, err)
			}
			plans = append(plans, t)
			grantEnvelope(&grant, o, true, true)
		}
		grants = append(grants, grant)
	}
	return plans, grants, nil
}

func grantTable(grant *lock.Grant, o *convert.OutputSpec, schemas []convert.KnownSchema) {
	for _, s := range schemas {
		record := o.Sees(s.Schema).Type()
		o.View(s).Leaves(record, grant.Add)
		if o.Mode == config.Upsert && !s.HasFields(o.PrimaryKey) {
			grant.Add("(key)", false)
		}
		key, headers := o.EachRead(s, grant.Add)
		grantEnvelope(grant, o, key, headers)
	}
	grantEnvelope(grant, o, o.Metadata.Key, o.Metadata.Headers)
}

func grantEnvelope(grant *lock.Grant, o *convert.OutputSpec, takesKey, takesHeaders bool) {
	if takesKey && o.Forwarded.Key {
		grant.Add("(key)", false)
	}
	if takesHeaders && o.Forwarded.AllHeaders {
		grant.Add("(headers)", false)
	} else if takesHeaders {
		for _, name := range o.Forwarded.Headers {
			grant.Add("(header "+name+")", false)
		}
	}
}

func (t *Topic) plan(ctx context.Context, grant *lock.Grant, schemas []convert.KnownSchema) error {
	if t.output.Schema.File != "" {
		if err := t.planFile(ctx); err != nil {
			return err
		}
	}
	if t.Register {
		t.check("the file", t.file, grant, schemas)
		if t.output.Version == 0 {
			return nil
		}
	}
	numbers, err := t.source.TargetVersions(ctx, t.output)
	var target *descriptor.Target
	if err == nil {
		t.Version = numbers[len(numbers)-1]
		target, err = t.source.Target(ctx, t.output, t.Version)
	}
	switch id := fault.Of(err).ID; {
	case err == nil:
		t.check(fmt.Sprintf("version %d", t.Version), target, grant, schemas)
	case id == fault.NotFound && t.Register && t.pinsNextVersion(ctx):
	case id == fault.NotFound || id == fault.BadSchema:
		t.Breaking = append(t.Breaking, err.Error())
	default:
		return err
	}
	return nil
}

// pinsNextVersion reports whether the pinned version is the one that the output's file would get.
func (t *Topic) pinsNextVersion(ctx context.Context) bool {
	numbers, err := t.source.Schemas.Versions(ctx, t.Subject)
	return err == nil && t.output.Version == slices.Max(append(numbers, 0))+1
}

func (t *Topic) planFile(ctx context.Context) (err error) {
	if t.file, err = t.output.ReadTarget(ctx); err != nil {
		return err
	}
	registration, err := t.source.Schemas.Check(ctx, t.Subject, t.file)
	t.Unjudged = registration.PendingImports
	t.Register = registration.Number == 0
	if err == nil && !registration.Compatible {
		t.Breaking = append(t.Breaking, "the subject's own history refuses the file: "+strings.Join(registration.Messages, "; "))
	}
	return err
}

// check projects every source schema to a target.
func (t *Topic) check(name string, target *descriptor.Target, grant *lock.Grant, schemas []convert.KnownSchema) {
	var unfilled []string
	projected := false
	objected := map[string]bool{}
	for _, s := range slices.Backward(schemas) {
		projection, err := t.output.Project(s, target)
		if err == nil {
			for _, flow := range projection.Fields() {
				grant.Add(flow.Source, flow.Hashed)
			}
			if !projected {
				projected = true
				unfilled = slices.Clone(projection.Unfilled())
			}
			unfilled = slices.DeleteFunc(unfilled, func(field string) bool { return !slices.Contains(projection.Unfilled(), field) })
			err = convert.Forbidden(projection)
		}
		if err != nil && !objected[err.Error()] {
			objected[err.Error()] = true
			t.Breaking = append(t.Breaking, fmt.Sprintf("%s, against %s: %v", name, s.Origin, err))
		}
	}
	t.Unfilled = appendNew(t.Unfilled, unfilled...)
}

// apply registers the output's file, and creates its topic.
func (t *Topic) apply(ctx context.Context) error {
	if t.Register {
		version, err := t.source.Schemas.Register(ctx, t.Subject, t.file)
		if err != nil {
			return fmt.Errorf("register %s: %w", t.output.Schema.File, err)
		}
		t.Version = cmp.Or(t.Version, version.Number)
	}
	return fault.Persist(ctx, func() error { return t.Reach(ctx, true) })
}

// Reach says why the topic could not be written. With create it makes one that is missing.
func (t *Topic) Reach(ctx context.Context, create bool) error {
	producer := t.source.Producer(t.output)
	defer producer.Close()
	return producer.Prepare(ctx, create)
}
