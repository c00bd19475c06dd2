package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/tool/lock"
)

// TopicPlan is what a topic output would write, and what keeps it from that.
type TopicPlan struct {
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

	output *output
	file   *descriptor.Target
}

// Review checks each topic output against its subject and every source schema, and says what each output
// of either kind receives. It changes nothing. Call it after Plan, which says how tables are read.
func (p *Pipeline) Review(ctx context.Context) (plans []*TopicPlan, grants []lock.Grant, err error) {
	if len(p.outputs) == 0 {
		return nil, nil, nil
	}
	sources, err := p.sourcesByOutput(ctx)
	if err != nil {
		return nil, nil, err
	}
	framed, err := p.framedBesideFile(ctx)
	if err != nil {
		return nil, nil, err
	}
	for i, o := range p.outputs {
		grant := lock.Grant{Pipeline: p.Name(), Output: o.name, Unknown: len(sources[i]) == 0}
		if o.slice == nil {
			grantTable(&grant, o, slices.Concat(sources[i], framed))
		} else {
			plan := &TopicPlan{
				Pipeline: p.Name(), Topic: o.slice.Topic, Subject: o.slice.Subject, Unknown: grant.Unknown,
				Breaking: []string{}, Unfilled: []string{}, output: o,
			}
			if err := p.planSlice(ctx, plan, &grant, sources[i]); err != nil {
				return nil, nil, fmt.Errorf("output %s: %w", o.name, err)
			}
			plans = append(plans, plan)
			grantEnvelope(&grant, o, true, true)
		}
		grants = append(grants, grant)
	}
	return plans, grants, nil
}

func grantTable(grant *lock.Grant, o *output, sources []source) {
	for _, s := range sources {
		record := o.sees(s.schema).Type()
		o.rules.Compile(record).Leaves(record, grant.Add)
	}
	if o.upsert != nil && slices.ContainsFunc(sources, func(s source) bool { return !s.schema.HasFields(o.upsert.PrimaryKey) }) {
		grant.Add("(key)", false)
	}
	grantEnvelope(grant, o, o.policy.Metadata.Key, o.policy.Metadata.Headers)
}

func grantEnvelope(grant *lock.Grant, o *output, takesKey, takesHeaders bool) {
	if takesKey && o.forward.Key {
		grant.Add("(key)", false)
	}
	if takesHeaders && o.forward.AllHeaders {
		grant.Add("(headers)", false)
	} else if takesHeaders {
		for _, name := range o.forward.Headers {
			grant.Add("(header "+name+")", false)
		}
	}
}

func (p *Pipeline) planSlice(ctx context.Context, plan *TopicPlan, grant *lock.Grant, sources []source) error {
	o := plan.output
	if o.slice.Schema.File != "" {
		if err := p.planFile(ctx, plan); err != nil {
			return err
		}
	}
	if plan.Register {
		plan.check("the file", plan.file, grant, sources)
		if o.slice.Version == 0 {
			return nil
		}
	}
	numbers, err := p.versionsOf(ctx, o)
	var target *descriptor.Target
	if err == nil {
		plan.Version = numbers[len(numbers)-1]
		target, err = p.targetOf(ctx, o, plan.Version)
	}
	switch id := fault.Of(err).ID; {
	case err == nil:
		plan.check(fmt.Sprintf("version %d", plan.Version), target, grant, sources)
	case id == fault.NotFound && plan.Register && p.comesNext(ctx, o):
	case id == fault.NotFound || id == fault.BadSchema:
		plan.Breaking = append(plan.Breaking, err.Error())
	default:
		return err
	}
	return nil
}

// comesNext reports whether the pinned version is the one that the output's file would get.
func (p *Pipeline) comesNext(ctx context.Context, o *output) bool {
	numbers, err := p.source.Versions(ctx, o.slice.Subject)
	return err == nil && o.slice.Version == slices.Max(append(numbers, 0))+1
}

func (p *Pipeline) planFile(ctx context.Context, plan *TopicPlan) (err error) {
	if plan.file, err = readTarget(ctx, plan.output); err != nil {
		return err
	}
	registration, err := p.source.Check(ctx, plan.Subject, plan.file)
	plan.Unjudged = registration.PendingImports
	plan.Register = registration.Number == 0
	if err == nil && !registration.Compatible {
		plan.Breaking = append(plan.Breaking, "the subject's own history refuses the file: "+strings.Join(registration.Messages, "; "))
	}
	return err
}

func readTarget(ctx context.Context, o *output) (*descriptor.Target, error) {
	s := o.slice.Schema
	return descriptor.ReadTarget(ctx, descriptor.Location{File: s.File, Message: s.Message, ImportPaths: s.ImportPaths})
}

// check projects every source to a target.
func (t *TopicPlan) check(name string, target *descriptor.Target, grant *lock.Grant, sources []source) {
	var unfilled []string
	projected := false
	objected := map[string]bool{}
	for _, s := range slices.Backward(sources) {
		projection, err := s.schema.Project(target, t.output.through(t.output.rules.Compile(s.schema.Type())))
		if err == nil {
			for _, flow := range projection.Fields() {
				grant.Add(flow.Source, flow.Hashed)
			}
			if !projected {
				projected = true
				unfilled = slices.Clone(projection.Unfilled())
			}
			unfilled = slices.DeleteFunc(unfilled, func(field string) bool { return !slices.Contains(projection.Unfilled(), field) })
			err = forbidden(projection)
		}
		if err != nil && !objected[err.Error()] {
			objected[err.Error()] = true
			t.Breaking = append(t.Breaking, fmt.Sprintf("%s, against %s: %v", name, s.origin, err))
		}
	}
	t.Unfilled = appendNew(t.Unfilled, unfilled...)
}

// ApplyTopics registers the files of some plans from Review, and creates their topics.
func (p *Pipeline) ApplyTopics(ctx context.Context, plans []*TopicPlan) error {
	for _, plan := range plans {
		if len(plan.Breaking) > 0 {
			return errors.New("a plan that is breaking cannot be applied")
		}
		if plan.Register {
			version, err := p.source.Register(ctx, plan.Subject, plan.file)
			if err != nil {
				return fmt.Errorf("register %s: %w", plan.output.slice.Schema.File, err)
			}
			if plan.Version == 0 {
				plan.Version = version.Number
			}
		}
		if err := persist(ctx, func() error { return plan.output.slice.topic.Prepare(ctx, true) }); err != nil {
			return err
		}
	}
	return nil
}
