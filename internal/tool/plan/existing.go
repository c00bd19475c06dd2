package plan

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
)

// noteUnfilled takes the columns that one schema leaves empty, and keeps those that every schema so far does.
func (t *Table) noteUnfilled(paths []string) {
	if !t.bound {
		t.bound = true
		t.Unfilled = append(t.Unfilled, paths...)
		return
	}
	common := []string{}
	for _, path := range slices.Concat(t.Unfilled, paths) {
		if layout.Covers(t.Unfilled, path) && layout.Covers(paths, path) {
			common = appendNew(common, path)
		}
	}
	t.Unfilled = common
}

// align notes how the table's settings differ from its outputs', and changes those that it can. A rehearsal only pretends to.
func (t *Table) align(ctx context.Context, tables *table.Client) error {
	if t.Name == (table.Name{}) {
		return nil
	}
	for _, o := range t.outputs {
		err := fault.Persist(ctx, func() error {
			differences, err := tables.Table(t.Name).Align(ctx, o.Wanted)
			t.noteSettings(differences)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) noteSettings(differences []table.Difference) {
	for _, d := range differences {
		if !slices.ContainsFunc(t.Settings, func(known table.Difference) bool { return known.Key == d.Key && known.Config == d.Config }) {
			t.Settings = append(t.Settings, d)
		}
	}
}

// ChangesSettings reports whether apply can change any of the settings that differ.
func (t *Table) ChangesSettings() bool {
	return slices.ContainsFunc(t.Settings, func(d table.Difference) bool { return d.Obstacle == "" })
}
