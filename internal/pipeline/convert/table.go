package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
)

// recheckAfter is how old the knowledge of a table may be when a value finds no place in it.
const recheckAfter = 10 * time.Second

// tableOutput appends a row for each record to a table, or to one of many.
type tableOutput struct{ outputBase }

// rowWriter appends the present record's row for a route to the conversion's rows. It also
// reports whether some of the record's data had no column.
type rowWriter func(route *Route) (rows []byte, unmapped bool, err error)

func (o *tableOutput) write(ctx context.Context, c *Conversion, _ Decision) error {
	return o.addRow(ctx, c, &c.writer.outputs[o.index], func(route *Route) ([]byte, bool, error) {
		return c.decoder.AppendRow(c.Rows, route.plan)
	})
}

func (o *tableOutput) prepare(ctx context.Context, s *outputSchema) error {
	if len(o.route) > 0 {
		return ErrNeedsRecord
	}
	if s.shaping != nil {
		s = o.variantOf(s, variantKey{}, table.Name{})
	}
	_, err := o.makeRoute(ctx, s, wants{})
	return err
}

// wants are the columns that a table gets only once a value needs them.
type wants struct {
	rescue  bool
	columns []layout.Need
}

func (o *tableOutput) addRow(ctx context.Context, c *Conversion, s *outputSchema, write rowWriter) (err error) {
	if s.shaping != nil {
		if s, err = o.shapeRow(ctx, c, s); err != nil {
			return err
		}
	}
	route := s.route.Load()
	if route == nil || !route.Table.Current() {
		if route, err = o.reroute(ctx, c, s, wants{}); err != nil {
			return err
		}
	}
	rows, unmapped, err := write(route)
	// A value found no place. Somebody may have changed the table since it was read.
	if (err != nil || unmapped) && time.Since(route.madeAt) > recheckAfter {
		route.Table.Stream.Table().Invalidate()
		if route, err = o.reroute(ctx, c, s, wants{}); err != nil {
			return err
		}
		rows, unmapped, err = write(route)
	}
	// This ends, because a plan never asks for a column that its binding was asked for.
	for err != nil {
		policy := route.Table.Binding.Policy
		needs, _ := errors.AsType[descriptor.Needs](err)
		needsRescue := errors.Is(err, descriptor.ErrNeedsRescue)
		if needs == nil && !needsRescue {
			return err
		}
		if route, err = o.reroute(ctx, c, s, wants{policy.NeedsRescue || needsRescue, slices.Concat(policy.Needs, needs)}); err != nil {
			return err
		}
		rows, unmapped, err = write(route)
	}
	o.leaveTrace(ctx, c, route)
	if unmapped {
		c.reportUnmapped(route)
		c.addRow(o.index, Partial, route, rows)
	} else {
		c.addRow(o.index, Written, route, rows)
	}
	return nil
}

func (o *tableOutput) reroute(ctx context.Context, c *Conversion, s *outputSchema, wanted wants) (*Route, error) {
	return o.routeOrReject(ctx, c, s, func() (*Route, error) {
		if err := o.refuseStrayFounder(ctx, c); err != nil {
			return nil, err
		}
		return o.makeRoute(ctx, s, wanted)
	})
}

// makeRoute readies a schema's table, which may mean creating it or adding columns.
func (o *tableOutput) makeRoute(ctx context.Context, s *outputSchema, wanted wants) (_ *Route, err error) {
	name := s.table
	if len(o.route) == 0 {
		if name, err = o.converter.source.TableFor(o.OutputSpec, s.topic.name, s.schema.Name()); err != nil {
			return nil, err
		}
	}
	prepared, gathering, err := o.prepareTable(ctx, o.converter.tables.Table(name), s, wanted)
	served := &o.converter.served[o.index]
	if found, isConflict := errors.AsType[*layout.Conflict](err); isConflict && (!found.MayBeSetup || served.Load()) {
		err = &conflict{hold: err}
	}
	if err != nil {
		return nil, &OutputError{o.OutputSpec, name.String(), err}
	}
	if s.keyed != nil && s.keyed.Deletes {
		prepared.Binding.Doubts = nil // a key is often the text of its column's value
	}
	placement := layout.Placement{Binding: prepared.Binding, Layout: prepared.Stream.Layout(), Shape: gathering}
	route := &Route{To: prepared.Stream, Output: o.OutputSpec, Table: prepared, plan: s.schema.Plan(placement, o.sight(s.view)), madeAt: time.Now()}
	if o.converter.source.Config.Load != nil {
		route.WhyNotLoaded = load.WhyNot(prepared.Binding.Columns)
	}
	o.converter.keepRoute(s, route)
	if s.keyed == nil || !s.keyed.Deletes {
		served.Store(true)
	}
	o.converter.options.Observer.TableReadied(s.topic.name, route)
	return route, nil
}

var (
	placeholder = regexp.MustCompile(`\{[^{}.]*\}`)
	notInName   = regexp.MustCompile(`\W`)
)

// fill fills in the placeholders of an output's table. values has those of route, which are mended already.
func (s *Source) fill(o *OutputSpec, topic, typeName string, values map[string]string) table.Name {
	if pattern := s.Subscription.Pattern; pattern != nil {
		for i, text := range pattern.FindStringSubmatch(topic) {
			if text != "" {
				values[pattern.SubexpNames()[i]] = notInName.ReplaceAllString(text, "_")
			}
		}
	}
	values["topic"] = notInName.ReplaceAllString(topic, "_")
	values["type"] = notInName.ReplaceAllString(cmp.Or(typeName, topic), "_")
	fill := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(match string) string { return values[strings.Trim(match, "{}")] })
	}
	return table.Name{Project: o.template.Project, Dataset: fill(o.template.Dataset), Table: fill(o.template.Table)}
}

// TableFor returns the table of an output without route. A type without a name goes by its topic's.
func (s *Source) TableFor(o *OutputSpec, topic, typeName string) (table.Name, error) {
	if len(o.Route) > 0 {
		return table.Name{}, errRoutedByValue
	}
	name := s.fill(o, topic, typeName, map[string]string{})
	var err error
	switch {
	case name.Dataset == "" || name.Table == "":
		err = fault.Hold(fault.SchemaConflict, fmt.Errorf("topic %s leaves the name %q empty", topic, o.Name),
			"make the pattern's group match something, or list the topic under exclude_topics")
	case s.reserved[name]:
		err = fault.Hold(fault.SchemaConflict, fmt.Errorf("topic %s would be written to %s, which holds dead letters or results", topic, name),
			"list the topic under exclude_topics, or name another table")
	default:
		return name, nil
	}
	return table.Name{}, &OutputError{Output: o, Err: err}
}
