// Package plan says what a config's schemas need of its tables and subjects, and makes those changes.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/lock"
)

// ErrBreaking says that a plan has a change which weir cannot or may not make.
var ErrBreaking = errors.New("the change is breaking")

// Plan is what some pipelines need.
type Plan struct {
	Tables []*Table
	Topics []*Topic
	// Grants says what each output receives. Without Options.Fields it leaves out the pipelines that have only tables.
	Grants []lock.Grant
}

// Options say what to plan.
type Options struct {
	// Tables is where the present tables are read. With nil, it is taken that none exists.
	Tables *table.Client
	// Proposal, if set, is a schema to plan on top of the present ones. It is for a single pipeline.
	Proposal *descriptor.Location
	// Offline says that Tables is nil because BigQuery is not to be asked.
	Offline bool
	// Fields asks for every output's grant.
	Fields bool
}

// Make changes nothing.
func Make(ctx context.Context, definitions []*convert.Definition, options Options) (_ *Plan, err error) {
	rehearsal := table.Rehearse(options.Tables)
	p := &Plan{}
	if p.Tables, err = allTables(ctx, definitions, rehearsal); err != nil {
		return nil, err
	}
	if options.Proposal != nil {
		source, err := definitions[0].Reopen(ctx, options.Proposal)
		if err != nil {
			return nil, fault.Misuse{Err: fmt.Errorf("read --schema as %s, the pipeline's format: %w", source.Config.Format, err)}
		}
		definitions = []*convert.Definition{{Source: source, Outputs: definitions[0].Outputs}}
		if err := p.propose(ctx, definitions[0], rehearsal, options.Offline); err != nil {
			return nil, err
		}
	}
	for _, d := range definitions {
		if !options.Fields && !HasTopicOutputs(d) {
			continue
		}
		topics, grants, err := Review(ctx, d, rehearsal)
		if err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", d.Name(), err)
		}
		p.Topics = append(p.Topics, topics...)
		p.Grants = append(p.Grants, grants...)
	}
	return p, nil
}

// HasTopicOutputs reports whether any of a pipeline's outputs is a topic.
func HasTopicOutputs(d *convert.Definition) bool {
	return len(d.Select(convert.IsTable)) < len(d.Outputs)
}

func allTables(ctx context.Context, definitions []*convert.Definition, tables *table.Client) (all []*Table, err error) {
	for _, d := range definitions {
		planned, err := Tables(ctx, d, tables)
		all = append(all, planned...)
		if err != nil {
			return all, fmt.Errorf("pipeline %s: %w", d.Name(), err)
		}
	}
	return all, nil
}

// propose plans a pipeline with another schema, on top of the present ones, whose doubts are not that schema's doing.
func (p *Plan) propose(ctx context.Context, d *convert.Definition, rehearsal *table.Client, offline bool) error {
	proposed, err := Tables(ctx, d, rehearsal)
	if err != nil {
		return err
	}
	if len(proposed) == 0 && !HasTopicOutputs(d) {
		return fmt.Errorf("pipeline %s feeds no table from any topic that exists, so the schema was not checked", d.Name())
	}
	for _, t := range proposed {
		for _, present := range p.Tables {
			if present.Table != t.Table {
				continue
			}
			t.Doubts = slices.DeleteFunc(t.Doubts, func(doubt string) bool { return slices.Contains(present.Doubts, doubt) })
			// Offline, the present schemas stand for the tables, so only what goes beyond them is news.
			if !offline {
				t.Create = t.Create || present.Create
				t.Changes = slices.Insert(t.Changes, 0, present.Changes...)
				t.noteSettings(present.Settings)
			}
		}
	}
	p.Tables = proposed
	return nil
}

// Conflicts reports whether any output could not work as planned.
func (p *Plan) Conflicts() bool {
	return slices.ContainsFunc(p.Tables, func(t *Table) bool { return len(t.Breaking) > 0 }) ||
		slices.ContainsFunc(p.Topics, func(t *Topic) bool { return len(t.Breaking) > 0 })
}

// Breaks also counts the fields that would send some of their records to the dead letters.
func (p *Plan) Breaks() bool {
	return p.Conflicts() || slices.ContainsFunc(p.Tables, func(t *Table) bool { return len(t.Doubts) > 0 })
}

// Apply makes the changes of a plan without conflicts, and creates the dead letters' destinations.
// The plan then says what was done, as far as that is known.
func (p *Plan) Apply(ctx context.Context, c *config.Config, definitions []*convert.Definition, tables *table.Client) (err error) {
	p.Tables, err = allTables(ctx, definitions, tables)
	for _, d := range definitions {
		if err == nil && len(d.Outputs) > 0 {
			letters := wire.DeadLetters(c, d.Config, d.Kafka, tables)
			err = fault.Persist(ctx, func() error { return letters.Prepare(ctx) })
			if err == nil {
				err = letters.Expire(ctx)
			}
			_ = letters.Close() // nothing was written
		}
	}
	for _, topic := range p.Topics {
		if err == nil {
			err = topic.apply(ctx)
		}
	}
	if p.Conflicts() {
		err = errors.Join(err, ErrBreaking)
	}
	if err != nil {
		p.Topics = nil // some of them may not be done
	}
	return err
}

// Gains returns what the outputs would receive beyond what a lock file lists.
func (p *Plan) Gains(lockFile string) (gains []lock.Grant, err error) {
	reviewed, err := p.readLock(lockFile)
	if err != nil {
		return nil, err
	}
	for _, grant := range p.Grants {
		if gain := reviewed.Gain(grant); len(gain.Fields)+len(gain.Hashed) > 0 {
			gains = append(gains, gain)
		}
	}
	return gains, nil
}

// WriteLock lists the grants in a lock file. With keepOthers, what it has for other pipelines stays.
func (p *Plan) WriteLock(lockFile string, keepOthers bool) error {
	reviewed, err := p.readLock(lockFile)
	if err != nil {
		return err
	}
	if !keepOthers {
		reviewed.Pipelines = nil
	}
	reviewed.Replace(p.Grants)
	return reviewed.Write(lockFile)
}

// readLock also keeps a lock from passing, or from being written, for want of anything to list.
func (p *Plan) readLock(lockFile string) (*lock.File, error) {
	reviewed, err := lock.Read(lockFile)
	if at := slices.IndexFunc(p.Grants, func(g lock.Grant) bool { return g.Unknown }); at >= 0 {
		err = errors.Join(err, fmt.Errorf("pipeline %s: no schema or record says which fields output %s would receive; register the source's schema first",
			p.Grants[at].Pipeline, p.Grants[at].Output))
	}
	return reviewed, err
}
