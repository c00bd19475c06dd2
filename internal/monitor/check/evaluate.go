package check

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	maxRows        = 1000
	maxResultBytes = 256 << 10
	// sentinel is a column that no query names. If SQLite reads it, the query must select *.
	sentinel = "\x01"
)

// queryError is a query's own failure, after which the next window can be tried.
type queryError string

func (e queryError) Error() string { return string(e) }

const errNotReadOnly = queryError("a query may only select, and only from source")

var errLargeResult = queryError(fmt.Sprintf("the result has more than %d rows or %d KiB; aggregate further, or add a limit", maxRows, maxResultBytes>>10))

func errTimeout(timeout time.Duration) error {
	return queryError(fmt.Sprintf("the query ran for longer than its timeout of %s; simplify it, or raise that", timeout))
}

// object is a JSON object that keeps its order.
type object []member

type member struct {
	name  string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	text.WriteByte('{')
	for i, m := range o {
		if i > 0 {
			text.WriteByte(',')
		}
		_ = encoder.Encode(m.name) // a string cannot fail
		text.WriteByte(':')
		if err := encoder.Encode(m.value); err != nil {
			return nil, err
		}
	}
	return append(text.Bytes(), '}'), nil
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// guarded runs do while SQLite refuses every statement but a select. It reports whether the sentinel column was read.
func (db *database) guarded(do func() error) (readAll bool, err error) {
	authorize := func(policy sqlite.AuthorizerFn) error {
		return db.conn.Raw(func(conn any) error { return conn.(sqlite.AuthorizerRegisterer).RegisterAuthorizer(policy) })
	}
	denied := false
	err = authorize(func(action sqlite.AuthorizerActionCode, table, name, _, _ string) sqlite.AuthorizerReturnCode {
		allowed := action == sqlite.AuthSelect || action == sqlite.AuthRecursive
		table = strings.ToLower(table)
		switch action {
		case sqlite.AuthRead:
			readAll = readAll || name == sentinel
			allowed = !strings.HasPrefix(table, "sqlite_") && !strings.HasPrefix(table, "pragma_") && table != "dbstat"
		case sqlite.AuthFunction:
			allowed = name != "load_extension"
		}
		denied = denied || !allowed
		if !allowed {
			return sqlite.AuthorizerDeny
		}
		return sqlite.AuthorizerOK
	})
	if err != nil {
		return false, err
	}
	if err = do(); denied && err != nil {
		err = errNotReadOnly
	}
	if undone := authorize(nil); undone != nil {
		return false, undone
	}
	return readAll, err
}

var (
	noSuchColumn = regexp.MustCompile(`no such column: (?:"(.*)" - should this be a string literal in single-quotes\?|(.*?)) \(\d+\)$`)
	noUsing      = regexp.MustCompile(`cannot join using column (.*) - column not present`)
	sqliteWords  = regexp.MustCompile(`^SQL logic error: | \(\d+\)$`)
)

// define creates the view `source` from some columns. Any other name that the query reads becomes a column of nulls.
func (db *database) define(ctx context.Context, text string, columns []string, start int64) (absent []string, readAll bool, err error) {
	for {
		if err := db.exec(ctx, "drop view if exists source"); err != nil {
			return nil, false, err
		}
		listed := slices.Clone(columns)
		for _, name := range absent {
			listed = append(listed, "null as "+quoteName(name))
		}
		if len(listed) == 0 {
			listed = []string{"null as value"}
		}
		view := fmt.Sprintf("create view source as select %s from records where start = %d", strings.Join(listed, ", "), start)
		if db.isJoined {
			view += " limit -1 offset 0" // SQLite then copies the rows, and can index the copy, as it cannot index a cast
		}
		if err := db.exec(ctx, view); err != nil {
			return nil, false, err
		}
		readAll, err = db.guarded(func() error {
			compiled, err := db.conn.PrepareContext(ctx, text)
			if err != nil {
				return err
			}
			return compiled.Close()
		})
		if err == nil || codeOf(err) == sqlite3.SQLITE_OK {
			return absent, readAll, err
		}
		var wanted string
		if found := noSuchColumn.FindStringSubmatch(err.Error()); found != nil {
			wanted = found[1] + found[2]
		} else if found := noUsing.FindStringSubmatch(err.Error()); found != nil {
			wanted = found[1]
		}
		// The name may have the form table.column.
		name := wanted[strings.LastIndexByte(wanted, '.')+1:]
		switch parent, path, isDotted := strings.Cut(wanted, "."); {
		case name != "" && !slices.Contains(absent, name) && len(listed) < 1999:
			absent = append(absent, name)
		case isDotted:
			return nil, false, queryError(fmt.Sprintf("there is no column %s; a nested field is written %s ->> '$.%s'", wanted, parent, path))
		case strings.Contains(err.Error(), "no such table"):
			return nil, false, queryError(sqliteWords.ReplaceAllString(err.Error(), "") + "; the records are in the table source")
		default:
			return nil, false, queryError(sqliteWords.ReplaceAllString(err.Error(), ""))
		}
	}
}

// bounded makes SQLite do all the work in its first step, which is the one that a deadline can interrupt.
func bounded(statement string) string {
	return fmt.Sprintf("with weir_result as materialized (select * from (%s) limit %d) select * from weir_result", statement, maxRows+1)
}

// probe compiles a query for records that have some fields. It gives the names that it reads besides, and whether it selects *.
func (db *database) probe(ctx context.Context, text string, fields []string) (absent []string, readsAll bool, err error) {
	statement, err := oneStatement(text)
	if err != nil {
		return nil, false, err
	}
	columns := []string{"null as " + quoteName(sentinel)}
	for _, name := range fields {
		if strings.Contains(strings.ToLower(statement), strings.ToLower(name)) {
			columns = append(columns, "null as "+quoteName(name))
		}
	}
	if absent, readsAll, err = db.define(ctx, statement, columns, 0); err != nil {
		return nil, false, err
	}
	// A statement that compiles by itself but not as a subquery is not a select.
	if _, _, err := db.define(ctx, bounded(statement), columns, 0); err != nil {
		return nil, false, errNotReadOnly
	}
	return absent, readsAll, nil
}

// evaluate runs a query over one window. One row is an object of its columns, and any other number is {rows}.
func (db *database) evaluate(ctx context.Context, text string, columns []string, start int64, timeout time.Duration) (value object, absent []string, err error) {
	statement, err := oneStatement(text)
	if err != nil {
		return nil, nil, err
	}
	if absent, _, err = db.define(ctx, bounded(statement), columns, start); err != nil {
		return nil, nil, err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rows := []object{}
	_, err = db.guarded(func() error {
		found, err := db.conn.QueryContext(limited, bounded(statement))
		if err != nil {
			return err
		}
		defer found.Close()
		rows, err = collect(found)
		return err
	})
	switch code := codeOf(err); {
	case err == nil && len(rows) == 1:
		return rows[0], absent, nil
	case err == nil:
		return object{{"rows", rows}}, absent, nil
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	case limited.Err() != nil:
		return nil, nil, errTimeout(timeout)
	case code == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR, code == sqlite3.SQLITE_CANTOPEN:
		return nil, nil, db.scratch.explain(err)
	default:
		// SQLite's message may quote a record's value, which must not be shown.
		cause, _, _ := strings.Cut(sqliteWords.ReplaceAllString(err.Error(), ""), "'")
		return nil, nil, queryError(strings.TrimRight(cause, ": "))
	}
}

func collect(found *sql.Rows) ([]object, error) {
	names, err := found.Columns()
	if err != nil {
		return nil, err
	}
	rows := []object{}
	size := 0
	for found.Next() {
		row := make(object, len(names))
		into := make([]any, len(names))
		for i, name := range names {
			into[i] = &row[i].value
			row[i].name = name
		}
		if err := found.Scan(into...); err != nil {
			return nil, err
		}
		for i, m := range row {
			if f, isFloat := m.value.(float64); isFloat && math.IsInf(f, 0) {
				row[i].value = strconv.FormatFloat(f, 'g', -1, 64) // JSON has no such number
			}
		}
		text, err := row.MarshalJSON()
		rows = append(rows, row)
		size += len(text)
		if err != nil {
			return nil, err
		} else if len(rows) > maxRows || size > maxResultBytes {
			return nil, errLargeResult
		}
	}
	return rows, found.Err()
}
