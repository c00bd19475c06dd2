package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/tool/lock"
)

// review is what the topic outputs would write, and what every output would receive.
type review struct {
	topics map[*pipeline.Pipeline][]*pipeline.TopicPlan
	plans  []*pipeline.TopicPlan
	grants []lock.Grant
}

// reviewAll leaves out the pipelines with only tables, unless their fields are wanted.
func reviewAll(ctx context.Context, pipelines []*pipeline.Pipeline, wantsFields bool) (*review, error) {
	r := &review{topics: map[*pipeline.Pipeline][]*pipeline.TopicPlan{}}
	for _, p := range pipelines {
		if !wantsFields && len(p.Config().TableOutputs()) == len(p.Config().Outputs) {
			continue
		}
		plans, grants, err := p.Review(ctx)
		if err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", p.Name(), err)
		}
		r.topics[p] = plans
		r.plans = append(r.plans, plans...)
		r.grants = append(r.grants, grants...)
	}
	return r, nil
}

func (r *review) breaks() bool {
	return slices.ContainsFunc(r.plans, func(plan *pipeline.TopicPlan) bool { return len(plan.Breaking) > 0 })
}

// requireSources keeps a lock from passing, or from being written, for want of anything to list.
func (r *review) requireSources() error {
	if at := slices.IndexFunc(r.grants, func(g lock.Grant) bool { return g.Unknown }); at >= 0 {
		return fmt.Errorf("pipeline %s: no schema or record says which fields output %s would receive; register the source's schema first",
			r.grants[at].Pipeline, r.grants[at].Output)
	}
	return nil
}

func (r *review) printTopics(w io.Writer, asJSON bool, register string) error {
	for _, plan := range r.plans {
		if asJSON {
			if err := printJSON(w, plan); err != nil {
				return err
			}
			continue
		}
		summary := fmt.Sprintf("writes version %d of %s", plan.Version, plan.Subject)
		switch {
		case len(plan.Breaking) > 0:
			summary = "BREAKING"
		case plan.Register:
			summary = fmt.Sprintf("%s a new version of %s", register, plan.Subject)
		}
		fmt.Fprintf(w, "topic %s: %s\n", plan.Topic, summary)
		if plan.Unknown {
			fmt.Fprintln(w, "  no schema or record of the source to check against yet")
		}
		if len(plan.Unjudged) > 0 && register == planned.register {
			fmt.Fprintf(w, "  its subject's history is checked only once apply has registered %s\n", strings.Join(plan.Unjudged, ", "))
		}
		for _, field := range plan.Unfilled {
			fmt.Fprintf(w, "  field %s is in no version of the source, so it always has its default\n", field)
		}
		for _, problem := range plan.Breaking {
			fmt.Fprintf(w, "  ! %s\n", problem)
		}
	}
	return nil
}

func (r *review) printFields(w io.Writer, asJSON bool) error {
	var rows [][]string
	for _, g := range r.grants {
		if asJSON {
			if err := printJSON(w, g); err != nil {
				return err
			}
			continue
		}
		for _, field := range g.Fields {
			rows = append(rows, []string{g.Pipeline, field, g.Output, "value"})
		}
		for _, field := range g.Hashed {
			rows = append(rows, []string{g.Pipeline, field, g.Output, "hash"})
		}
	}
	if !asJSON {
		slices.SortStableFunc(rows, func(a, b []string) int { return slices.Compare(a[:2], b[:2]) })
		fmt.Fprintln(w)
		printTable(w, []string{"PIPELINE", "SOURCE FIELD", "OUTPUT", "AS"}, rows)
	}
	return nil
}

// lockGain is a line of JSON.
type lockGain struct {
	Gain lock.Grant `json:"gain"`
}

// compare prints what the outputs would gain over a lock file, and then returns an error.
func (r *review) compare(w io.Writer, path string, asJSON bool) error {
	reviewed, err := lock.Read(path)
	if err = errors.Join(err, r.requireSources()); err != nil {
		return err
	}
	for _, g := range r.grants {
		gain := reviewed.Gain(g)
		if len(gain.Fields)+len(gain.Hashed) == 0 {
			continue
		}
		err = fmt.Errorf("an output would gain a field that %[1]s does not list; if that is meant, run `weir apply --lock %[1]s --lock-only` and have the change reviewed", path)
		if asJSON {
			err = errors.Join(err, printJSON(w, lockGain{gain}))
			continue
		}
		for _, field := range gain.Hashed {
			gain.Fields = append(gain.Fields, "the hash of "+field)
		}
		fmt.Fprintf(w, "! pipeline %s, output %s would gain %s\n", g.Pipeline, g.Output, strings.Join(gain.Fields, ", "))
	}
	return err
}

// rewrite keeps what the file has for other pipelines only if the config was narrowed.
func (r *review) rewrite(path string, narrowed bool) error {
	reviewed, err := lock.Read(path)
	if err = errors.Join(err, r.requireSources()); err != nil {
		return err
	}
	if !narrowed {
		reviewed.Pipelines = nil
	}
	reviewed.Replace(r.grants)
	return reviewed.Write(path)
}
