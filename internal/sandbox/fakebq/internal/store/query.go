package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

const (
	sqliteMaxColumns = 2000
	// rowIDColumn has a character that no BigQuery column can.
	rowIDColumn     = `"$row"`
	maxTablesListed = 20
)

// Query runs one SELECT on a snapshot of dir, whether or not a Store has it open.
func Query(ctx context.Context, dir, text string) (columns []string, rows [][]any, err error) {
	if _, err := os.Stat(filepath.Join(dir, dataFile)); err != nil {
		return nil, nil, fmt.Errorf("%s holds no BigQuery data; start a sandbox in that folder first: %w", dir, err)
	}
	db, err := open(dir, dataFile, "mode=ro&_pragma=busy_timeout(10000)&_pragma=query_only(1)")
	if err != nil {
		return nil, nil, err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = tx.Rollback() }()
	var version int
	if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return nil, nil, err
	}
	if err := checkVersion(dir, version); err != nil {
		return nil, nil, err
	}
	tokens := tokenize(text)
	text, err = rewrite(tokens, func(name string) (source, alias string, err error) {
		id, resource, err := findTable(ctx, tx, name)
		if err != nil {
			return "", "", err
		}
		source, err = selectFrom(id, resource, tokens, false)
		return source, resource.Ref.Table, err
	})
	if err != nil {
		return nil, nil, err
	}
	result, err := tx.QueryContext(ctx, text)
	if err != nil {
		return nil, nil, err
	}
	defer result.Close()
	return collect(result)
}

func collect(result *sql.Rows) (columns []string, rows [][]any, err error) {
	types, err := result.ColumnTypes()
	if err != nil {
		return nil, nil, err
	}
	for _, t := range types {
		columns = append(columns, t.Name())
	}
	for rows = [][]any{}; result.Next(); {
		values, err := scanValues(result, len(types))
		if err != nil {
			return nil, nil, err
		}
		for i, v := range values {
			values[i] = readable(v, types[i].DatabaseTypeName())
		}
		rows = append(rows, values)
	}
	return columns, rows, result.Err()
}

func readable(stored any, declared string) any {
	switch v := stored.(type) {
	case int64:
		if declared == declaredBool {
			return v != 0
		}
	case float64:
		if name := value.NonFinite(v); name != "" {
			return name
		}
	case string:
		// A UNION takes its declared types from one branch, so check.
		if declared == declaredJSON && json.Valid([]byte(v)) {
			return json.RawMessage(v)
		}
	}
	return stored
}

func findTable(ctx context.Context, tx *sql.Tx, name string) (id int64, resource *schema.Table, err error) {
	var all, matches []string
	err = each(ctx, tx, func(rows *sql.Rows) error {
		var candidate int64
		var ref schema.TableRef
		err := rows.Scan(&candidate, &ref.Project, &ref.Dataset, &ref.Table)
		all = append(all, ref.Dataset+"."+ref.Table)
		if ref.Is(name) {
			id = candidate
			matches = append(matches, ref.Dotted())
		}
		return err
	}, "SELECT id, project, dataset, name FROM tables ORDER BY project, dataset, name")
	switch {
	case err != nil:
		return 0, nil, err
	case len(matches) > 1:
		return 0, nil, fmt.Errorf("the table name %s is ambiguous; write one of %s", name, strings.Join(matches, ", "))
	case len(all) == 0:
		return 0, nil, fmt.Errorf("no such table: %s; the sandbox has no tables yet", name)
	case len(matches) == 0:
		if len(all) > maxTablesListed {
			all = append(all[:maxTablesListed], fmt.Sprintf("and %d more", len(all)-maxTablesListed))
		}
		return 0, nil, fmt.Errorf("no such table: %s; the sandbox has %s", name, strings.Join(all, ", "))
	}
	err = tx.QueryRowContext(ctx, "SELECT resource FROM tables WHERE id = ?", id).Scan(jsonInto{&resource})
	return id, resource, err
}

// selectFrom returns a subquery that shows a table under its BigQuery column
// names. One too wide for SQLite shows only the columns that the tokens mention.
func selectFrom(id int64, t *schema.Table, tokens []string, withRowID bool) (string, error) {
	fields := t.Schema.Fields
	shards := shardsOf(id, len(fields))
	if len(shards) == 0 {
		return "", errors.New("the table " + t.Ref.Dotted() + " has no columns")
	}
	wide := len(fields) >= sqliteMaxColumns
	if wide && selectsStar(tokens) {
		return "", fmt.Errorf("%s has %d columns, and a query can show fewer than %d; name the columns in place of *", t.Ref.Dotted(), len(fields), sqliteMaxColumns)
	}
	var columns []string
	if withRowID || wide {
		columns = append(columns, shards[0].name+".rowid AS "+rowIDColumn)
	}
	for i, f := range fields {
		if !wide || slices.ContainsFunc(tokens, func(token string) bool { return strings.EqualFold(unquote(token), f.Name) }) {
			columns = append(columns, fmt.Sprintf("c%d AS %s", i, quote(f.Name)))
		}
	}
	return "(SELECT " + strings.Join(columns, ",") + " FROM " + joined(shards) + ")", nil
}
