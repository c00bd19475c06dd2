// Package validate tries everything that a config names, and changes none of it.
package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/watch"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/suggest"
	"github.com/weir/weir/internal/tool/plan"
)

const resultsTimeout = 30 * time.Second

// Reached is how one thing that the config needs was found. Pipeline is - for what belongs to none.
type Reached struct {
	Pipeline string `json:"pipeline"`
	What     string `json:"what"`
	OK       bool   `json:"ok"`
	Detail   string `json:"detail,omitempty"`
}

// reacher collects what was found for one pipeline.
type reacher struct {
	pipeline string
	found    []Reached
}

func (r *reacher) report(what, detail string, err error) (ok bool) {
	if err != nil {
		detail = err.Error()
	}
	r.found = append(r.found, Reached{r.pipeline, what, err == nil, detail})
	return err == nil
}

// Reach tries the pipelines, watches, checks and results of a config that has been compiled.
func Reach(ctx context.Context, c *config.Config, definitions []*convert.Definition) []Reached {
	r := &reacher{pipeline: "-"}
	tables, err := wire.OpenBigQuery(c)
	if err != nil {
		r.report("BigQuery", "", err)
	} else if tables != nil {
		defer tables.Close()
	}
	for _, d := range definitions {
		r.pipeline = d.Name()
		r.reachPipeline(ctx, c, d, tables)
	}
	r.pipeline = "-"
	r.reachWatches(ctx, *c)
	checks, _ := wire.Checks(ctx, c, nil) // compiling has reported the findings
	for _, one := range checks {
		one.Reach(ctx, func(what string, err error) { r.report("check "+one.Name()+": "+what, "", err) })
		one.Close()
	}
	return append(r.found, ReachResults(ctx, c)...)
}

func (r *reacher) reachPipeline(ctx context.Context, c *config.Config, d *convert.Definition, tables *table.Client) {
	p := d.Config
	plannable := r.reachKafka(ctx, d) || p.TopicPattern == "" && p.Schema != nil
	if p.Registry != nil {
		plannable = r.report("registry "+p.Registry.URL, "", d.Schemas.Ping(ctx)) && plannable
	}
	if p.Schema != nil && p.Schema.URL != "" {
		_, err := d.Schemas.Located(ctx)
		plannable = r.report("schema.url", "", err) && plannable
	}
	if len(d.Outputs) == 0 || tables == nil && p.NeedsBigQuery() {
		return
	}
	letters := wire.DeadLetters(c, p, d.Kafka, tables)
	defer letters.Close()
	if p.DeadLetters.Table == "" {
		var detail string
		if p.DeadLetters.URL != "" {
			detail = "it can be listed; only a write shows the right to write, and `weir apply` makes one"
		}
		r.report("dead letters "+letters.Name(), detail, letters.Check(ctx))
	} else if !r.reachTable(ctx, tables.Table(wire.TableName(c, p.DeadLetters.Table)), letters.Check) {
		return
	}
	if p.Load != nil {
		r.report("staging "+p.Load.Staging, "", load.CheckBucket(ctx, tables, p.Load.Folder()))
		r.report("load jobs", "", load.CheckJobs(ctx, tables, c.BigQuery.Project))
	}
	if plannable {
		rehearsal := table.Rehearse(tables)
		r.reachTables(ctx, d, tables, rehearsal)
		r.reachTopicOutputs(ctx, d, rehearsal)
	}
}

func (r *reacher) reachKafka(ctx context.Context, d *convert.Definition) bool {
	existing, err := cluster.Topics(ctx, d.Kafka)
	if !r.report("brokers "+strings.Join(d.Kafka.Brokers, ","), "", err) {
		return false
	}
	r.report("group "+d.Config.Group, "", cluster.CheckGroup(ctx, d.Kafka, d.Config.Group))
	topics, err := d.Topics(ctx)
	if d.Config.TopicPattern != "" {
		return r.report("topic_pattern", cmp.Or(d.Unmatched(ctx), fmt.Sprintf("%d topics match", len(topics))), err)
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

func (r *reacher) reachTables(ctx context.Context, d *convert.Definition, tables, rehearsal *table.Client) {
	plans, err := plan.Tables(ctx, d, rehearsal)
	if err != nil {
		r.report("tables", "", err)
	}
	for _, t := range plans {
		switch {
		case len(t.Breaking) > 0:
			r.report("table "+t.Table, "", errors.New(strings.Join(t.Breaking, "; ")))
		case t.Name == table.Name{}:
			r.report("table "+t.Table, "not checked, since no record or schema says what it is called", nil)
		default:
			found := tables.Table(t.Name)
			r.reachTable(ctx, found, func(ctx context.Context) error { return checkAccess(ctx, found, t.Changes) })
			if d.Config.Load != nil {
				r.reachLoaded(ctx, found, t.Streamed)
			}
		}
	}
}

// reachLoaded asks where a table's jobs would run, unless there is a reason to stream it.
func (r *reacher) reachLoaded(ctx context.Context, t *table.Table, whyStreamed string) {
	what := "loading " + t.Name().String()
	if whyStreamed != "" {
		r.report(what, "it is streamed, and billed as such, since "+whyStreamed, nil)
		return
	}
	location, err := t.Location(ctx)
	r.report(what, "its jobs run in "+cmp.Or(location, "the dataset's location")+", where the bucket should be too", err)
}

// reachTable reads a table, and runs check if it exists. It reports whether BigQuery answered the reading.
func (r *reacher) reachTable(ctx context.Context, t *table.Table, check func(context.Context) error) bool {
	what := "table " + t.Name().String()
	_, exists, err := t.Columns(ctx)
	if !exists {
		return r.report(what, "does not exist yet; creating it will need bigquery.tables.create", err)
	}
	r.report(what, "", check(ctx))
	return true
}

// checkAccess asks for the permissions to append to a table, and to make the changes that are due.
func checkAccess(ctx context.Context, t *table.Table, due []plan.Step) error {
	if err := t.CheckWrite(ctx); err != nil || len(due) == 0 {
		return err
	}
	return t.CheckChange(ctx, slices.ContainsFunc(due, func(step plan.Step) bool { return step.Action == "tag" }))
}

func (r *reacher) reachTopicOutputs(ctx context.Context, d *convert.Definition, rehearsal *table.Client) {
	if !plan.HasTopicOutputs(d) {
		return
	}
	plans, _, err := plan.Review(ctx, d, rehearsal)
	if err != nil {
		r.report("topic outputs", "", err)
	}
	for _, t := range plans {
		var problem error
		if len(t.Breaking) > 0 {
			problem = errors.New(strings.Join(t.Breaking, "; "))
		}
		detail := fmt.Sprintf("version %d", t.Version)
		if t.Register {
			detail = "its file is not registered yet; `weir apply` does that"
		}
		r.report("subject "+t.Subject, detail, problem)
		r.report("topic "+t.Topic, "", t.Reach(ctx, false))
	}
}

// reachWatches takes a reading of each watch. A consumer that has yet to start passes.
func (r *reacher) reachWatches(ctx context.Context, c config.Config) {
	c.Pipelines = nil
	readings, _ := watch.Read(ctx, &c, 0) // compiling has reported the findings
	for _, reading := range readings {
		result := Reached{Pipeline: "-", What: "watch " + reading.Name, OK: true}
		for _, gap := range reading.Gaps {
			if gap.Reason != lag.NoRateYet && result.OK {
				result.Detail = gap.Detail
				result.OK = gap.Figure != lag.EveryFigure || gap.Reason == lag.NoGroup || gap.Reason == lag.NoOffset
			}
		}
		r.found = append(r.found, result)
	}
}

// ReachResults tries every destination of results, side by side.
func ReachResults(ctx context.Context, c *config.Config) []Reached {
	destinations, err := wire.ResultDestinations(c)
	ctx, cancel := context.WithTimeout(ctx, resultsTimeout)
	defer cancel()
	errs := make([]error, len(destinations))
	var trying sync.WaitGroup
	for i, destination := range destinations {
		trying.Go(func() {
			defer destination.Close()
			errs[i] = destination.Check(ctx)
		})
	}
	trying.Wait()
	r := &reacher{pipeline: "-"}
	for i, destination := range destinations {
		r.report("results "+destination.Name(), "", errs[i])
	}
	if err != nil {
		r.report("results", "", err)
	}
	return r.found
}
