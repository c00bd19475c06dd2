package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// Batch is the rows of one append.
type Batch struct {
	// Rows hold a value for each column. A nil row takes an offset and is never visible.
	Rows [][]any
	// NewPartitions are the partitions that the table did not have before.
	NewPartitions []string
}

// Append stores a batch, all or nothing. The default stream is a nil stream.
func (s *Store) Append(t *Table, stream *Stream, batch Batch) error {
	return s.appendWith(t, stream, batch, func() error { return nil })
}

// appendWith makes another change in the batch's transaction.
func (s *Store) appendWith(t *Table, stream *Stream, batch Batch, change func() error) error {
	var added int64
	var next Stream
	err := s.transact(func() (err error) {
		if err := errors.Join(change(), s.addPartitions(t, batch.NewPartitions)); err != nil {
			return err
		}
		if stream != nil {
			next = *stream
			next.End += int64(len(batch.Rows))
			if err := s.saveStream(&next); err != nil {
				return err
			}
			if stream.Buffered {
				return s.buffer(stream.Name, stream.End, batch.Rows)
			}
		}
		added, err = s.insert(t, batch.Rows)
		return err
	})
	if err != nil {
		return err
	}
	t.grew(added)
	for _, name := range batch.NewPartitions {
		t.Partitions[name] = true
	}
	if stream != nil {
		*stream = next
	}
	return nil
}

func (s *Store) addPartitions(t *Table, names []string) error {
	for _, name := range names {
		if err := s.exec("INSERT INTO partitions VALUES (?, ?)", t.ID, name); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) grew(rows int64) {
	t.Rows += rows
	t.lastRowID += rows
}

// Page is a run of a table's rows, in the order in which they became visible.
type Page struct {
	Rows [][]any
	// Last is the position of the last row, and More says whether any follows it.
	Last int64
	More bool
}

// Read returns the rows after a position (0 is the start), less the first skip of
// them. It stops at limit rows, or once it holds about maxBytes.
func (s *Store) Read(t *Table, after, skip int64, limit, maxBytes int) (page Page, err error) {
	page.Last = after
	for _, sh := range t.shards() {
		var part [][]any
		text := fmt.Sprintf("SELECT rowid, %s FROM %s WHERE rowid > ? ORDER BY rowid LIMIT ? OFFSET ?", sh.columnList(), sh.name)
		rows, err := s.db.QueryContext(context.Background(), text, after, limit, skip)
		if err != nil {
			return page, err
		}
		if part, page.Last, err = readShard(rows, t.Resource.Schema.Fields[sh.from:sh.to], maxBytes); err != nil {
			return page, err
		}
		if sh.from == 0 {
			page.Rows = part
			limit = len(part)
			maxBytes = math.MaxInt
			continue
		}
		for i := range part {
			page.Rows[i] = append(page.Rows[i], part[i]...)
		}
	}
	page.More = len(page.Rows) > 0 && page.Last < t.lastRowID
	return page, nil
}

func readShard(rows *sql.Rows, fields []*schema.Field, maxBytes int) (part [][]any, last int64, err error) {
	defer rows.Close()
	for size := 0; size < maxBytes && rows.Next(); {
		values, err := scanValues(rows, 1+len(fields))
		if err != nil {
			return nil, 0, err
		}
		last, _ = values[0].(int64)
		values = values[1:]
		restoreBools(values, fields)
		size += RowBytes(values)
		part = append(part, values)
	}
	return part, last, rows.Err()
}

// restoreBools is for the values of a row as SQLite gives them, which has only integers.
func restoreBools(values []any, fields []*schema.Field) {
	for i, v := range values {
		if n, ok := v.(int64); ok && fields[i].Type == schema.Bool {
			values[i] = n != 0
		}
	}
}

// RowBytes is about how much memory a row takes.
func RowBytes(values []any) int {
	size := 16 * len(values)
	for _, v := range values {
		switch v := v.(type) {
		case string:
			size += len(v)
		case []byte:
			size += len(v)
		}
	}
	return size
}

// Delete removes the rows that match an SQL condition, and says how many did.
func (s *Store) Delete(t *Table, condition string) (int64, error) {
	before := t.Rows
	err := s.edit(t, condition, deleteMatched)
	return before - t.Rows, err
}

// DeleteSelected removes the rows whose ids a query selects.
func (s *Store) DeleteSelected(t *Table, query string, args []any) error {
	return s.editSelected(t, query, args, deleteMatched)
}

func deleteMatched(sh shard) string {
	return fmt.Sprintf("DELETE FROM %s WHERE rowid IN (SELECT id FROM temp.matched)", sh.name)
}

// Duplicate adds a copy of each row that matches an SQL condition, and says how many did.
func (s *Store) Duplicate(t *Table, condition string) (int64, error) {
	before := t.Rows
	err := s.edit(t, condition, func(sh shard) string {
		return fmt.Sprintf("INSERT INTO %[1]s (rowid, %[2]s) SELECT %[3]d + matched.rowid, %[2]s FROM temp.matched JOIN %[1]s ON %[1]s.rowid = matched.id",
			sh.name, sh.columnList(), t.lastRowID)
	})
	return t.Rows - before, err
}

func (s *Store) edit(t *Table, condition string, statement func(shard) string) error {
	tokens := tokenize(condition)
	if slices.Contains(tokens, ";") {
		return errors.New("the condition must be one SQL expression")
	}
	source, err := selectFrom(t.ID, t.Resource, tokens, true)
	if err != nil {
		return err
	}
	return s.editSelected(t, fmt.Sprintf("SELECT %s AS id FROM %s WHERE (%s\n)", rowIDColumn, source, condition), nil, statement)
}

func (s *Store) editSelected(t *Table, query string, args []any, statement func(shard) string) error {
	err := s.transact(func() error {
		if _, err := s.db.ExecContext(context.Background(), "CREATE TEMP TABLE matched AS "+query, args...); err != nil {
			return err
		}
		var script []string
		for _, sh := range t.shards() {
			script = append(script, statement(sh))
		}
		return s.script(strings.Join(append(script, "DROP TABLE temp.matched"), ";"))
	})
	if err != nil {
		return err
	}
	return s.recount(t)
}
