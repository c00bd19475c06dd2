package watch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/lag/delta"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	// readingTimeout ends a reading whose servers answer, but too slowly.
	readingTimeout   = 2 * time.Minute
	readingsInSample = 60
)

// meter reads one consumer's lag. It does no I/O before its first reading.
type meter struct {
	name  string
	kind  lag.Kind
	every time.Duration
	// cluster is nil for a stream that was given none.
	cluster *cluster.Config
	// loadInterval is set for a pipeline that uses load jobs.
	loadInterval time.Duration
	// One of these says what is measured.
	ask    func(context.Context, *lag.Kafka) lag.Reading
	stream *lag.SparkStream

	kafka *lag.Kafka
}

func (m *meter) read(ctx context.Context) lag.Reading {
	ctx, cancel := context.WithTimeout(ctx, readingTimeout)
	defer cancel()
	return m.label(m.measure(ctx))
}

// sample reads until the state is plain, for at most limit. It reads often, in order to see
// the backlog just after each commit. Rates are measured over at least half of limit.
func (m *meter) sample(ctx context.Context, limit time.Duration) lag.Reading {
	r := m.read(ctx)
	sizeLimited := slices.ContainsFunc(r.Gaps, func(g lag.Gap) bool { return g.Figure == lag.HeadroomFigure && g.Reason == lag.NoRateYet })
	if !r.WantsRates() && !r.Undecided() {
		return r
	}
	pause := limit / readingsInSample
	if m.stream != nil {
		pause = limit / 2 // each reading of a checkpoint costs requests to an object store
	}
	for began := time.Now(); time.Since(began) < limit && backoff.Sleep(ctx, pause) == nil; {
		r = m.read(ctx)
		if r.CloseBehind() && !sizeLimited || !r.Undecided() && time.Since(began) >= limit/2 {
			break
		}
	}
	return r
}

func (m *meter) label(r lag.Reading) lag.Reading {
	r.Name = m.name
	r.Kind = m.kind
	return r
}

func (m *meter) measure(ctx context.Context) lag.Reading {
	if m.stream != nil {
		return m.stream.Read(ctx)
	}
	if m.kafka == nil {
		var err error
		if m.kafka, err = lag.NewKafka(*m.cluster); err != nil {
			return lag.Failed(err)
		}
		m.kafka.LoadInterval = m.loadInterval
	}
	return m.ask(ctx, m.kafka)
}

func (m *meter) close() {
	if m.kafka != nil {
		m.kafka.Close()
	}
	if m.stream != nil {
		m.stream.Close()
	}
}

// watchMeters returns a meter for each watch, and the mistakes that only files can show.
func watchMeters(c *config.Config) (meters []*meter, findings config.Findings) {
	for i, w := range c.Watch {
		m := &meter{name: w.Name, kind: lag.Group, every: w.Every}
		if w.Kafka != nil {
			settings, err := wire.Kafka(w.Kafka)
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
			tables = append(tables, wire.Bucket(table, c.BigQuery))
		}
		m.kind = lag.Spark
		m.stream = lag.NewSparkStream(delta.Open(wire.Bucket(w.Delta.CheckpointAt, c.BigQuery), tables...), m.cluster)
	}
	return meters, slices.Compact(findings)
}

// Findings returns the mistakes in a config's watches that only files can show.
func Findings(c *config.Config) config.Findings {
	_, findings := watchMeters(c)
	return findings
}

// groupMeter measures a pipeline from outside, by its group's commits.
func groupMeter(p *config.Pipeline) (*meter, error) {
	topics := lag.Topics{Names: p.Topics}
	if p.TopicPattern != "" {
		subscribed, _ := p.Subscription() // loading the config has checked it
		topics.Matching = subscribed.Has
	}
	settings, err := wire.Kafka(p.Kafka)
	return &meter{
		name: p.Name, kind: lag.Pipeline, cluster: &settings, loadInterval: p.LoadInterval(),
		ask: func(ctx context.Context, k *lag.Kafka) lag.Reading { return k.Group(ctx, p.Group, topics) },
	}, err
}

// Read measures the config's pipelines and watches once, side by side, with the worst first. Where
// a figure needs rates, it goes on reading for up to sample. The error is a config.Findings.
func Read(ctx context.Context, c *config.Config, sample time.Duration) ([]lag.Reading, error) {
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
			readings[i] = m.sample(ctx, sample)
		})
	}
	reading.Wait()
	lag.SortWorstFirst(readings)
	return readings, nil
}
