// Package backfill loads a past range of records, apart from the live group. It is an ordinary
// run of a rewritten config, narrowed by a gate. A table that the pipeline appends to gets only
// what verify finds missing.
package backfill

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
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
	// All loads every record of the range, whatever the table has.
	All bool
	// Stream appends the rows of a pipeline that loads them. Staging is a bucket through which to load those of any pipeline.
	Stream  bool
	Staging string
}

func (b Backfill) holds(timestamp int64) bool {
	return timestamp >= b.From.UnixMilli() && timestamp < b.To.UnixMilli()
}

// Rewrite turns a config into the backfill's. Each pipeline gets a group of its own, named
// after what it loads, so that the same backfill goes on where it was, and the live group
// is left alone. It is exactly-once wherever that is possible. A Table that is the output's own is cleared.
func (b *Backfill) Rewrite(c *config.Config) error {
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
		p.Kafka = new(*p.Kafka)
		p.Kafka.GroupProtocol = "classic"
		p.Kafka.InstanceID = ""
		p.Kafka.SessionTimeout = min(p.Kafka.SessionTimeout, sessionTimeout)
		p.Delivery = config.ExactlyOnce
		if config.WhyNotExactlyOnce(p) != "" {
			p.Delivery = "at-least-once"
		}
		if b.Stream {
			p.Load = nil
		}
		if b.Staging != "" {
			if err := p.LoadThrough(b.Staging); err != nil {
				return fmt.Errorf("--staging, for pipeline %s: %w", p.Name, err)
			}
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
	if b.compares(p) {
		identity = append(identity, " missing"...)
	}
	sum := sha256.Sum256(identity)
	return fmt.Sprintf("%s-backfill-%x", p.Group, sum[:6])
}

func (b *Backfill) pickOutput(c *config.Config, p *config.Pipeline) error {
	written := p.TableOutputs()
	isTarget := func(o config.Output) bool { return writes(c, p, o, b.Table) }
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
	case wire.TableName(c, only.Table) == wire.TableName(c, b.Table):
		b.Table = ""
		return nil
	case !b.All && only.Mode != config.Upsert && slices.ContainsFunc(written, isTarget):
		return fmt.Errorf("the pipeline writes table %s, so a backfill could repeat its rows; name its output with --output in place of --table, or pass --all", b.Table)
	default:
		only.Name = b.Table
		only.Table = b.Table
	}
	return c.CheckTable(p, b.Table)
}

// writes reports whether an output writes a table, as far as the config alone shows.
func writes(c *config.Config, p *config.Pipeline, o config.Output, table string) bool {
	names := []string{o.Table}
	for _, topic := range p.Topics {
		names = append(names, strings.ReplaceAll(o.Table, "{topic}", strings.NewReplacer(".", "_", "-", "_").Replace(topic)))
	}
	return slices.ContainsFunc(names, func(name string) bool { return wire.TableName(c, name) == wire.TableName(c, table) })
}

// New readies the service of a config that has been rewritten and surveyed.
func (b Backfill) New(ctx context.Context, c *config.Config, survey *Survey, log *zap.Logger) (*service.Service, error) {
	upserts := slices.ContainsFunc(c.Pipelines, func(p config.Pipeline) bool { return p.Upserts() })
	narrowed := &gate{Backfill: b, survey: survey, allDeletes: upserts && b.Table == ""}
	options := service.Options{Log: log, UntilCaughtUp: true, Backfill: narrowed}
	if b.MaxLate > 0 && !narrowed.allDeletes {
		options.EndTime = b.To.Add(b.MaxLate)
	}
	return service.New(ctx, c, options)
}
