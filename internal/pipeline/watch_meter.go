package pipeline

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/lag/delta"
	"github.com/weir/weir/internal/support/backoff"
)

// readingTimeout ends a reading whose servers answer, but too slowly.
const readingTimeout = 2 * time.Minute

// lagMeter reads one consumer's lag. It opens nothing before its first reading.
type lagMeter struct {
	name  string
	kind  lag.Kind
	every time.Duration
	// cluster is nil for a stream that was given none.
	cluster *cluster.Config
	// One of these says what is measured.
	ask        func(context.Context, *lag.Kafka) lag.Reading
	openStream func() *delta.Stream

	kafka  *lag.Kafka
	stream *lag.SparkStream
}

func (m *lagMeter) read(ctx context.Context) lag.Reading {
	ctx, cancel := context.WithTimeout(ctx, readingTimeout)
	defer cancel()
	return m.label(m.measure(ctx))
}

func (m *lagMeter) label(r lag.Reading) lag.Reading {
	r.Name = m.name
	r.Kind = m.kind
	return r
}

func (m *lagMeter) measure(ctx context.Context) lag.Reading {
	if m.openStream != nil {
		if m.stream == nil {
			m.stream = lag.NewSparkStream(m.openStream(), m.cluster)
		}
		return m.stream.Read(ctx)
	}
	if m.kafka == nil {
		var err error
		if m.kafka, err = lag.NewKafka(*m.cluster); err != nil {
			return lag.Failed(err)
		}
	}
	return m.ask(ctx, m.kafka)
}

func (m *lagMeter) close() {
	if m.kafka != nil {
		m.kafka.Close()
	}
	if m.stream != nil {
		m.stream.Close()
	}
}

// watchMeters returns a meter for each watch, and the mistakes that only files can show.
func watchMeters(c *config.Config) (meters []*lagMeter, findings config.Findings) {
	for i, w := range c.Watch {
		m := &lagMeter{name: w.Name, kind: lag.Group, every: w.Every}
		if w.Kafka != nil {
			settings, err := clusterOf(w.Kafka)
			m.cluster = &settings
			if err != nil {
				key := fmt.Sprintf("watch[%d].kafka.tls", i)
				if w.Kafka.TLS == c.Kafka.TLS {
					key = "kafka.tls"
				}
				findings = append(findings, c.Finding("", key, err.Error()))
			}
		}
		meters = append(meters, m)
		if w.Delta == nil {
			m.ask = func(ctx context.Context, k *lag.Kafka) lag.Reading {
				return k.Group(ctx, w.Group, lag.Topics{Names: w.Topics})
			}
			continue
		}
		var tables []bucket.Location
		for _, table := range w.Delta.TablesAt {
			tables = append(tables, bucketLocation(table, c.BigQuery))
		}
		m.kind = lag.Spark
		m.openStream = func() *delta.Stream {
			return delta.Open(bucketLocation(w.Delta.CheckpointAt, c.BigQuery), tables...)
		}
	}
	return meters, slices.Compact(findings)
}

func checkWatches(c *config.Config) config.Findings {
	_, findings := watchMeters(c)
	return findings
}

// groupMeter measures a pipeline from outside, by its group's commits.
func groupMeter(p *config.Pipeline) (*lagMeter, error) {
	topics := lag.Topics{Names: p.Topics}
	if p.TopicPattern != "" {
		matches := func(topic string) func(string) bool {
			return func(pattern string) bool {
				matched, _ := regexp.MatchString("^(?:"+pattern+")$", topic) // the config's check compiled it
				return matched
			}
		}
		topics.Matching = func(topic string) bool {
			return matches(topic)(p.TopicPattern) && !slices.ContainsFunc(p.ExcludeTopics, matches(topic))
		}
	}
	settings, err := clusterOf(p.Kafka)
	return &lagMeter{
		name: p.Name, kind: lag.Pipeline, cluster: &settings,
		ask: func(ctx context.Context, k *lag.Kafka) lag.Reading { return k.Group(ctx, p.Group, topics) },
	}, err
}

// ReadLag measures the config's pipelines and watches once, side by side, with the worst first. Where
// a figure needs rates, it reads again after sample, unless that is 0. The error is a config.Findings.
func ReadLag(ctx context.Context, c *config.Config, sample time.Duration) ([]lag.Reading, error) {
	meters, findings := watchMeters(c)
	for i := range c.Pipelines {
		m, err := groupMeter(&c.Pipelines[i])
		meters = append(meters, m)
		if err != nil {
			findings = append(findings, c.Finding(m.name, "kafka.tls", err.Error()))
		}
	}
	if len(findings) > 0 {
		return nil, findings
	}
	readings := make([]lag.Reading, len(meters))
	var reading sync.WaitGroup
	for i, m := range meters {
		reading.Go(func() {
			defer m.close()
			readings[i] = m.read(ctx)
			if sample > 0 && readings[i].WantsRates() && backoff.Sleep(ctx, sample) == nil {
				readings[i] = m.read(ctx)
			}
		})
	}
	reading.Wait()
	lag.SortWorstFirst(readings)
	return readings, nil
}

// ReachWatches takes a reading of each watch. A consumer that has yet to start passes.
func ReachWatches(ctx context.Context, c *config.Config) (reached []Reached) {
	watches := *c
	watches.Pipelines = nil
	readings, _ := ReadLag(ctx, &watches, 0) // the config's mistakes were found before
	for _, r := range readings {
		result := Reached{Pipeline: "-", What: "watch " + r.Name, OK: true}
		for _, gap := range r.Gaps {
			if gap.Reason != lag.NoRateYet && result.OK {
				result.Detail = gap.Detail
				result.OK = gap.Figure != lag.EveryFigure || gap.Reason == lag.NoGroup || gap.Reason == lag.NoOffset
			}
		}
		reached = append(reached, result)
	}
	return reached
}
