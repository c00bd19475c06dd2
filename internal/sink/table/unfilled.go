package table

import (
	"fmt"
	"slices"
	"strings"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

// Unfilled is the cause of a hold on REQUIRED columns that no field fills, and that none is known to have filled.
// Such a column more often means a wrong name or a wrong table than a field that was removed, so weir does not relax it.
type Unfilled struct {
	// Required has the paths of those columns, and All those of every column that no field fills.
	Required, All []string
}

func (u *Unfilled) Error() string {
	if len(u.Required) == 1 {
		return fmt.Sprintf("column %s is REQUIRED, and no field fills it", u.Required[0])
	}
	return fmt.Sprintf("columns %s are REQUIRED, and no field fills them", strings.Join(u.Required, ", "))
}

// checkUnfilled refuses a binding that would relax such a column of a table, as it was just read.
func (t *Table) checkUnfilled(resource *rest.Table, binding *layout.Binding) error {
	unfilled := &Unfilled{All: binding.Unfilled}
	for _, change := range binding.Changes {
		if change.Relax && slices.Contains(binding.Unfilled, change.Path) {
			unfilled.Required = append(unfilled.Required, change.Path)
		}
	}
	if len(unfilled.Required) == 0 || !binding.Policy.GuardsRequired || t.hasTakenRecords(resource, binding) {
		return nil
	}
	return fault.Hold(fault.SchemaConflict, unfilled, "point a field at the column with columns.rename, or make the column NULLABLE in BigQuery")
}

// hasTakenRecords reports that an earlier schema filled the table's REQUIRED columns. BigQuery adds none to a table that exists,
// so that is so if this process has bound a schema to the table, or if the table has rows and the columns that say which records they were.
func (t *Table) hasTakenRecords(resource *rest.Table, binding *layout.Binding) bool {
	t.mu.Lock()
	wasBound := t.newest != nil
	t.mu.Unlock()
	hasMetadata := len(binding.Metadata) > 0 && !slices.ContainsFunc(binding.Changes, func(change layout.Change) bool {
		return !change.Relax && (change.Column == binding.Namespace || change.Column == binding.Metadata[0].Column)
	})
	return wasBound || (hasRows(resource) && hasMetadata)
}
