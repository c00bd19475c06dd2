package wire

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/mongodb"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/check"
)

// Checks compiles the config's checks. They are of use only if there is no finding.
func Checks(ctx context.Context, c *config.Config, log *zap.Logger) (all []*check.Check, findings config.Findings) {
	if len(c.Checks) == 0 {
		return nil, nil
	}
	note := func(key string, err error) {
		if err != nil {
			findings = append(findings, c.Finding("", key, err.Error()))
		}
	}
	kafka, err := Kafka(&c.Kafka)
	note("kafka.tls", err)
	var registry *descriptor.Registry
	if c.Registry.URL != "" {
		registry, err = Registry(&c.Registry)
		note("registry.tls", err)
	}
	for i, k := range c.Checks {
		settings := check.Config{
			Name: k.Name, Group: k.Group, Cluster: kafka, SessionTimeout: c.Kafka.SessionTimeout,
			Window: k.Window, Grace: k.Grace, IdleAfter: k.IdleAfter, HideKeys: k.HidesKeys,
			BigQuery: bigQueryOf(c), Project: c.BigQuery.Project,
			ScratchDir: c.Scratch.Dir, ScratchLimit: int64(c.Scratch.Limit), Log: log,
		}
		if a := k.Accuracy; a != nil {
			settings.Source = checkSideOf(c, &a.Source, registry)
			settings.Target = new(checkSideOf(c, &a.Target, registry))
			settings.Within = a.Within
			settings.MinMatched = a.MinMatched
		} else {
			settings.Source = checkSideOf(c, &k.SQL.Source, registry)
			settings.Query = k.SQL.Query
			settings.Expect = k.SQL.Expect
			settings.QueryTimeout = k.SQL.Timeout
		}
		compiled, mistakes := check.New(ctx, settings)
		for _, mistake := range mistakes {
			note(fmt.Sprintf("checks[%d].%s", i, mistake.Key), mistake.Err)
		}
		all = append(all, compiled)
	}
	return all, findings
}

func checkSideOf(c *config.Config, s *config.Side, registry *descriptor.Registry) check.Side {
	side := check.Side{
		Topic: s.Topic, File: s.File, Key: s.Key, Filter: s.Filter, EventTime: s.EventTime, TimeUnit: s.TimeUnit,
		Columns: s.CSV.Columns, Delimiter: s.CSV.Delimiter, Decimal: s.CSV.Decimal,
		Decoding: descriptor.Config{Format: descriptor.Format(s.Format), Location: SchemaLocation(s.Schema), MaxColumns: s.JSON.MaxColumns, AsJSON: s.JSON.AsJSON},
	}
	if s.Topic != "" {
		side.Decoding.Registry = registry
		side.Decoding.Columns = s.CSV.Columns
		side.Decoding.Delimiter = s.CSV.Delimiter
	}
	if s.Table != "" {
		side.Table = new(TableName(c, s.Table))
	}
	if m := s.Mongo; m != nil {
		side.Mongo = &mongodb.Collection{URL: secretOf(m.URL), Database: m.Database, Name: m.Collection}
		side.Decoding.Format = descriptor.JSON
	}
	if s.Bucket != nil {
		side.Bucket = new(Bucket(s.Bucket, c.BigQuery))
		side.Bucket.Prefix = "" // File has it, with any glob
	}
	return side
}
