package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// From returns what follows FROM to read t, with its columns as c0, c1 and so on, beside row_id.
func (t *Table) From() (string, error) {
	if columns := len(t.Resource.Schema.Fields); columns == 0 || columns >= sqliteMaxColumns {
		return "", fmt.Errorf("%s has %d columns, and the stand-in queries tables of 1 to %d", t.Resource.Ref.Dotted(), columns, sqliteMaxColumns-1)
	}
	return "(SELECT *, " + t.shards()[0].name + ".rowid AS row_id FROM " + joined(t.shards()) + ")", nil
}

func joined(shards []shard) string {
	from := []string{shards[0].name}
	for _, sh := range shards[1:] {
		from = append(from, fmt.Sprintf("%[1]s ON %[1]s.rowid = %s.rowid", sh.name, shards[0].name))
	}
	return strings.Join(from, " JOIN ")
}

// Select runs SQLite's own SQL on a snapshot of dir, beside the Store that has it open.
// It gives rows in the form that Read does.
func Select(ctx context.Context, dir, text string, args []any, columns []*schema.Field) (rows [][]any, err error) {
	db, err := open(dir, dataFile, "mode=ro&_pragma=busy_timeout(10000)&_pragma=query_only(1)")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = each(ctx, db, func(result *sql.Rows) error {
		values, err := scanValues(result, len(columns))
		restoreBools(values, columns)
		for i, v := range values {
			if data, ok := v.([]byte); ok && data == nil {
				values[i] = []byte{}
			}
		}
		rows = append(rows, values)
		return err
	}, text, args...)
	return rows, err
}
