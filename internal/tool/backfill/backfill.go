// Package backfill loads a past range of records, apart from the live group. It is an ordinary
// run of a rewritten config, narrowed by a gate.
package backfill

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/service"
)

// Backfill loads the records whose timestamps are from From up to, but without, To.
type Backfill struct {
	From, To time.Time
	// MaxLate, if set, stops reading a partition at its first record that is so much later than To.
	MaxLate time.Duration
	// Attempt tells this backfill from an earlier one of the same range and tables.
	Attempt int
	// Output picks one of a pipeline's outputs, and Table replaces its table. Either may be empty.
	Output, Table string
}

// Rewrite turns a config into the backfill's. Each pipeline gets a group of its own, named
// after what it loads, so that the same backfill goes on where it was, and the live group
// is left alone. It is exactly-once wherever that is possible.
func (b Backfill) Rewrite(c *config.Config) error {
	c.Checks = nil
	c.Watch = nil
	c.Results = nil
	c.Pipelines = slices.DeleteFunc(c.Pipelines, func(p config.Pipeline) bool {
		return len(p.Outputs) == 0 || b.Output == "" && len(p.TableOutputs()) == 0
	})
	switch {
	case len(c.Pipelines) == 0:
		return errors.New("no pipeline has a table to fill; to send records to a topic again, name it with --output")
	case len(c.Pipelines) > 1 && b.Output+b.Table != "":
		return errors.New("say with --pipeline which pipeline is meant")
	}
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		if err := b.pickOutput(c, p); err != nil {
			return err
		}
		p.Group = b.groupOf(c, p)
		p.Start = config.Start{Mode: "time", Time: b.From}
		p.OnGap = "skip"
		// A run that was killed keeps its partitions until its session times out.
		p.Kafka = new(*p.Kafka)
		p.Kafka.GroupProtocol = "classic"
		p.Kafka.InstanceID = ""
		p.Kafka.SessionTimeout = min(p.Kafka.SessionTimeout, 10*time.Second)
		p.Delivery = config.ExactlyOnce
		if config.WhyNotExactlyOnce(p) != "" {
			p.Delivery = "at-least-once"
		}
	}
	return nil
}

func (b Backfill) groupOf(c *config.Config, p *config.Pipeline) string {
	identity := fmt.Appendf(nil, "%d %d %d", b.From.UnixMilli(), b.To.UnixMilli(), b.Attempt)
	for _, o := range p.Outputs {
		identity = fmt.Appendf(identity, " %q %q", wire.TableName(c, o.Table), o.Filter)
		identity = append(identity, o.Topic...)
	}
	sum := sha256.Sum256(identity)
	return fmt.Sprintf("%s-backfill-%x", p.Group, sum[:6])
}

func (b Backfill) pickOutput(c *config.Config, p *config.Pipeline) error {
	names := p.OutputNames()
	switch at := slices.Index(names, b.Output); {
	case at >= 0:
		p.Outputs = p.Outputs[at : at+1]
	case b.Output != "":
		return fmt.Errorf("pipeline %s has no output %q; it has %q", p.Name, b.Output, names)
	default:
		p.Outputs = p.TableOutputs() // a topic's consumers do not expect old records again
	}
	only := &p.Outputs[0]
	switch {
	case b.Table == "":
		return nil
	case len(p.Outputs) > 1:
		return fmt.Errorf("say with --output whose table to replace: one of %q", names)
	case only.Topic != "":
		return fmt.Errorf("output %s is a topic, so it has no table to replace", b.Output)
	case only.Table != b.Table:
		only.Name = b.Table
		only.Table = b.Table
	}
	return c.CheckTable(p, b.Table)
}

// New readies the service of a config that has been rewritten.
func (b Backfill) New(ctx context.Context, c *config.Config, log *zap.Logger) (*service.Service, error) {
	upserts := slices.ContainsFunc(c.Pipelines, func(p config.Pipeline) bool { return p.Upserts() })
	gate := timeRange{from: b.From.UnixMilli(), to: b.To.UnixMilli(), allDeletes: upserts && b.Table == ""}
	options := service.Options{Log: log, UntilCaughtUp: true, Backfill: gate}
	if b.MaxLate > 0 && !gate.allDeletes {
		options.EndTime = b.To.Add(b.MaxLate)
	}
	return service.New(ctx, c, options)
}

// timeRange is the gate that narrows a run to a backfill's records.
type timeRange struct {
	from, to int64 // in Unix milliseconds
	// allDeletes has the deletes from outside the range applied too. BigQuery forgets a delete
	// after two days, and an old record would then bring its row back.
	allDeletes bool
}

func (r timeRange) holds(record *raw.Record) bool {
	return record.Timestamp >= r.from && record.Timestamp < r.to
}

func (r timeRange) Admits(record *raw.Record) bool { return r.allDeletes || r.holds(record) }

func (r timeRange) Review(c *convert.Conversion, _ *convert.OutputSpec, decision convert.Decision) convert.Decision {
	if decision.Deletes || r.holds(c.Record()) {
		return decision
	}
	return convert.Decision{Verdict: convert.Filtered}
}
