package convert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
)

// Definition is one of a config's pipelines, compiled.
type Definition struct {
	*Source
	Outputs []*OutputSpec
}

// OutputSpec is an output's settings, compiled. It is immutable.
type OutputSpec struct {
	*config.Output
	// Hiding is nil for an output that is denied nothing.
	Hiding *hide.Rules
	// Forwarded says which of a record's key and headers the output gets.
	Forwarded *hide.Forward
	// Wanted is what the config asks of a table that exists.
	Wanted table.Wanted

	filter *expr.Expr // nil takes every record
	// filtersRows says that the filter reads the record's fields.
	filtersRows bool
	// deleteWhen is nil where only tombstones and change events delete.
	deleteWhen *expr.Expr
	// orderField is set where order_by names a field.
	orderField *expr.Selector

	// added and route are the expressions under those keys, and readable, if set, hides what they may not read.
	added, route []computed
	readable     *hide.Rules
	// addsFromKey says that the added columns' types depend on the key's.
	addsFromKey bool

	// The rest is for tables. The template is a name with its placeholders, and creation says how a new table is made.
	template table.Name
	policy   layout.Policy
	creation table.Spec
}

// reporter takes a mistake at a key below the pipeline's, and ignores a nil one.
type reporter func(key string, err error)

// Compile compiles a config's pipelines, and finds the mistakes that only files and compilers
// can show. It makes no request. The definitions are of use only if there is no finding.
func Compile(ctx context.Context, c *config.Config) (definitions []*Definition, findings config.Findings) {
	reserved := map[table.Name]bool{}
	for _, name := range c.ResultTables() {
		reserved[wire.TableName(c, name)] = true
	}
	named := map[table.Name]bool{}
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		report := func(key string, err error) {
			if err != nil {
				findings = append(findings, c.Finding(p.Name, key, err.Error()))
			}
		}
		reserved[wire.TableName(c, p.DeadLetters.Table)] = true
		d := &Definition{Source: compileSource(ctx, p, reserved, report)}
		for j := range p.Outputs {
			d.Outputs = append(d.Outputs, compileOutput(c, p, j, report))
			named[d.Outputs[j].template] = true
		}
		d.named = named
		d.rules = compileRules(p.Quality.Rules, report)
		d.unresolved = &unresolved{paths: d.namedPaths()}
		d.checkRoot(report)
		d.checkFiles(ctx, report)
		definitions = append(definitions, d)
	}
	return definitions, findings
}

// Select returns the outputs that a test picks, such as IsTable.
func (d *Definition) Select(picks func(*OutputSpec) bool) []*OutputSpec {
	return slices.DeleteFunc(slices.Clone(d.Outputs), func(o *OutputSpec) bool { return !picks(o) })
}

// IsTable is true of the outputs that are not topics.
func IsTable(o *OutputSpec) bool { return o.Topic == "" }

// HasRowForEachOffset is true of the outputs that append to a table, which can so be compared with their topics.
func HasRowForEachOffset(o *OutputSpec) bool { return IsTable(o) && o.Mode != config.Upsert }

// ResumeRemedy says how to set offsets for a group that has none that can be used. Only tables with a row for each offset can tell.
func (d *Definition) ResumeRemedy() string {
	if len(d.Outputs) > 0 && len(d.Select(HasRowForEachOffset)) == len(d.Outputs) {
		return fault.SetOffsets(d.Name(), "--from-table")
	}
	return fault.SetOffsets(d.Name(), "--to-time TIME") + ", with a time just before the first record that it has not delivered"
}

// HasManyTables reports whether the output's table depends on each record, by its type or its values.
func (o *OutputSpec) HasManyTables() bool {
	return len(o.Route) > 0 || strings.Contains(o.template.Dataset+"."+o.template.Table, "{type}")
}

// sight returns all that the output sees of a record, given what it sees of the fields.
func (o *OutputSpec) sight(fields *hide.View) hide.Sight {
	return hide.Sight{Fields: fields, Forward: o.Forwarded}
}

func compileOutput(c *config.Config, p *config.Pipeline, index int, report reporter) *OutputSpec {
	settings := &p.Outputs[index]
	key := fmt.Sprintf("outputs[%d].", index)
	o := &OutputSpec{
		Output: settings, Forwarded: forwardOf(p, settings),
		template: wire.TableName(c, settings.Table), policy: policyOf(p, settings), creation: creationOf(settings),
	}
	gives := func(name string) bool { return c.Gives(p.Name, key+name) }
	o.Wanted = table.Wanted{Spec: o.creation, Gives: table.Given{
		PartitionBy: gives("partition_by"), Column: gives("partition_by.column"), Unit: gives("partition_by.unit"),
		ExpireAfter: gives("partition_by.expire_after"), RequireFilter: gives("partition_by.require_filter"), ClusterBy: gives("cluster_by"),
	}}
	var err error
	o.Hiding, err = hidingOf(p, settings)
	report(key+"columns.hash", err)
	if settings.Filter != "" {
		o.filter, err = expr.Compile(settings.Filter)
		report(key+"filter", err)
		o.filtersRows = err == nil && slices.Contains(o.filter.Variables(), "record")
	}
	if settings.DeleteWhen != "" {
		o.deleteWhen, err = expr.Compile(settings.DeleteWhen)
		report(key+"delete_when", err)
	}
	o.compileComputed(p, func(below string, err error) { report(key+below, err) })
	if settings.Mode == config.Upsert {
		report(key+"filter", checkUpsertFilter(o))
		o.orderField, err = compileOrder(settings)
		report(key+"order_by", err)
	}
	return o
}

func policyOf(p *config.Pipeline, o *config.Output) layout.Policy {
	policy := layout.Policy{
		Evolve: o.Evolve, OnUnmapped: layout.OnUnmapped(o.OnUnmapped),
		Metadata: layout.Metadata{
			Namespace: o.Metadata.Namespace, Key: o.Metadata.Key, Headers: o.Metadata.Headers, Index: o.Unnest != "",
			Changes: p.Envelope == config.Debezium, ChangeLog: p.Envelope == config.Debezium && o.Mode != config.Upsert,
		},
		Rename: o.Columns.Rename, Types: map[string]layout.Type{}, PolicyTags: map[string]string{},
		TimeUnit: cmp.Or(o.Columns.TimeUnit, p.JSON.TimeUnit), MaxColumns: p.JSON.MaxColumns, Added: o.Columns.Added,
	}
	for path, tag := range o.Columns.PolicyTags {
		policy.PolicyTags[strings.TrimSuffix(path, config.Optional)] = tag
	}
	for path, typ := range o.Columns.Types {
		policy.Types[path] = layout.Type(typ.Type)
		policy.SpellTimes(path, typ.Spelling())
	}
	return policy
}

func creationOf(o *config.Output) table.Spec {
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
