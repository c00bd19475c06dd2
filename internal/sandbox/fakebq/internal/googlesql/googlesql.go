// Package googlesql checks a small part of GoogleSQL as BigQuery would, and translates it for SQLite.
//
// Nothing of a query reaches SQLite as it was written. Names are resolved, types
// checked and grouping enforced here, so what only SQLite allows is refused.
package googlesql

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// Catalog finds the table that a query names. from is what follows FROM in SQLite,
// and has the table's columns as c0, c1 and so on, beside row_id.
type Catalog func(name string) (table *schema.Table, from string, err error)

// Statement is a query in SQLite's dialect. Its rows hold values in their stored forms.
type Statement struct {
	SQL     string
	Args    []any
	Columns []*schema.Field
	// DeletesFrom is set for a DELETE, whose SQL selects the ids of the rows that go.
	DeletesFrom *schema.Table
}

// Error says why a query is refused.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

// abort carries an error up through the parser and the translator, to Translate.
type abort struct{ err error }

func fail(format string, args ...any) {
	panic(abort{&Error{fmt.Sprintf(format, args...)}})
}

// Translate returns an *Error, or one of the catalog's.
func Translate(sql string, parameters []Parameter, catalog Catalog) (statement *Statement, err error) {
	defer func() {
		if r := recover(); r != nil {
			aborted, ok := r.(abort)
			if !ok {
				panic(r)
			}
			err = aborted.err
		}
	}()
	t := &translator{catalog: catalog, parameters: map[string]term{}}
	for _, p := range parameters {
		t.declare(p)
	}
	result := t.query(parse(sql), nil)
	statement = &Statement{SQL: result.sql, Args: t.args, DeletesFrom: result.table}
	anonymous := 0
	for _, column := range result.columns {
		if schema.Find(statement.Columns, column.Name) >= 0 {
			fail("Duplicate column names in the result are not supported. Found duplicate(s): %s", column.Name)
		}
		if column.Name == "" {
			column.Name = fmt.Sprintf("f%d_", anonymous)
			anonymous++
		}
		statement.Columns = append(statement.Columns, column)
	}
	return statement, nil
}

type translator struct {
	catalog Catalog
	// parameters are by name, in lower case.
	parameters map[string]term
	args       []any
	aliases    int
}

// bind hands a value to SQLite as an argument.
func (t *translator) bind(v any) string {
	t.args = append(t.args, v)
	return fmt.Sprintf("?%d", len(t.args))
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
