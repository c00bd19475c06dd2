package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/record/layout"
)

// Wanted is what a config asks of a table that exists: those settings of a Spec that it spells out.
type Wanted struct {
	Spec
	Gives Given
}

// Given says which keys a config has. A table may differ freely in the others.
type Given struct {
	PartitionBy, Column, Unit, ExpireAfter, RequireFilter, ClusterBy bool
}

// Difference is a setting in which a table is not as its config says.
type Difference struct {
	Key    string `json:"key"`
	Table  string `json:"table"`
	Config string `json:"config"`
	// Obstacle says why the table cannot be changed to suit. It is empty if it can.
	Obstacle string `json:"obstacle,omitempty"`
	// Effect warns of what the change does to the table's rows.
	Effect string `json:"effect,omitempty"`

	// change makes it in a table's resource, or in a patch.
	change func(*rest.Table)
}

// Align returns the settings in which the table differs from a config, and changes those that BigQuery lets it.
// A table that does not exist has none. Where two configs disagree about a setting, the first to be aligned wins.
func (t *Table) Align(ctx context.Context, wanted Wanted) ([]Difference, error) {
	if wanted.Gives == (Given{}) {
		return nil, nil
	}
	if err := t.lock(ctx); err != nil {
		return nil, err
	}
	defer t.unlock()
	resource, err := t.read(ctx)
	if resource == nil {
		return nil, err
	}
	differences := wanted.differences(resource)
	var changes []func(*rest.Table)
	for i := range differences {
		d := &differences[i]
		if d.Obstacle == "" && slices.Contains(t.aligned, d.Key) {
			d.Obstacle = "an earlier output of the table asks for that; give them the same value"
			d.Effect = ""
		}
		if d.Obstacle == "" {
			changes = append(changes, d.change)
		}
	}
	if err := t.changeSettings(ctx, resource, changes); err != nil {
		return nil, err
	}
	t.aligned = append(t.aligned, wanted.changeableKeys()...)
	return differences, nil
}

// SetExpiry has BigQuery delete a table's partitions by load_time once they are so old. A table that does not exist is left to its Spec.
// mayChange is given the table's columns before any change, and can refuse it.
func (t *Table) SetExpiry(ctx context.Context, after time.Duration, mayChange func([]*layout.Column) error) error {
	if err := t.lock(ctx); err != nil {
		return err
	}
	defer t.unlock()
	resource, err := t.read(ctx)
	if resource == nil {
		return err
	}
	have := describe(resource)
	d := Wanted{Spec: Spec{ExpireAfter: after}}.expiry(have)
	switch {
	case have.PartitionUnit == "" || have.PartitionColumn != "" && !strings.EqualFold(have.PartitionColumn, layout.LoadTimeColumn):
		return fmt.Errorf("table %s is not partitioned by %s, so its rows cannot expire; name a new table", t.name, layout.LoadTimeColumn)
	case d.Table == d.Config:
		return nil
	}
	if err := mayChange(have.Columns); err != nil {
		return err
	}
	return t.changeSettings(ctx, resource, []func(*rest.Table){d.change})
}

func (t *Table) changeSettings(ctx context.Context, resource *rest.Table, changes []func(*rest.Table)) (err error) {
	if len(changes) == 0 {
		return nil
	}
	changed := &rest.Table{}
	if t.client.rehearsing {
		changed = new(*resource)
	}
	// A patch that touches the partitioning must repeat what it leaves alone.
	if resource.TimePartitioning != nil {
		changed.TimePartitioning = new(*resource.TimePartitioning)
	}
	for _, change := range changes {
		change(changed)
	}
	if t.client.rehearsing {
		_, err = t.rehearse(changed)
	} else {
		_, err = t.patchWith(ctx, resource, changed, "change the settings of table ")
	}
	return err
}

func (w Wanted) changeableKeys() (keys []string) {
	for key, given := range map[string]bool{"cluster_by": w.Gives.ClusterBy, "expire_after": w.Gives.ExpireAfter, "require_filter": w.Gives.RequireFilter} {
		if given {
			keys = append(keys, key)
		}
	}
	return keys
}

func (w Wanted) differences(resource *rest.Table) (differences []Difference) {
	have := describe(resource)
	add := func(given bool, d Difference) {
		if given && !strings.EqualFold(d.Table, d.Config) {
			differences = append(differences, d)
		}
	}
	add(w.Gives.PartitionBy, w.partitioning(have))
	add(w.Gives.ClusterBy, w.clustering(have))
	add(w.Gives.ExpireAfter, w.expiry(have))
	add(w.Gives.RequireFilter, w.filter(have))
	return differences
}

func (w Wanted) partitioning(have *Description) Difference {
	want := w.Spec
	if column := findColumn(have.Columns, want.PartitionColumn); column != nil {
		want.PartitionColumn = column.Name
	}
	if !have.Unpartitioned && !w.Gives.Column {
		want.PartitionColumn = have.PartitionColumn
	}
	if !have.Unpartitioned && !w.Gives.Unit {
		want.PartitionUnit = have.PartitionUnit
	}
	return Difference{
		Key: "partition_by", Table: have.spellPartitioning(), Config: want.spellPartitioning(),
		Obstacle: "BigQuery cannot change how a table is partitioned; name a new table, and backfill it",
	}
}

func (w Wanted) clustering(have *Description) Difference {
	d := Difference{Key: "cluster_by", Table: spellList(have.ClusterBy), Config: spellList(w.ClusterBy)}
	var names []string
	for _, name := range w.ClusterBy {
		column, err := topLevel(have.Columns, name, d.Key, clusterTypes)
		if err != nil {
			d.Obstacle = err.Error()
			return d
		}
		names = append(names, column.Name)
	}
	d.Config = spellList(names)
	d.change = func(table *rest.Table) {
		table.Clustering = &rest.Clustering{Fields: names}
		if len(names) == 0 {
			table.Clustering = nil
			table.NullFields = append(table.NullFields, "Clustering")
		}
	}
	return d
}

func (w Wanted) expiry(have *Description) Difference {
	d := Difference{Key: "expire_after", Table: spellSpan(have.ExpireAfter), Config: spellSpan(w.ExpireAfter.Truncate(time.Millisecond))}
	switch {
	case have.PartitionUnit == "":
		d.Obstacle = "the table is not partitioned by time, so it has no partitions to expire"
	case have.ExpireAfter == 0 || w.ExpireAfter < have.ExpireAfter:
		d.Effect = fmt.Sprintf("BigQuery then deletes each partition by %s that is older", have.spellPartitionColumn())
	}
	d.change = func(table *rest.Table) { table.TimePartitioning.ExpirationMs = w.ExpireAfter.Milliseconds() }
	return d
}

func (w Wanted) filter(have *Description) Difference {
	d := Difference{Key: "require_filter", Table: strconv.FormatBool(have.RequireFilter), Config: strconv.FormatBool(w.RequireFilter)}
	if have.Unpartitioned {
		d.Obstacle = "the table is not partitioned, so a query has no partitions to name"
	}
	// BigQuery has this setting in two places.
	d.change = func(table *rest.Table) {
		table.RequirePartitionFilter = w.RequireFilter
		table.ForceSendFields = append(table.ForceSendFields, "RequirePartitionFilter")
		if byTime := table.TimePartitioning; byTime != nil {
			byTime.RequirePartitionFilter = w.RequireFilter
			byTime.ForceSendFields = append(byTime.ForceSendFields, "RequirePartitionFilter")
		}
	}
	return d
}

func (s Spec) spellPartitioning() string {
	if s.Unpartitioned {
		return "none"
	}
	return cmp.Or(s.PartitionUnit, "ranges") + " of " + s.spellPartitionColumn()
}

func (s Spec) spellPartitionColumn() string { return cmp.Or(s.PartitionColumn, "ingestion time") }

func spellList(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return "[" + strings.Join(names, ", ") + "]"
}

func spellSpan(span time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case span == 0:
		return "never"
	case span%day == 0:
		return fmt.Sprintf("%dd", span/day)
	}
	return span.String()
}

// findColumn finds a top-level column by its own name, or by that of its field.
func findColumn(columns []*layout.Column, name string) *layout.Column {
	return cmp.Or(layout.Find(columns, name), layout.Find(columns, layout.MendName(name)))
}
