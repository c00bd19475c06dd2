package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Table 7 keeps the latest change to each of its keys in t7_changes, from its first change on.
const (
	changesLayout = "CREATE TABLE %s (key BLOB PRIMARY KEY, sequence BLOB, deleted INTEGER) WITHOUT ROWID"
	// recordChange affects no row when the change is older than the one in place.
	recordChange = `INSERT INTO %s VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET sequence = ?2, deleted = ?3
		WHERE ?2 IS NULL OR sequence IS NULL OR ?2 >= sequence OR deleted <= ?4`
)

// Change replaces the rows that have a primary key.
type Change struct {
	Key []any
	// Row is nil to leave none.
	Row []any
	// Sequence orders a key's changes, as bytes. Arrival does where they are equal or one is nil.
	Sequence []byte
}

func (t *Table) changesName() string { return fmt.Sprintf("t%d_changes", t.ID) }

func (s *Store) loadChanged(t *Table) error {
	return s.db.QueryRowContext(context.Background(), "SELECT count(*) FROM sqlite_schema WHERE name = ?", t.changesName()).Scan(&t.Changed)
}

// Apply merges changes into t, all or nothing, and counts those that a newer one had overtaken.
// A delete holds off older changes for as long as retention.
func (s *Store) Apply(t *Table, changes []Change, newPartitions []string, retention time.Duration) (stale int64, err error) {
	var growth, lastRowID int64
	key := keyOf(t)
	err = s.transact(func() error {
		if !t.Changed {
			if err := s.script(fmt.Sprintf(changesLayout, t.changesName()) + key.indexes()); err != nil {
				return err
			}
		}
		if err := s.addPartitions(t, newPartitions); err != nil {
			return err
		}
		var winners []Change
		if winners, stale, err = s.order(t, changes, retention); err != nil {
			return err
		}
		if growth, err = s.replace(t, key, winners); err != nil {
			return err
		}
		return s.db.QueryRowContext(context.Background(), "SELECT coalesce(max(rowid), 0) FROM "+t.shards()[0].name).Scan(&lastRowID)
	})
	if err != nil {
		return 0, err
	}
	t.Changed = true
	t.Rows += growth
	t.lastRowID = lastRowID
	for _, name := range newPartitions {
		t.Partitions[name] = true
	}
	return stale, nil
}

// order records the changes, and returns the last of each key that is not stale.
func (s *Store) order(t *Table, changes []Change, retention time.Duration) (winners []Change, stale int64, err error) {
	record, err := s.db.PrepareContext(context.Background(), fmt.Sprintf(recordChange, t.changesName()))
	if err != nil {
		return nil, 0, err
	}
	defer record.Close()
	now := time.Now()
	places := map[string]int{}
	for _, change := range changes {
		var sequence, deleted any
		if change.Sequence != nil {
			sequence = change.Sequence
		}
		if change.Row == nil {
			deleted = now.UnixNano()
		}
		key := fmt.Appendf(nil, "%#v", change.Key)
		result, err := record.ExecContext(context.Background(), key, sequence, deleted, now.Add(-retention).UnixNano())
		if err != nil {
			return nil, 0, err
		}
		recorded, err := result.RowsAffected()
		switch place, seen := places[string(key)]; {
		case err != nil:
			return nil, 0, err
		case recorded == 0:
			stale++
		case seen:
			winners[place] = change
		default:
			places[string(key)] = len(winners)
			winners = append(winners, change)
		}
	}
	return winners, stale, nil
}

// replace finds rows by their values, so it also meets those that were appended plainly.
func (s *Store) replace(t *Table, key primaryKey, changes []Change) (growth int64, err error) {
	find, err := s.db.PrepareContext(context.Background(), key.search())
	if err != nil {
		return 0, err
	}
	defer find.Close()
	var old []int64
	rows := make([][]any, len(changes))
	for i, change := range changes {
		rows[i] = change.Row
		if old, err = appendRowIDs(old, find, change.Key); err != nil {
			return 0, err
		}
	}
	list := strings.ReplaceAll(fmt.Sprint(old), " ", ",")
	for _, sh := range t.shards() {
		if _, err := s.db.ExecContext(context.Background(), "DELETE FROM "+sh.name+" WHERE rowid IN (SELECT value FROM json_each(?))", list); err != nil {
			return 0, err
		}
	}
	added, err := s.insert(t, rows)
	return added - int64(len(old)), err
}

func appendRowIDs(ids []int64, find *sql.Stmt, key []any) ([]int64, error) {
	rows, err := find.QueryContext(context.Background(), key...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

// primaryKey is a key's columns, which may lie in several shards.
// Equal values are stored alike, so they compare as BINARY, which is the fastest.
type primaryKey []keyPart

type keyPart struct {
	shard               string
	columns, conditions []string
}

func keyOf(t *Table) (key primaryKey) {
	positions := t.Resource.PrimaryKey()
	for _, sh := range t.shards() {
		part := keyPart{shard: sh.name}
		for i, position := range positions {
			if sh.from <= position && position < sh.to {
				column := fmt.Sprintf("c%d COLLATE BINARY", position)
				part.columns = append(part.columns, column)
				part.conditions = append(part.conditions, fmt.Sprintf("%s = ?%d", column, i+1))
			}
		}
		key = append(key, part)
	}
	return slices.DeleteFunc(key, func(part keyPart) bool { return part.columns == nil })
}

func (k primaryKey) indexes() string {
	var script strings.Builder
	for _, part := range k {
		fmt.Fprintf(&script, "; CREATE INDEX %[1]s_key ON %[1]s (%s)", part.shard, strings.Join(part.columns, ","))
	}
	return script.String()
}

func (k primaryKey) search() string {
	var selects []string
	for _, part := range k {
		selects = append(selects, fmt.Sprintf("SELECT rowid FROM %s WHERE %s", part.shard, strings.Join(part.conditions, " AND ")))
	}
	return strings.Join(selects, " INTERSECT ")
}
