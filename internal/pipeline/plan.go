package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
)

// TablePlan is what a pipeline's schemas need of one table.
type TablePlan struct {
	Pipeline string `json:"pipeline"`
	// Table is the output's own spelling where no table could be worked out.
	Table   string `json:"table"`
	Create  bool   `json:"create"`
	Changes []Step `json:"changes"`
	// Breaking has the conflicts that would hold the output, and Doubts the fields
	// that would send some of their records to the dead letters.
	Breaking []string `json:"breaking"`
	Doubts   []string `json:"doubts"`
	// Unmapped has the fields that would have no column.
	Unmapped []string `json:"unmapped"`
	// Unknown is set when no schema was found to plan from.
	Unknown bool `json:"unknown,omitempty"`

	name table.Name
}

// Step adds a column, relaxes one to NULLABLE, or gives one the policy tag that stands in Type.
type Step struct {
	Action string `json:"action"`
	Column string `json:"column"`
	Type   string `json:"type"`
}

// planner gathers the routes that are made into a plan for each table.
type planner struct {
	pipeline *Pipeline
	plans    []*TablePlan
}

// Plan readies the tables for the pipeline's present schemas, and says what that took:
// through a rehearsal it changes nothing. The schemas are the configured one, or else
// the registry's latest for each topic and those of the topic's newest records.
func (p *Pipeline) Plan(ctx context.Context, bigQuery *table.Client) ([]*TablePlan, error) {
	p.useBigQuery(bigQuery)
	defer p.narrow(p.tables())()
	if len(p.outputs) == 0 {
		return nil, nil
	}
	pl := &planner{pipeline: p}
	p.journal.onRoute = pl.note
	defer func() { p.journal.onRoute = nil }()
	topics, err := p.Topics(ctx)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		if err := pl.planTopic(ctx, topic); err != nil {
			return pl.plans, err
		}
	}
	return pl.plans, nil
}

// PrepareDeadLetters creates the pipeline's dead-letter table, topic or folder, through the client of the last Plan.
func (p *Pipeline) PrepareDeadLetters(ctx context.Context) error {
	if len(p.outputs) == 0 {
		return nil
	}
	return persist(ctx, func() error { return p.letters.Prepare(ctx) })
}

func (pl *planner) planTopic(ctx context.Context, topic string) error {
	p := pl.pipeline
	declared, err := p.source.Located(ctx)
	if err != nil {
		return err
	}
	if declared != nil {
		return pl.planSchema(ctx, topic, declared)
	}
	records, err := p.Latest(ctx, topic, sampleRecords)
	if err != nil && !cluster.IsMissingTopic(err) {
		return err
	}
	// Oldest first, as a running pipeline would meet them.
	err = p.convertEach(ctx, topic, records, records, func(c *converter, _ *cluster.PartitionRecord, err error) error {
		if stopped, ok := errors.AsType[outputError](err); ok && c.shape != nil {
			return pl.conflict(stopped.output, topic, c.shape.schema, err)
		}
		return err
	})
	if err != nil {
		return err
	}
	declared, err = p.source.Latest(ctx, topic+"-value")
	if declared != nil {
		return pl.planSchema(ctx, topic, declared)
	}
	if err == nil && len(p.topic(topic).shapes) == 0 {
		for _, o := range p.outputs {
			pl.planForOutput(o, topic, "").Unknown = true
		}
	}
	return err
}

func (pl *planner) planSchema(ctx context.Context, topicName string, schema *descriptor.Schema) error {
	p := pl.pipeline
	t := p.topic(topicName)
	for _, o := range p.outputs {
		err := persist(ctx, func() error {
			s, err := p.shape(ctx, t, schema)
			if err == nil && o.upsert != nil {
				if !schema.HasFields(o.upsert.PrimaryKey) { // only a record's key can tell
					plan := pl.planForOutput(o, topicName, "")
					plan.Unknown = len(t.changes) == 0
					return nil
				}
				s, err = t.changeShape(changeKind{output: o.index, value: schema}, o, len(p.outputs))
			}
			if err == nil {
				_, err = p.makeRoute(ctx, t, s, o, false)
			}
			return err
		})
		if err := pl.conflict(o, topicName, schema, err); err != nil {
			return err
		}
	}
	return nil
}

// conflict notes an error that is the schema's, and returns any other.
func (pl *planner) conflict(o *output, topic string, schema *descriptor.Schema, err error) error {
	if fault.Of(err).ID == fault.TableTruncated {
		return nil
	}
	if err == nil || fault.Of(err).ID != fault.SchemaConflict {
		return err
	}
	plan := pl.planForOutput(o, topic, schema.Name())
	plan.Breaking = appendNew(plan.Breaking, err.Error())
	return nil
}

func (pl *planner) planForOutput(o *output, topic, typeName string) *TablePlan {
	name, err := pl.pipeline.tableFor(o, topic, typeName)
	if err != nil || (typeName == "" && strings.Contains(o.name, "{type}")) {
		return pl.planFor(o.name, table.Name{})
	}
	return pl.planFor(name.String(), name)
}

func (pl *planner) planFor(shown string, name table.Name) *TablePlan {
	at := slices.IndexFunc(pl.plans, func(plan *TablePlan) bool { return plan.Table == shown })
	if at < 0 {
		at = len(pl.plans)
		pl.plans = append(pl.plans, &TablePlan{
			Pipeline: pl.pipeline.Name(), Table: shown, name: name,
			Changes: []Step{}, Breaking: []string{}, Doubts: []string{}, Unmapped: []string{},
		})
	}
	return pl.plans[at]
}

func (pl *planner) note(r *route) {
	name := r.Stream.Table().Name()
	plan := pl.planFor(name.String(), name)
	if r.Created {
		plan.Create = true
		for _, column := range r.Binding.Columns {
			plan.add(column.Name, column)
		}
	}
	for _, change := range r.Changes {
		switch {
		case change.Relax:
			plan.Changes = append(plan.Changes, Step{"relax", change.Path, change.Column.Describe()})
		case change.Tag:
			plan.Changes = append(plan.Changes, Step{"tag", change.Path, change.Column.PolicyTag})
		default:
			plan.add(change.Path, change.Column)
		}
	}
	plan.Doubts = appendNew(plan.Doubts, r.Binding.Doubts...)
	plan.noteUnmapped("", r.Binding.Record)
}

func (t *TablePlan) add(path string, column *layout.Column) {
	t.Changes = append(t.Changes, Step{"add", path, column.Describe()})
	if column.SetsTag {
		t.Changes = append(t.Changes, Step{"tag", path, column.PolicyTag})
	}
	for _, field := range column.Fields {
		t.add(model.Path(path, field.Name), field)
	}
}

func (t *TablePlan) noteUnmapped(parent string, slots []*layout.Slot) {
	for _, slot := range slots {
		path := model.Path(parent, slot.Field.Name)
		if slot.Column == nil {
			t.Unmapped = appendNew(t.Unmapped, path)
		} else {
			t.noteUnmapped(path, slot.Slots)
		}
	}
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
