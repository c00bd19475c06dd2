package layout

import (
	"fmt"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/timetext"
)

// OnUnmapped says what becomes of data that has no column.
type OnUnmapped string

// The choices. The zero value rescues too.
const (
	Rescue     OnUnmapped = "rescue"
	DeadLetter OnUnmapped = "dead-letter"
	Drop       OnUnmapped = "drop"
)

// Policy holds an output's settings for how fields become columns.
type Policy struct {
	// Evolve lets columns be added and relaxed in a table that exists.
	Evolve     bool
	OnUnmapped OnUnmapped
	Metadata   Metadata
	// GuardsRequired asks a table not to relax a column that no field fills, unless an earlier schema filled it.
	GuardsRequired bool
	// NoMetadata is for rows that come from no Kafka record.
	NoMetadata bool
	// Rename, Types and PolicyTags are keyed by a field's dotted path. A record's tag goes to each column in it.
	PolicyTags map[string]string
	Rename     map[string]string
	Types      map[string]Type
	// TimeUnit (s, ms, us or ns) lets numbers go into TIMESTAMP and DATETIME columns.
	TimeUnit string
	// Times has, by path, the fields that spell their times in a way of their own.
	Times map[string]*timetext.Spelling
	// Schemaless marks a type that was only inferred. The table's types then take precedence, a value that
	// does not fit is unmapped, and no more than MaxColumns are made.
	Schemaless bool
	MaxColumns int
	// Added names the computed fields, which MaxColumns does not keep out.
	Added []string
	// PrimaryKey, if set, makes the rows upserts and deletes. It names top-level fields.
	PrimaryKey []string
	// NeedsRescue asks for RescuedColumn in a table that exists without it.
	NeedsRescue bool
	// Needs asks for the columns that values have turned out to need.
	Needs []Need
	// OmitsKeys says that a record can leave a field out, which is not the same as giving it a null.
	OmitsKeys bool
}

// SpellTimes notes how a field spells its times, unless that is nil. TimeUnit stands in for a unit and a format.
func (p *Policy) SpellTimes(path string, spelling *timetext.Spelling) {
	if spelling == nil {
		return
	}
	own := *spelling
	if own.Unit == "" && own.Format == nil && (own.Kind == model.Timestamp || own.Kind == model.DateTime) {
		own.Unit = p.TimeUnit
	}
	if p.Times == nil {
		p.Times = map[string]*timetext.Spelling{}
	}
	p.Times[path] = &own
}

// Infers reports a field whose type is only inferred from its values, so that its column's type takes precedence.
func (p *Policy) Infers(field *model.Field) bool {
	return p.Schemaless || field.Type.Kind == model.Null
}

// Slot joins a field to its column.
type Slot struct {
	Field *model.Field
	// Cell is the field's place in its record's frame.
	Cell int
	// Column is nil when the table has none for the field.
	Column *Column
	// Guarded says that the field, or one in it, is under a policy tag, and so must not be rescued.
	Guarded bool
	// IsKey marks a part of the primary key.
	IsKey bool
	// Time is set if the column is for times, and the field has its own way to spell them.
	Time *timetext.Spelling
	// Slots binds a record's fields, when the column is a RECORD.
	Slots []*Slot

	// WidensTo lists the types of column in which a value that does not fit Column may go. Wider binds those that the table has.
	WidensTo []Type
	Wider    []*Slot
	// Spellings has the cells of the keys that share Column, if several do. The first that has a value takes it.
	// If that is another key, this one's value goes to the column at SparePath, which Spare binds if the table has it.
	Spellings []int
	SparePath string
	Spare     *Slot

	// conflicts says that the field does not fit its column.
	conflicts bool
}

// Binding says which column of one table each field of one writer schema goes to.
type Binding struct {
	Policy Policy
	// Columns is the table's schema once Changes are made.
	Columns []*Column
	Changes []Change
	// Unfilled has the paths of the columns that no field fills. A RECORD stands for all of its columns.
	Unfilled []string
	// Doubts describes the fields of which only some values will fit their columns.
	Doubts []string
	// Widened lists the fields that have a column beside their own.
	Widened []Widening
	// Displaced lists the columns with a default that must be NULL, since their fields go to wider ones.
	Displaced []*Column

	Record []*Slot
	// Metadata is read from the metadata frame, and nests in Namespace if that is set.
	Metadata  []*Slot
	Namespace *Column
	// Key names the columns of the primary key.
	Key []string
	// Rescued is nil when the table has no such column.
	Rescued *Column
	// rescueTag is that column's policy tag, if a person has given it one.
	rescueTag string
}

// Change is a column to add or, with Relax, to make NULLABLE or, with Tag, to give its policy tag.
type Change struct {
	Path       string
	Column     *Column
	Relax, Tag bool
}

func (c Change) String() string {
	if c.Relax {
		return fmt.Sprintf("relax %s to NULLABLE", c.Path)
	}
	if c.Tag {
		return fmt.Sprintf("tag %s with %s", c.Path, c.Column.PolicyTag)
	}
	return fmt.Sprintf("add %s %s", c.Path, c.Column.Describe())
}
