package quality

import (
	"slices"

	"github.com/weir/weir/internal/record/model"
)

// Plan profiles the records of one schema in one topic. It is immutable.
type Plan struct {
	profiler *Profiler
	topic    *topic
	*shape
	root *frame
	// blank is the quads that a sheet starts from, and lanes maps each of their lanes to its column.
	blank []quad
	lanes []int

	eventTime route
	groupBy   []route

	constraints []Constraint
}

// frame plans a record's fields. Most are added four at a time by a range of quads, and the rest one by one.
type frame struct {
	firstQuad, quads int
	decimals, fields []field
}

// field ties a cell of a record to its column.
type field struct {
	cell, column int
	repeated     bool
	// frame is set if the field is a record.
	frame *frame
}

// route leads to a field, cell by cell. It is nil where the schema lacks the field.
type route []int

type namedColumn struct {
	path                     string
	route                    route
	distinct, top, quantiles bool
}

// Plan compiles a plan for Tally.Add, for one type of records. The function hidden, which may be nil, says which
// fields to hide. A field that is hidden once stays hidden in the whole topic, whatever other schemas say.
func (p *Profiler) Plan(topicName string, record *model.Type, hidden func(path string) bool) *Plan {
	c := compiler{Plan: &Plan{profiler: p, shape: &shape{grouping: p.config.GroupBy, rules: p.config.Rules}}, routes: map[string]route{}}
	c.root = c.compile(record, model.Ancestry{record}, label{}, nil)

	config := &p.config
	var hiddenPaths []string
	for _, column := range c.columns {
		if hidden != nil && hidden(column.path) {
			hiddenPaths = append(hiddenPaths, column.path)
			continue
		}
		path := column.path
		at := c.routes[column.path]
		named := namedColumn{
			path: path, route: at, distinct: slices.Contains(config.Distinct, path), top: slices.Contains(config.Top, path),
			quantiles: slices.Contains(config.Quantiles, path) && !isTime(column.kind),
		}
		if named.distinct || named.top || named.quantiles {
			c.named = append(c.named, named)
		}
		if path == config.EventTime && path != "" {
			c.eventTime = at
		}
	}
	for _, path := range config.GroupBy {
		c.groupBy = append(c.groupBy, c.routes[path])
	}
	if slices.ContainsFunc(config.GroupBy, func(path string) bool { return slices.Contains(hiddenPaths, path) }) {
		c.groupBy = nil
	}

	p.mu.Lock()
	defer p.unlock()
	c.topic = p.topic(topicName)
	p.hide(c.topic, hiddenPaths)
	return c.Plan
}

type compiler struct {
	*Plan
	routes map[string]route
}

func (c *compiler) compile(record *model.Type, ancestry model.Ancestry, parent label, way route) *frame {
	var fields []field
	for cell, f := range record.Fields {
		if len(c.columns) >= model.MaxColumns {
			break
		}
		l := label{path: model.Path(parent.path, f.Name), kind: ancestry.ColumnKind(f.Type), repeated: f.Repeated, list: parent.list}
		if f.Repeated {
			l.list = int32(len(l.path)) + 1
		}
		compiled := field{cell: cell, column: len(c.columns), repeated: f.Repeated}
		c.columns = append(c.columns, l)
		c.routes[l.path] = append(slices.Clip(way), cell)
		if l.kind == model.Record {
			compiled.frame = c.compile(f.Type, ancestry.Enter(f.Type), l, c.routes[l.path])
		}
		fields = append(fields, compiled)
	}
	f := &frame{firstQuad: len(c.blank)}
	for _, field := range fields {
		kind := c.columns[field.column].kind
		if !field.repeated && (kind == model.Number || kind == model.Decimal) {
			f.decimals = append(f.decimals, field)
			continue
		}
		// A record without a name is likely schemaless JSON, whose times are text.
		if !hasVectors || len(fields) < 3 || field.repeated || !fitsLane(kind) || (isTime(kind) && record.Name == "") {
			f.fields = append(f.fields, field)
			continue
		}
		for ; f.quads <= field.cell/quadLanes; f.quads++ {
			c.blank = append(c.blank, blankQuad)
			c.lanes = append(c.lanes, make([]int, quadLanes)...)
		}
		lane := f.firstQuad*quadLanes + field.cell
		c.blank[lane/quadLanes].kindMask[lane%quadLanes] = 0xFF
		c.lanes[lane] = field.column
	}
	return f
}

func isTime(kind model.Kind) bool { return kind >= model.Timestamp && kind <= model.Time }
