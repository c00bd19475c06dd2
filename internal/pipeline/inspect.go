package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

// Inspect builds pipelines that are looked at and never run. They convert records with
// the same code as running ones. A mistake in the config is a config.Findings.
func Inspect(ctx context.Context, c *config.Config) ([]*Pipeline, error) {
	return build(ctx, c, zap.NewNop())
}

// Config returns the pipeline's settings.
func (p *Pipeline) Config() *config.Pipeline { return p.config }

// Topics returns the topics that the pipeline reads. For a pattern it asks Kafka.
func (p *Pipeline) Topics(ctx context.Context) ([]string, error) {
	if p.pattern == nil {
		return p.config.Topics, nil
	}
	topics, err := cluster.Topics(ctx, p.cluster)
	return slices.DeleteFunc(topics, func(topic string) bool {
		return !p.pattern.MatchString(topic) || slices.ContainsFunc(p.config.ExcludeTopics, func(pattern string) bool {
			excluded, _ := regexp.MatchString("^(?:"+pattern+")$", topic)
			return excluded
		})
	}), err
}

// Unmatched says why topic_pattern picks no topic. It is empty if it picks some, or Kafka does not say.
func (p *Pipeline) Unmatched(ctx context.Context) string {
	if p.pattern == nil {
		return ""
	}
	if topics, err := p.Topics(ctx); err != nil || len(topics) > 0 {
		return ""
	}
	const none = "topic_pattern matches no topic yet"
	existing, _ := cluster.Topics(ctx, p.cluster) // only for a hint
	if at := slices.IndexFunc(existing, p.pattern.MatchString); at >= 0 {
		return fmt.Sprintf("%s but for those that are excluded, such as %s", none, existing[at])
	}
	for _, topic := range existing {
		if inPart, _ := regexp.MatchString(p.config.TopicPattern, topic); inPart {
			return fmt.Sprintf("%s; it is a regular expression for a whole name, and matches only a part of %s", none, topic)
		}
	}
	return none + "; it is a regular expression for a whole name, in which .* stands for any text"
}

// Latest returns up to n of a topic's newest records.
func (p *Pipeline) Latest(ctx context.Context, topic string, n int) ([]cluster.PartitionRecord, error) {
	return cluster.Latest(ctx, p.cluster, topic, n)
}

// UseSchema replaces the schema of records without a frame. An empty message keeps the config's.
func (p *Pipeline) UseSchema(ctx context.Context, location descriptor.Location) error {
	if configured := p.config.Schema; configured != nil {
		location.ImportPaths = configured.ImportPaths
		location.Message = cmp.Or(location.Message, configured.Message)
	}
	return p.openSource(ctx, &location)
}

// convertEach converts records one by one, and shows each one's outcomes to see, which may stop it.
func (p *Pipeline) convertEach(ctx context.Context, topic string, records, sample []cluster.PartitionRecord, see func(*converter, *cluster.PartitionRecord, error) error) error {
	known := &evidence{pipeline: p, topic: topic}
	for _, record := range sample {
		known.records = append(known.records, record.Record)
	}
	received := time.Now()
	for i := range records {
		c := p.newConverter(descriptor.Origin{Topic: topic, Partition: records[i].Partition, Received: received, Evidence: known})
		record := &records[i].Record
		err := see(c, &records[i], persist(ctx, func() error { return c.convert(ctx, record) }))
		c.release()
		if err != nil {
			return err
		}
	}
	return nil
}

// persist waits out the delays that are part of BigQuery's ordinary working, but no outage.
func persist(ctx context.Context, try func() error) error {
	began := time.Now()
	for failures := 1; ; failures++ {
		err := try()
		if err == nil {
			return nil
		}
		classed := fault.Of(err)
		if classed.Class != fault.Passing || (classed.ID == fault.Unavailable && failures >= 3) || time.Since(began) > time.Minute {
			return err
		}
		if ended := backoff.Sleep(ctx, backoff.Delay(failures)); ended != nil {
			return errors.Join(ended, fmt.Errorf("while waiting to try again: %w", err))
		}
	}
}
