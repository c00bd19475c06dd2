package convert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
)

// This file chooses a row's table by its values, and bounds how many tables those can make.

const (
	maxNameBytes = 1024
	// listAgainAfter is how long a list of a dataset's tables serves once the cap is reached.
	listAgainAfter = 10 * time.Second
)

// routedTables has the tables of one output that count towards max_tables: those that exist, and those that are being made.
type routedTables struct {
	mu sync.Mutex
	// admitted has when each was last seen to exist, or was let in.
	admitted map[table.Name]time.Time
	// listedAt is by project and dataset.
	listedAt map[table.Name]time.Time
}

func unroutable(remedy, format string, args ...any) error {
	return &fault.Error{Class: fault.BadRecord, ID: fault.Unroutable, Cause: fmt.Errorf(format, args...), Remedy: remedy}
}

// routeValues evaluates route into c.routeValues. Each value is mended, and ends with a dot, which no mended one has.
func (o *tableOutput) routeValues(c *Conversion, in *expr.Input) error {
	c.routeValues = c.routeValues[:0]
	for i := range o.route {
		part := &o.route[i]
		value, err := c.evaluator.Scalar(part.Selector, in)
		switch {
		case err != nil:
			return failedAt("route "+part.name, err)
		case value.Kind == model.Int:
			value.Text = strconv.FormatInt(value.Int, 10)
		case value.Kind == model.Bool:
			value.Text = strconv.FormatBool(value.Int != 0)
		case value.Kind == model.Null, value.Kind == model.String && value.Text == "":
			return unroutable(`give it a fallback, as in has(record.kind) ? record.kind : "other"`, "route %s is null or empty, so the record has no table", part.name)
		case value.Kind != model.String && value.Kind != model.Decimal:
			return unroutable("make it text, as with string() or hex()", "route %s gives a value of the type %s, which cannot name a table", part.name, value.Kind)
		case len(value.Text) > maxNameBytes:
			return errLongName
		}
		for _, r := range value.Text {
			// Letters of every script are kept, or values in them would all share one table.
			if !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) {
				r = '_'
			}
			c.routeValues = utf8.AppendRune(c.routeValues, r)
		}
		c.routeValues = append(c.routeValues, '.')
	}
	return nil
}

var errLongName = unroutable("shorten the value in route", "the record's table would have a name of more than %d bytes", maxNameBytes)

// routedName returns the table for c.routeValues.
func (o *tableOutput) routedName(c *Conversion) (table.Name, error) {
	values := map[string]string{}
	for i, value := range bytes.Split(c.routeValues, []byte("."))[:len(o.route)] {
		values[o.route[i].name] = string(value)
	}
	source := o.converter.source
	name := source.fill(o.OutputSpec, c.Topic, c.schema.Name(), values)
	switch {
	case len(name.Table) > maxNameBytes || len(name.Dataset) > maxNameBytes:
		return table.Name{}, errLongName
	case name.Dataset == "" || notInName.MatchString(name.Dataset):
		return table.Name{}, unroutable("route to tables of one dataset", "the record's dataset would have a name of other than ASCII letters, digits and _")
	case source.reserved[name] || source.named[name]:
		return table.Name{}, unroutable("give the routed tables a prefix of their own", "route leads to a table which the config uses for something else")
	}
	return name, nil
}

// decideTable returns the present row's table, and readies nothing.
func (o *tableOutput) decideTable(c *Conversion) (table.Name, error) {
	in, err := c.readable(c.writer.outputs[o.index].shaping)
	if err == nil {
		err = o.routeValues(c, in)
	}
	if err != nil {
		return table.Name{}, err
	}
	return o.routedName(c)
}

// admit returns the table for c.routeValues, or the zero name for an output without route. A table that exists is always
// let in. Another is only while the output has fewer than max_tables, which BigQuery's own list tells alike to every pod.
func (o *tableOutput) admit(ctx context.Context, c *Conversion) (table.Name, error) {
	if len(o.route) == 0 {
		return table.Name{}, nil
	}
	name, err := o.routedName(c)
	if err != nil {
		return name, err
	}
	r := &o.converter.routed[o.index]
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, isIn := r.admitted[name]; isIn {
		return name, nil
	}
	dataset := table.Name{Project: name.Project, Dataset: name.Dataset}
	listedAt := r.listedAt[dataset]
	if len(r.admitted) < o.MaxTables && listedAt.Before(c.Received) || time.Since(listedAt) > listAgainAfter {
		if err := o.list(ctx, r, dataset); err != nil {
			return name, &OutputError{Output: o.OutputSpec, Err: err}
		}
	}
	if _, isIn := r.admitted[name]; !isIn && len(r.admitted) >= o.MaxTables {
		// The name is the record's data, which a reason never quotes.
		return name, unroutable("raise max_tables, or drop tables that are not needed, and then replay the letters",
			"the record's table does not exist, and the output has %d already", len(r.admitted))
	}
	r.admitted[name] = time.Now()
	return name, nil
}

// list brings what is known of a dataset's tables up to date.
func (o *tableOutput) list(ctx context.Context, r *routedTables, dataset table.Name) error {
	began := time.Now()
	names, err := o.converter.tables.List(ctx, dataset.Project, dataset.Dataset)
	if err != nil {
		return err
	}
	if r.admitted == nil {
		r.admitted = map[table.Name]time.Time{}
	}
	if r.listedAt == nil || len(r.listedAt) > o.MaxTables {
		r.listedAt = map[table.Name]time.Time{}
	}
	r.listedAt[dataset] = began
	// A table that was only just let in may not have been made yet.
	maps.DeleteFunc(r.admitted, func(name table.Name, at time.Time) bool {
		return name.Dataset == dataset.Dataset && began.Sub(at) > listAgainAfter
	})
	for _, name := range o.converter.source.routed(o.OutputSpec, names) {
		r.admitted[name] = began
	}
	return nil
}

// RoutedTables returns the tables that exist and that route can have named for a topic. It finds none where the dataset is routed too.
func (c *Converter) RoutedTables(ctx context.Context, o *OutputSpec, topic string) ([]table.Name, error) {
	const unknown = "."
	values := map[string]string{}
	for name := range o.Route {
		values[name] = unknown
	}
	name := c.source.fill(o, topic, "", values)
	if name.Dataset == "" || strings.Contains(name.Dataset, unknown) {
		return nil, nil
	}
	names, err := c.tables.List(ctx, name.Project, name.Dataset)
	if err != nil {
		return nil, &OutputError{Output: o, Err: err}
	}
	return c.source.routed(o, names), nil
}

// routed picks those of some tables that route can have named.
func (s *Source) routed(o *OutputSpec, names []table.Name) []table.Name {
	parts := placeholder.Split(o.template.Table, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	pattern := regexp.MustCompile("^" + strings.Join(parts, ".+") + "$")
	return slices.DeleteFunc(names, func(name table.Name) bool {
		return !pattern.MatchString(name.Table) || s.reserved[name] || s.named[name]
	})
}

// errRoutedByValue is TableFor's answer for an output whose tables only records can tell.
var errRoutedByValue = errors.New("the table depends on each record")
