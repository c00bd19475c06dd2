package check

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
	"github.com/weir/weir/internal/sink/table"
)

// tables is a run's way to BigQuery.
type tables struct {
	client  *table.Client
	project string
	// sides has those that are tables.
	sides []*tableSide
	// params has the values that the queries name.
	params map[string]any
}

// tableSide is a side's table, as it was when the run began.
type tableSide struct {
	*side
	*table.Description
	tables *tables
	typ    *model.Type
}

// openTables describes the sides that are tables. If there is none it looks for no credentials. Close the result in any case.
func (c *Check) openTables(ctx context.Context) (t *tables, err error) {
	t = &tables{project: c.config.Project, params: map[string]any{}}
	for _, s := range c.sides {
		if s.Table == nil {
			continue
		}
		if t.client == nil {
			if t.client, err = table.Open(c.config.BigQuery); err != nil {
				return t, err
			}
		}
		found, err := t.client.Table(*s.Table).Describe(ctx)
		if err != nil {
			return t, err
		} else if found == nil {
			return t, fault.Hold(fault.NotFound, fmt.Errorf("the %s's table %s does not exist", sideNames[s.index], s.Table), "correct its name")
		}
		typ := typeOfColumns(found.Columns)
		if err := s.fits(typ); err != nil {
			return t, mend(fmt.Errorf("table %s: %w", s.Table, err), "correct the name in the check")
		}
		t.sides = append(t.sides, &tableSide{side: s, Description: found, tables: t, typ: typ})
	}
	return t, nil
}

func (t *tables) close() {
	if t.client != nil {
		_ = t.client.Close()
	}
}

// param returns the name by which a query gets a value.
func (t *tables) param(value any) string {
	name := fmt.Sprint("weir_", len(t.params))
	t.params[name] = value
	return "@" + name
}

// query sends only the parameters that its text names.
func (t *tables) query(ctx context.Context, sql string, each func(columns []*layout.Column, row []any) error) error {
	named := map[string]any{}
	for _, name := range paramName.FindAllString(sql, -1) {
		if value, known := t.params[name[1:]]; known {
			named[name[1:]] = value
		}
	}
	return t.client.Select(ctx, t.project, sql, named, each)
}

// readsTagged reports whether a side's expressions read a column that has a policy tag.
func (t *tables) readsTagged() bool {
	return slices.ContainsFunc(t.sides, func(s *tableSide) bool {
		return slices.ContainsFunc(s.Columns, func(c *layout.Column) bool { return c.IsTagged() && s.reads(c.Name) })
	})
}

func typeOfColumns(columns []*layout.Column) *model.Type {
	record := &model.Type{Kind: model.Record}
	for _, column := range columns {
		typ := model.Scalar(column.Type.Kind())
		if column.Type == layout.Record {
			typ = typeOfColumns(column.Fields)
		}
		record.Fields = append(record.Fields, &model.Field{Name: column.Name, Type: typ, Repeated: column.Repeated, Nullable: true})
	}
	return record
}

// readTable fetches the columns that the check needs, a page at a time, for weir to judge.
func (r *run) readTable(ctx context.Context, s *tableSide) error {
	columns := slices.DeleteFunc(slices.Clone(s.Columns), func(c *layout.Column) bool { return !s.reads(c.Name) })
	// BigQuery leaves out what it can. Each row that comes is still put to the filter and the range.
	from, _, err := r.clausesFor(s, r.from-r.lookBack(s.index), r.to+r.within)
	if err != nil {
		return err
	}
	r.files[s.index] = []string{s.Table.String()}
	input := expr.Input{Tape: new(tape.Tape), Type: typeOfColumns(columns), Record: &raw.Record{Timestamp: -1}}
	return s.tables.query(ctx, "SELECT "+selectList(columns)+from, func(_ []*layout.Column, row []any) error {
		input.Tape.Reset(nil, nil)
		putRecord(input.Tape, columns, row)
		input.Record.Offset++
		r.record = record{side: s.side, Input: input}
		return r.takeFromFile(ctx, nil)
	})
}

// selectList names some columns of weir_row. It has a constant if there is none.
func selectList(columns []*layout.Column) string {
	var names []string
	for _, column := range columns {
		quoted, _ := table.Quote(column.Name) // BigQuery has no name that is refused
		names = append(names, "weir_row."+quoted)
	}
	if names == nil {
		return "NULL AS value"
	}
	return strings.Join(names, ", ")
}

func putRecord(t *tape.Tape, columns []*layout.Column, values []any) tape.Cell {
	frame := t.NewFrame(make([]tape.Cell, len(columns)))
	for i, column := range columns {
		if !column.Repeated {
			cell := cellOf(t, column, values[i])
			t.Cells[frame+i] = cell
			continue
		}
		elements, _ := values[i].([]any)
		for _, element := range elements {
			t.Push(frame+i, cellOf(t, column, element))
		}
	}
	return tape.Cell{Kind: model.Record, Word: uint64(frame)}
}

// cellOf takes a value as table.Client.Query gives it.
func cellOf(t *tape.Tape, column *layout.Column, value any) tape.Cell {
	switch value := value.(type) {
	case bool:
		if value {
			return tape.Signed(model.Bool, 1)
		}
		return tape.Signed(model.Bool, 0)
	case int64:
		return tape.Signed(model.Int, value)
	case float64:
		return tape.Cell{Kind: model.Float, Word: math.Float64bits(value)}
	case time.Time:
		return tape.Signed(model.Timestamp, value.UnixMicro())
	case []byte:
		return t.Keep(model.Bytes, append(t.Scratch(), value...))
	case []any:
		return putRecord(t, column.Fields, value)
	case string:
		switch kind := column.Type.Kind(); kind {
		case model.Date:
			micros, _ := timetext.Parse([]byte(value))
			return tape.Signed(kind, micros/model.MicrosPerDay)
		case model.DateTime, model.Time:
			micros, _ := timetext.Parse([]byte(value))
			return tape.Signed(kind, micros)
		default:
			return t.Keep(kind, append(t.Scratch(), value...))
		}
	}
	return tape.Cell{}
}
