package fakebq

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/row"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

const deleteRetention = Duration(2 * 24 * time.Hour)

// writeMode says which rows a connection takes, for all its tables. Its first row settles it.
type writeMode string

const (
	insertMode writeMode = "insert"
	upsertMode writeMode = "upsert"
)

// checkMode is the fault of a row that does not suit the connection.
func (c *connection) checkMode(given row.ChangeType) error {
	mode := upsertMode
	if given == row.Insert {
		mode = insertMode
	}
	if !c.stream.isDefault() {
		c.mode = insertMode
	}
	c.mode = cmp.Or(c.mode, mode)
	if c.mode != mode {
		return row.WrongMode(string(c.mode), given)
	}
	return nil
}

func (d *decodedRows) hasChanges() bool {
	return slices.ContainsFunc(d.changes, func(c row.Change) bool { return c.Type == row.Upsert || c.Type == row.Delete })
}

// applyChanges stores a request of upserts and deletes. The caller holds s.mu.
func (c *connection) applyChanges(t *table, d *decodedRows, faults Faults) error {
	if err := t.Resource.CheckTakesChanges(); err != nil {
		return invalid("%v Entity: %s", err, c.stream)
	}
	if faults.Outcomes.ChangesNeedClustering && t.Resource.Clustering == nil {
		return invalid("The primary keys and clustering keys of the table %s are required to create an upsert stream.", t.Resource.Ref.Dotted())
	}
	positions := t.Resource.PrimaryKey()
	changes := make([]store.Change, len(d.rows))
	for i, values := range d.rows {
		if d.faults[i] != nil {
			continue
		}
		changes[i].Sequence = d.changes[i].Sequence
		changes[i].Key, d.faults[i] = row.Key(values, t.Resource.Schema.Fields, positions)
		if d.changes[i].Type == row.Upsert && !d.expired[i] {
			changes[i].Row = values
		}
	}
	partitions := d.claimPartitions(t.Partitions)
	if err := d.refusal(c.stream, faults); err != nil {
		return err
	}
	stale, err := c.s.store.Apply(t.Table, changes, partitions, time.Duration(cmp.Or(faults.DeleteRetention, deleteRetention)))
	c.s.stats.StaleChanges += stale
	return err
}
