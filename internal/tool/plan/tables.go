package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
)

// Table is what a pipeline's schemas need of one table.
type Table struct {
	Pipeline string `json:"pipeline"`
	// Table is the output's own spelling where no table could be worked out. Name is then zero.
	Table   string     `json:"table"`
	Name    table.Name `json:"-"`
	Create  bool       `json:"create"`
	Changes []Step     `json:"changes"`
	// Breaking has the conflicts that would hold the output, and Doubts the fields
	// that would send some of their records to the dead letters.
	Breaking []string `json:"breaking"`
	Doubts   []string `json:"doubts"`
	// Unmapped has the fields that would have no column.
	Unmapped []string `json:"unmapped"`
	// Unfilled has the columns that no field of any planned schema fills.
	Unfilled []string `json:"unfilled"`
	// Settings has the differences between the config and a table that exists.
	Settings []table.Difference `json:"settings"`
	// Streamed says why load jobs, which the pipeline asks for, could not fill the table.
	Streamed string `json:"streamed,omitempty"`
	// Unknown is set when no schema was found to plan from.
	Unknown bool `json:"unknown,omitempty"`

	// readied is set once a schema or a record has been planned.
	readied bool
	// bound is set once Unfilled has been told of a schema.
	bound   bool
	outputs []*convert.OutputSpec
}

// Step adds a column, relaxes one to NULLABLE, or gives one the policy tag that stands in Type.
type Step struct {
	Action string `json:"action"`
	Column string `json:"column"`
	Type   string `json:"type"`
}

// planner watches a converter ready its tables, and notes what that takes.
type planner struct {
	convert.Unobserved
	source    *convert.Source
	outputs   []*convert.OutputSpec
	converter *convert.Converter
	tables    []*Table
}

// Tables readies a pipeline's tables for its present schemas, and says what that took: through a
// table.Rehearse it changes nothing. The schemas are the configured one, or else the registry's
// latest for each topic and those of the topic's newest records.
func Tables(ctx context.Context, d *convert.Definition, tables *table.Client) ([]*Table, error) {
	p := &planner{source: d.Source, outputs: d.Select(convert.IsTable)}
	if len(p.outputs) == 0 {
		return nil, nil
	}
	p.converter = convert.New(d.Source, p.outputs, tables, convert.Options{Observer: p, HoldsConflicts: true})
	topics, err := d.Topics(ctx)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		if err := p.planTopic(ctx, topic); err != nil {
			return p.tables, err
		}
	}
	for _, t := range p.tables {
		if err := t.align(ctx, tables); err != nil {
			return p.tables, err
		}
	}
	return p.tables, nil
}

func (p *planner) planTopic(ctx context.Context, topic string) error {
	declared, err := p.source.Schemas.Located(ctx)
	if err != nil {
		return err
	}
	if declared != nil {
		return p.planSchema(ctx, topic, declared)
	}
	records, err := newest(ctx, p.source, topic)
	if err != nil {
		return err
	}
	anyRead := false
	err = p.converter.ConvertEach(ctx, topic, records, records, func(c *convert.Conversion, _ *cluster.PartitionRecord, err error) error {
		anyRead = anyRead || c.Schema() != nil
		if stopped, ok := errors.AsType[*convert.OutputError](err); ok && c.Schema() != nil {
			return p.noteConflict(stopped.Output, topic, c.Schema(), err)
		}
		return err
	})
	if err != nil {
		return err
	}
	declared, err = p.source.Schemas.Latest(ctx, topic+"-value")
	if declared != nil {
		return p.planSchema(ctx, topic, declared)
	}
	if err == nil && !anyRead {
		for _, o := range p.outputs {
			p.tableOf(o, topic, "").Unknown = true
		}
	}
	return err
}

// newest returns a topic's newest records, oldest first as a running pipeline would meet them. A missing topic has none.
func newest(ctx context.Context, source *convert.Source, topic string) ([]cluster.PartitionRecord, error) {
	records, err := cluster.Latest(ctx, source.Kafka, topic, convert.SampleRecords)
	if cluster.IsMissingTopic(err) {
		return nil, nil
	}
	return records, err
}

func (p *planner) planSchema(ctx context.Context, topic string, schema *descriptor.Schema) error {
	for i, o := range p.outputs {
		err := fault.Persist(ctx, func() error {
			err := p.converter.Prepare(ctx, i, topic, schema)
			if errors.Is(err, convert.ErrNeedsRecord) {
				t := p.tableOf(o, topic, "")
				t.Unknown = !t.readied && len(t.Breaking) == 0
				return nil
			}
			return err
		})
		if err := p.noteConflict(o, topic, schema, err); err != nil {
			return err
		}
	}
	return nil
}

// noteConflict notes an error that is the schema's, and returns any other.
func (p *planner) noteConflict(o *convert.OutputSpec, topic string, schema *descriptor.Schema, err error) error {
	switch fault.Of(err).ID {
	case fault.TableTruncated:
		return nil
	case fault.SchemaConflict:
		t := p.tableOf(o, topic, schema.Name())
		t.Breaking = appendNew(t.Breaking, err.Error())
		if unfilled, ok := errors.AsType[*table.Unfilled](err); ok {
			t.noteUnfilled(unfilled.All)
		}
		return nil
	}
	return err
}

func (p *planner) tableOf(o *convert.OutputSpec, topic, typeName string) *Table {
	name, err := p.source.TableFor(o, topic, typeName)
	if err != nil || typeName == "" && o.HasManyTables() {
		return p.table(o.Name, table.Name{})
	}
	t := p.table(name.String(), name)
	t.outputs = appendNew(t.outputs, o)
	return t
}

// table finds or adds the plan that is shown under a name.
func (p *planner) table(shown string, name table.Name) *Table {
	if at := slices.IndexFunc(p.tables, func(t *Table) bool { return t.Table == shown }); at >= 0 {
		return p.tables[at]
	}
	t := &Table{
		Pipeline: p.source.Name(), Table: shown, Name: name,
		Changes: []Step{}, Breaking: []string{}, Doubts: []string{}, Unmapped: []string{},
		Unfilled: []string{}, Settings: []table.Difference{},
	}
	p.tables = append(p.tables, t)
	return t
}

func (p *planner) TableReadied(_ string, route *convert.Route) {
	readied := route.Table
	name := readied.Stream.Table().Name()
	t := p.table(name.String(), name)
	t.readied = true
	t.Streamed = route.WhyNotLoaded
	t.outputs = appendNew(t.outputs, route.Output)
	t.noteUnfilled(readied.Binding.Unfilled)
	if readied.Created {
		t.Create = true
		for _, column := range readied.Binding.Columns {
			t.add(column.Name, column)
		}
	}
	for _, change := range readied.Changes {
		switch {
		case change.Relax:
			t.Changes = append(t.Changes, Step{"relax", change.Path, change.Column.Describe()})
		case change.Tag:
			t.Changes = append(t.Changes, Step{"tag", change.Path, change.Column.PolicyTag})
		default:
			t.add(change.Path, change.Column)
		}
	}
	t.Doubts = appendNew(t.Doubts, readied.Binding.Doubts...)
	t.noteUnmapped("", readied.Binding.Record)
}

func (t *Table) add(path string, column *layout.Column) {
	t.Changes = append(t.Changes, Step{"add", path, column.Describe()})
	if column.SetsTag {
		t.Changes = append(t.Changes, Step{"tag", path, column.PolicyTag})
	}
	for _, field := range column.Fields {
		t.add(model.Path(path, field.Name), field)
	}
}

func (t *Table) noteUnmapped(parent string, slots []*layout.Slot) {
	for _, slot := range slots {
		path := model.Path(parent, slot.Field.Name)
		if slot.Column == nil && !slot.Field.Stray && slot.Field.Type.Kind != model.Null {
			t.Unmapped = appendNew(t.Unmapped, path)
		} else {
			t.noteUnmapped(path, slot.Slots)
		}
	}
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
