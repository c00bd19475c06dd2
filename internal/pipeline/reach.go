package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/suggest"
)

// Reached is how one thing that a pipeline needs was found.
type Reached struct {
	Pipeline string `json:"pipeline"`
	What     string `json:"what"`
	OK       bool   `json:"ok"`
	Detail   string `json:"detail,omitempty"`
}

type reacher struct {
	pipeline *Pipeline
	results  []Reached
}

func (r *reacher) report(what, detail string, err error) bool {
	if err != nil {
		detail = err.Error()
	}
	r.results = append(r.results, Reached{r.pipeline.Name(), what, err == nil, detail})
	return err == nil
}

// Reach tries the brokers, topics, group, registry, schema and tables, and changes none of them.
func (p *Pipeline) Reach(ctx context.Context, bigQuery *table.Client) []Reached {
	r := &reacher{pipeline: p}
	plannable := r.reachKafka(ctx) || (p.pattern == nil && p.config.Schema != nil)
	if p.registry != nil {
		plannable = r.report("registry "+p.registry.URL, "", p.source.Ping(ctx)) && plannable
	}
	if p.config.Schema != nil && p.config.Schema.URL != "" {
		_, err := p.source.Located(ctx)
		plannable = r.report("schema.url", "", err) && plannable
	}
	if len(p.outputs) == 0 || bigQuery == nil && p.config.NeedsBigQuery() {
		return r.results
	}
	p.useBigQuery(bigQuery)
	defer p.letters.Close()
	err := p.letters.Check(ctx)
	if p.lettersTable() == "" {
		r.report("dead letters "+p.letters.Name(), "", err)
	} else if err != nil {
		r.report("table "+p.letters.Name(), "", err)
		return r.results
	} else {
		r.reachTable(ctx, bigQuery.Table(p.lettersName))
	}
	if plannable {
		r.reachOutputs(ctx, bigQuery)
		r.reachSlices(ctx)
	}
	return r.results
}

func (r *reacher) reachSlices(ctx context.Context) {
	if len(r.pipeline.slices()) == 0 {
		return
	}
	plans, _, err := r.pipeline.Review(ctx)
	if err != nil {
		r.report("topic outputs", "", err)
	}
	for _, plan := range plans {
		var problem error
		if len(plan.Breaking) > 0 {
			problem = errors.New(strings.Join(plan.Breaking, "; "))
		}
		detail := fmt.Sprintf("version %d", plan.Version)
		if plan.Register {
			detail = "its file is not registered yet; `weir apply` does that"
		}
		r.report("subject "+plan.Subject, detail, problem)
		r.report("topic "+plan.Topic, "", plan.output.slice.topic.Prepare(ctx, false))
	}
}

func (r *reacher) reachKafka(ctx context.Context) bool {
	p := r.pipeline
	existing, err := cluster.Topics(ctx, p.cluster)
	if !r.report("brokers "+strings.Join(p.cluster.Brokers, ","), "", err) {
		return false
	}
	r.report("group "+p.config.Group, "", cluster.CheckGroup(ctx, p.cluster, p.config.Group))
	topics, err := p.Topics(ctx)
	if p.pattern != nil {
		return r.report("topic_pattern", cmp.Or(p.Unmatched(ctx), fmt.Sprintf("%d topics match", len(topics))), err)
	}
	for _, topic := range topics {
		r.report("topic "+topic, "", checkExists(topic, existing))
	}
	return true
}

func checkExists(topic string, existing []string) error {
	const missing = "it does not exist, or this user may not see it"
	if slices.Contains(existing, topic) {
		return nil
	}
	if nearest := suggest.Nearest(topic, existing); nearest != "" {
		return fmt.Errorf("%s; the nearest is %q", missing, nearest)
	}
	return errors.New(missing)
}

func (r *reacher) reachOutputs(ctx context.Context, bigQuery *table.Client) {
	plans, err := r.pipeline.Plan(ctx, table.Rehearse(bigQuery))
	if err != nil {
		r.report("tables", "", err)
	}
	for _, plan := range plans {
		switch {
		case len(plan.Breaking) > 0:
			r.report("table "+plan.Table, "", errors.New(strings.Join(plan.Breaking, "; ")))
		case plan.name == table.Name{}:
			r.report("table "+plan.Table, "not checked, since no record or schema says what it is called", nil)
		default:
			r.reachTable(ctx, bigQuery.Table(plan.name))
		}
	}
}

func (r *reacher) reachTable(ctx context.Context, t *table.Table) {
	_, exists, err := t.Columns(ctx)
	detail := "does not exist yet; creating it will need bigquery.tables.create"
	if exists {
		detail = ""
		err = t.CheckWrite(ctx)
	}
	r.report("table "+t.Name().String(), detail, err)
}
