package pipeline

import (
	"strings"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
)

// This file translates the config into each package's own terms.

func locationOf(s *config.Schema) *descriptor.Location {
	if s == nil {
		return nil
	}
	return &descriptor.Location{File: s.File, URL: s.URL, Message: s.Message, ImportPaths: s.ImportPaths, Headers: secretsOf(s.Headers), Refresh: s.Refresh}
}

var startModes = map[string]consumer.StartMode{
	"earliest": consumer.Earliest, "latest": consumer.Latest, "time": consumer.AtTime, "committed": consumer.CommittedOnly,
}

func policyOf(p *config.Pipeline, o *config.Output) layout.Policy {
	policy := layout.Policy{
		Evolve: o.Evolve, OnUnmapped: layout.OnUnmapped(o.OnUnmapped),
		Metadata: layout.Metadata{
			Namespace: o.Metadata.Namespace, Key: o.Metadata.Key, Headers: o.Metadata.Headers,
			Changes: p.Envelope == config.Debezium, ChangeLog: p.Envelope == config.Debezium && o.Mode != config.Upsert,
		},
		Rename: o.Columns.Rename, Types: map[string]layout.Type{}, PolicyTags: map[string]string{},
		TimeUnit: o.Columns.TimeUnit, MaxColumns: p.JSON.MaxColumns,
	}
	if policy.TimeUnit == "" {
		policy.TimeUnit = p.JSON.TimeUnit
	}
	for path, tag := range o.Columns.PolicyTags {
		policy.PolicyTags[strings.TrimSuffix(path, config.Optional)] = tag
	}
	for path, name := range o.Columns.Types {
		policy.Types[path] = layout.Type(name)
	}
	return policy
}

func specOf(o *config.Output) table.Spec {
	by := o.PartitionBy
	spec := table.Spec{
		Unpartitioned: by.None, PartitionColumn: by.Column, PartitionUnit: by.Unit, ExpireAfter: by.ExpireAfter, RequireFilter: by.RequireFilter,
		ClusterBy: o.ClusterBy, Labels: o.Labels,
	}
	if by.Column == "" && o.Metadata.Namespace == "" {
		spec.PartitionColumn = layout.LoadTimeColumn
	}
	return spec
}

func tableNameOf(c *config.Config, spec string) (name table.Name) {
	name.Project, name.Dataset, name.Table = c.TableName(spec)
	return name
}
