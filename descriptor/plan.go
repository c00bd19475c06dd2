package descriptor

import (
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// View says what an output may see of a schema's records. The zero View shows everything.
type View = hide.Sight

// NewTable lays out a table that does not exist yet, with a column for each field, the metadata columns and the rescue column.
func (s *Schema) NewTable() (layout.Placement, error) {
	binding, err := layout.Bind(s.Type(), nil, layout.Policy{Schemaless: s.learned, MaxColumns: model.MaxColumns})
	if err != nil {
		return layout.Placement{}, err
	}
	return layout.Placement{Binding: binding, Layout: (*layout.Layout)(nil).Extend(binding)}, nil
}

// Plan writes the records of one schema as rows of one table. It is immutable.
type Plan struct {
	plan   *row.Plan
	layout *layout.Layout
	// forward is nil where the row may have every header.
	forward *hide.Forward
	// withholdsStatement is set in a log of changes that hides or tags fields.
	withholdsStatement bool
	// beast, if set, is used in place of plan and forward.
	beast *beastPlan
}

// Plan compiles a plan for Decoder.AppendRow. The table must be laid out for the fields that the view shows of this schema.
func (s *Schema) Plan(place layout.Placement, sight View) *Plan {
	forward := sight.Forward
	if forward != nil && (forward.AllHeaders || !place.Binding.Policy.Metadata.Headers) {
		forward = nil
	}
	policy := &place.Binding.Policy
	return s.rereadIfBeast(&Plan{
		plan: row.Compile(place, sight.Fields, s.IsJSON()), layout: place.Layout, forward: forward,
		withholdsStatement: policy.Metadata.ChangeLog && (sight.Fields != nil || len(policy.PolicyTags) > 0 || place.Binding.HasTags()),
	})
}

// Columns lists the columns that the plan writes, as CREATE TABLE takes them.
func (p *Plan) Columns() string { return layout.Declare(p.layout.Columns) }

// Descriptor returns the writer schema that the Storage Write API needs for the plan's rows: an encoded DescriptorProto.
func (p *Plan) Descriptor() ([]byte, error) { return proto.Marshal(p.layout.Descriptor()) }

// AppendJSON renders a row that this plan wrote as a JSON object, without the columns that leftOut names. It is meant for people, and is slow.
func (p *Plan) AppendJSON(dst, row []byte, leftOut ...string) []byte {
	return p.layout.AppendJSON(dst, row, leftOut...)
}

// SetAdded names the tape's frame that has the computed fields of the next row.
func (d *Decoder) SetAdded(frame int) { d.writer.Added = frame }

// SetIndex says which of its record's rows the next one is.
func (d *Decoder) SetIndex(index int) { d.index = index }

// KeepMetadata puts the record's metadata on the tape now, so that it stays when the tape is rewound after a row.
func (d *Decoder) KeepMetadata() { d.metadataFor(&Plan{}) }

// Needs is an error that lists the columns which a row's values need, and which the plan's table lacks.
type Needs = row.Needs

// UnmappedPaths calls see with the path of each value that had no column in the last row, but for those that are hidden.
// A path is spelled as between its quotes in the rescue column, and is valid only during the call.
func (d *Decoder) UnmappedPaths(see func(path []byte)) {
	d.unmapped = append(append(append(d.unmapped[:0], '{'), d.writer.Unmapped()...), '}')
	for path := range json.Members(d.unmapped) {
		see(path)
	}
	if cap(d.unmapped) > 1<<16 {
		d.unmapped = nil
	}
}

// ErrNeedsRescue says that a row has data for the rescue column, which the plan's table lacks.
var ErrNeedsRescue = row.ErrNeedsRescue
