package pipeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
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

// window is the part of a topic that a backfill takes.
type window struct {
	from, to  int64 // in Unix milliseconds
	readUntil time.Time
	// deletes has the deletes from outside it applied too. BigQuery forgets one after two
	// days, and an old record would then bring its row back.
	deletes bool
}

func (w *window) holds(record *consumer.Record) bool {
	return record.Timestamp >= w.from && record.Timestamp < w.to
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
		identity := fmt.Appendf(nil, "%d %d %d", b.From.UnixMilli(), b.To.UnixMilli(), b.Attempt)
		for _, o := range p.Outputs {
			identity = fmt.Appendf(identity, " %q %q", tableNameOf(c, o.Table), o.Filter)
			identity = append(identity, o.Topic...)
		}
		sum := sha256.Sum256(identity)
		p.Group = fmt.Sprintf("%s-backfill-%x", p.Group, sum[:6])
		p.Start = config.Start{Mode: "time", Time: b.From}
		p.OnGap = "skip"

		// A run that was killed keeps its partitions until its session times out.
		kafka := *p.Kafka
		kafka.GroupProtocol = "classic"
		kafka.SessionTimeout = min(kafka.SessionTimeout, 10*time.Second)
		p.Kafka = &kafka
		p.Delivery = config.ExactlyOnce
		if config.WhyNotExactlyOnce(p) != "" {
			p.Delivery = "at-least-once"
		}
	}
	return nil
}

func (b Backfill) pickOutput(c *config.Config, p *config.Pipeline) error {
	names := OutputNames(p)
	if b.Output != "" {
		at := slices.Index(names, b.Output)
		if at < 0 {
			return fmt.Errorf("pipeline %s has no output %q; it has %q", p.Name, b.Output, names)
		}
		p.Outputs = p.Outputs[at : at+1]
	} else {
		p.Outputs = p.TableOutputs() // a topic's consumers do not expect old records again
	}
	if b.Table == "" {
		return nil
	}
	if len(p.Outputs) > 1 {
		return fmt.Errorf("say with --output whose table to replace: one of %q", names)
	}
	if p.Outputs[0].Topic != "" {
		return fmt.Errorf("output %s is a topic, so it has no table to replace", b.Output)
	}
	p.Outputs[0].Table = b.Table
	return c.CheckTable(p, b.Table)
}

// New readies the service of a config that has been rewritten.
func (b Backfill) New(ctx context.Context, c *config.Config, options Options) (*Service, error) {
	options.UntilCaughtUp = true
	options.window = &window{from: b.From.UnixMilli(), to: b.To.UnixMilli()}
	options.window.deletes = b.Table == "" && slices.ContainsFunc(c.Pipelines, func(p config.Pipeline) bool { return p.Upserts() })
	if b.MaxLate > 0 && !options.window.deletes {
		options.window.readUntil = b.To.Add(b.MaxLate)
	}
	s, err := New(ctx, c, options)
	if err != nil {
		return nil, err
	}
	// Alone, the second output of a table would go by the first one's name, and a replay would give its letters to that.
	if only := s.pipelines[0].outputs[0]; strings.HasPrefix(b.Output, only.name+"#") {
		only.name = b.Output
	}
	return s, nil
}
