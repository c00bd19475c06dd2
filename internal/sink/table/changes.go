package table

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

const maxClusterColumns = 4

// bind binds a record type to the table. It also checks that an existing table has the
// binding's primary key, because BigQuery matches changes by the table's key.
func (t *Table) bind(record *model.Type, policy layout.Policy) (*layout.Binding, error) {
	binding, err := layout.Bind(record, t.state.columns, policy)
	if err != nil || len(binding.Key) == 0 || !t.state.exists {
		return binding, err
	}
	has := t.state.key
	wanted := strings.Join(binding.Key, ", ")
	isMissing := func(name string) bool {
		return !slices.ContainsFunc(has, func(column string) bool { return strings.EqualFold(column, name) })
	}
	switch {
	case len(has) == 0:
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("table %s has no primary key, which upserts need", t.name),
			fmt.Sprintf("if it has no key twice, run ALTER TABLE `%s` ADD PRIMARY KEY (%s) NOT ENFORCED; or %s", t.name, wanted, mirrorAnew))
	case len(has) != len(binding.Key) || slices.ContainsFunc(binding.Key, isMissing):
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("the primary key of table %s is (%s), and the output's is (%s)", t.name, strings.Join(has, ", "), wanted),
			"change primary_key, or "+mirrorAnew)
	}
	return binding, nil
}

// withKey gives a new table its primary key, and clusters it by that, which is what keeps merges cheap.
func withKey(resource *rest.Table, binding *layout.Binding) {
	if len(binding.Key) == 0 {
		return
	}
	resource.TableConstraints = &rest.TableConstraints{PrimaryKey: &rest.TableConstraintsPrimaryKey{Columns: binding.Key}}
	clustered := slices.DeleteFunc(slices.Clone(binding.Key), func(name string) bool {
		return !slices.Contains(clusterTypes, layout.Find(binding.Columns, name).Type)
	})
	if resource.Clustering == nil && len(clustered) > 0 {
		resource.Clustering = &rest.Clustering{Fields: clustered[:min(len(clustered), maxClusterColumns)]}
	}
}

// Exists reports whether the table exists, from a reading that is no older than since.
func (t *Table) Exists(ctx context.Context, since time.Time) (bool, error) {
	found, err := t.readSince(ctx, since)
	return found.exists, err
}

// PrimaryKey returns the columns of the table's primary key, from a reading that is no older than since.
func (t *Table) PrimaryKey(ctx context.Context, since time.Time) ([]string, error) {
	found, err := t.readSince(ctx, since)
	return found.key, err
}

// CreatedAt returns when the table was made, or the zero time if it does not exist.
func (t *Table) CreatedAt(ctx context.Context) (time.Time, error) {
	found, err := t.readSince(ctx, time.Now().Add(-fresh))
	return found.createdAt, err
}
