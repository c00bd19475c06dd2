package config

import (
	"slices"
	"strings"
)

// Upsert is the Mode, and Debezium the Envelope, that is not the default.
const (
	Upsert   = "upsert"
	Debezium = "debezium"
)

const maxKeyColumns = 16

// Upserts reports whether any output keeps one row for each key.
func (p *Pipeline) Upserts() bool {
	return slices.ContainsFunc(p.Outputs, func(o Output) bool { return o.Mode == Upsert })
}

func (l *loader) checkChanges(p *Pipeline, path string) {
	if !p.Upserts() && !slices.ContainsFunc(p.Outputs, func(o Output) bool { return len(o.PrimaryKey) > 0 }) {
		l.refuseKeys(path, []string{"key_format"}, "is for outputs with mode: upsert")
	}
	if (p.KeyFormat == "avro" || p.KeyFormat == "protobuf") && p.Registry == nil {
		l.report(join(path, "key_format"), "%s keys take their schema from a registry; add registry: {url: ...}", p.KeyFormat)
	}
	for i := range p.Outputs {
		o := &p.Outputs[i]
		path := index(join(path, "outputs"), i)
		switch {
		case o.Topic != "" && p.Envelope == Debezium:
			l.report(join(path, "topic"), "change events can be written to tables only; slice them in a pipeline without an envelope")
		case o.Values == "beast" && (o.Mode == Upsert || p.Envelope != ""):
			l.report(join(path, "values"), "Beast wrote neither upserts nor change events; remove the key")
		case o.Topic != "", l.broken[join(path, "mode")]:
		case o.Mode == Upsert:
			l.checkUpsert(p, o, path)
			l.checkOrder(p, o, path)
		default:
			l.refuseKeys(path, []string{"primary_key", "order_by", "delete_when", "on_truncate"}, "needs mode: upsert")
		}
	}
}

func (l *loader) checkUpsert(p *Pipeline, o *Output, path string) {
	for i, field := range o.PrimaryKey {
		at := index(join(path, "primary_key"), i)
		switch {
		case i == maxKeyColumns:
			l.report(at, "a primary key has at most %d columns", maxKeyColumns)
		case strings.Contains(field, "."):
			l.report(at, "%q is nested; a primary key is made of top-level fields", field)
		case slices.Contains(o.PrimaryKey[:i], field):
			l.report(at, "the field %q is listed twice", field)
		}
	}
	if p.Envelope != Debezium {
		l.refuseKeys(path, []string{"on_truncate"}, "needs envelope: debezium")
	}
	if strings.Contains(o.Table, "{type}") {
		l.report(join(path, "table"), "a tombstone has no type, so it would find no table; use {topic}")
	}
	if o.PartitionBy.RequireFilter {
		l.report(join(path, "partition_by.require_filter"), "BigQuery takes no upserts in a table that requires a filter; remove it")
	}
	// By load_time each change would move its row.
	o.PartitionBy.None = o.PartitionBy.None || !l.given(join(path, "partition_by"))
	if p.Envelope != "" && slices.ContainsFunc(p.Outputs, func(a Output) bool { return a.Table == o.Table && a.Mode == Upsert && a.Filter != o.Filter }) {
		l.report(join(path, "table"), "another output mirrors into this table, and each would delete the other's rows; join their filters with ||")
	}
	for _, name := range l.writers().appending[o.Table] {
		l.report(join(path, "table"), "pipeline %q also appends to this table, which cannot take both; name another", name)
	}
}
