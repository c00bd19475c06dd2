package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// valuesPerInsert spreads the cost of running a statement over many rows.
const valuesPerInsert = 256

// insertShape is what tells one of a table's INSERT statements from another.
type insertShape struct {
	shard
	rows int
}

// insert adds the rows that are not nil. They are all as wide as the table was when
// they were decoded, which may be narrower than it is now. Every shard takes every
// row, so the rowids that SQLite gives them agree.
func (s *Store) insert(t *Table, rows [][]any) (added int64, err error) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(values []any) bool { return values == nil })
	if len(rows) == 0 {
		return 0, nil
	}
	for _, sh := range t.shards() {
		sh.to = max(sh.from, min(sh.to, len(rows[0])))
		if err := s.insertShard(t, sh, rows); err != nil {
			return 0, err
		}
	}
	return int64(len(rows)), nil
}

func (s *Store) insertShard(t *Table, sh shard, rows [][]any) error {
	shape := insertShape{sh, max(1, valuesPerInsert/max(1, sh.to-sh.from))}
	var args []any
	for len(rows) > 0 {
		if len(rows) < shape.rows {
			shape.rows = 1
		}
		statement, err := s.insertStatement(t, shape)
		if err != nil {
			return err
		}
		args = args[:0]
		for _, values := range rows[:shape.rows] {
			for i := sh.from; i < sh.to; i++ {
				args = append(args, storable(values[i]))
			}
		}
		if _, err := statement.ExecContext(context.Background(), args...); err != nil {
			return err
		}
		rows = rows[shape.rows:]
	}
	return nil
}

func (s *Store) insertStatement(t *Table, shape insertShape) (*sql.Stmt, error) {
	if statement := t.inserts[shape]; statement != nil {
		return statement, nil
	}
	columns := "rowid"
	values := ",(NULL)"
	if width := shape.to - shape.from; width > 0 {
		columns = shape.columnList()
		values = ",(?" + strings.Repeat(",?", width-1) + ")"
	}
	text := fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", shape.name, columns, strings.Repeat(values, shape.rows)[1:])
	statement, err := s.db.PrepareContext(context.Background(), text)
	if err != nil {
		return nil, err
	}
	if t.inserts == nil {
		t.inserts = map[insertShape]*sql.Stmt{}
	}
	t.inserts[shape] = statement
	return statement, nil
}

// forgetInserts frees the statements of a table that is about to change or go.
func (t *Table) forgetInserts() (err error) {
	for _, statement := range t.inserts {
		err = errors.Join(err, statement.Close())
	}
	t.inserts = nil
	return err
}

// storable spells NaN as text, since SQLite would turn it into NULL.
func storable(v any) any {
	if f, ok := v.(float64); ok && math.IsNaN(f) {
		return "NaN"
	}
	return v
}
