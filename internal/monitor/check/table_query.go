package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

// maxTableWindows bounds the windows of a SQL check over a table, since BigQuery bills a query for each.
const maxTableWindows = 1000

var (
	// googleSQLTokens matches strings, quoted names, comments and semicolons, as unquoted does for SQLite.
	googleSQLTokens = regexp.MustCompile(`(?s)'''(\\.|[^\\])*?'''|"""(\\.|[^\\])*?"""|'(\\.|[^\\'\n])*'|"(\\.|[^\\"\n])*"|` +
		"`(\\\\.|[^\\\\`\n])*`" + `|(--|#)[^\r\n]*|/\*.*?\*/|;`)
	queryStart = regexp.MustCompile(`(?i)^(?:(with\b(?:\s+recursive\b)?)|select\b|from\b|\()`)
)

// splitQuery returns what goes before and after the definition of source, which becomes the first of the
// query's WITH clause. So the statement can only be a query, and it keeps its order, as a subquery would not.
func splitQuery(text string) (with, rest string, err error) {
	statement, err := oneStatementBy(googleSQLTokens, text)
	if err != nil {
		return "", "", err
	}
	switch found := queryStart.FindStringSubmatch(statement); {
	case found == nil:
		return "", "", errNotReadOnly
	case found[1] == "":
		return "WITH", statement, nil
	default:
		return found[1], "," + statement[len(found[1]):], nil
	}
}

// judgeInBigQuery runs the query there, once for each window that has rows.
func (q *query) judgeInBigQuery(ctx context.Context, tables *tables) (judged bool, err error) {
	q.table = tables.sides[source]
	clauses, unspelled, err := q.clausesFor(q.table, q.from, q.to)
	if err != nil {
		return true, err
	} else if unspelled != "" {
		return true, mend(fmt.Errorf("the source's %s has no spelling in GoogleSQL", unspelled),
			"put a filter's condition in the query, and name a TIMESTAMP, DATETIME or DATE column as event_time")
	}
	var starts []int64
	if q.table.hasTimes() || q.table.filter != nil {
		if starts, err = q.windowsOfTable(ctx, clauses); err != nil {
			return true, err
		}
	}
	if starts == nil {
		starts = []int64{q.emptyWindow()}
	}
	for _, start := range starts {
		if err := q.judgeWindow(ctx, start); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (q *query) windowsOfTable(ctx context.Context, clauses string) (starts []int64, err error) {
	sql := "SELECT " + q.windowSQL("moment") + ", COUNT(*) FROM (SELECT " + q.table.millisSQL() + " AS moment" + clauses + ") GROUP BY 1 ORDER BY 1"
	err = q.table.tables.query(ctx, sql, func(_ []*layout.Column, row []any) error {
		if len(row) != 2 {
			return errAnswer
		}
		start, hasWindow := row[0].(int64)
		rows, _ := row[1].(int64)
		q.countRows(source, rows, hasWindow)
		if hasWindow {
			starts = append(starts, start)
		}
		if len(starts) > maxTableWindows {
			return mend(fmt.Errorf("the table's rows fall into more than %d windows, and BigQuery would bill a query for each", maxTableWindows),
				"lengthen the window, or bound the run with weir check --from and --to")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return starts, q.checkReadable()
}

// evaluateInBigQuery is evaluate for a table. Its source lacks the columns that have a policy tag, so no result shows them.
func (q *query) evaluateInBigQuery(ctx context.Context, start int64) (object, error) {
	s := q.table
	low := q.from
	high := q.to
	if q.window > 0 {
		low = max(low, start)
		high = min(high, start+q.window)
	}
	clauses, _, _ := q.clausesFor(s, low, high) // judgeInBigQuery has found no fault in it
	with, rest, _ := splitQuery(q.config.Query) // nor has New in this
	columns := slices.DeleteFunc(slices.Clone(s.Columns), (*layout.Column).IsTagged)
	sql := with + " source AS (SELECT " + selectList(columns) + clauses + " AND " + s.millisSQL() + " IS NOT NULL) " + rest

	limited, cancel := context.WithTimeout(ctx, q.config.QueryTimeout)
	defer cancel()
	rows := []object{}
	size := 0
	err := s.tables.query(limited, sql, func(columns []*layout.Column, values []any) error {
		row := objectOf(columns, values)
		text, err := row.MarshalJSON()
		rows = append(rows, row)
		size += len(text)
		if len(rows) > maxRows || size > maxResultBytes {
			return errLargeResult
		}
		return err
	})
	switch {
	case err == nil && len(rows) == 1:
		return rows[0], nil
	case err == nil:
		return object{{"rows", rows}}, nil
	case ctx.Err() != nil, errors.Is(err, errLargeResult):
		return nil, err
	case limited.Err() != nil:
		return nil, errTimeout(q.config.QueryTimeout)
	case fault.Of(err).ID != fault.RequestRefused:
		return nil, err
	case len(columns) < len(s.Columns):
		return nil, queryError(fault.Of(err).Cause.Error() + "; source lacks the columns that have a policy tag")
	}
	return nil, queryError(fault.Of(err).Cause.Error() + "; a query over a table is GoogleSQL")
}

func objectOf(columns []*layout.Column, values []any) object {
	row := make(object, len(columns))
	for i, column := range columns {
		elements, _ := values[i].([]any)
		list := []any{}
		if !column.Repeated {
			row[i] = member{column.Name, resultValue(column, values[i])}
			continue
		}
		for _, element := range elements {
			list = append(list, resultValue(column, element))
		}
		row[i] = member{column.Name, list}
	}
	return row
}

// resultValue spells numbers and times as the result of a query in SQLite does.
func resultValue(column *layout.Column, value any) any {
	switch value := value.(type) {
	case []any:
		return objectOf(column.Fields, value)
	case time.Time:
		return value.Format(sortableTime)
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return strconv.FormatFloat(value, 'g', -1, 64) // JSON has no such number
		}
	case string:
		if strings.HasSuffix(string(column.Type), string(layout.Numeric)) {
			return numberValue(value)
		}
	}
	return value
}
