package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/suggest"
)

// expectation is the condition that a query's result must meet. It is a filter whose record is the result.
type expectation struct {
	condition *expr.Expr
	// columns are the ones that it reads.
	columns []string
}

// celWords matches strings and selected fields too, so that the word result in those is left alone.
var celWords = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\.?\w+`)

func compileExpectation(text string) (*expectation, error) {
	readsResult := false
	text = celWords.ReplaceAllStringFunc(text, func(word string) string {
		if word != "result" {
			return word
		}
		readsResult = true
		return "record"
	})
	if !readsResult {
		return nil, errors.New("the condition does not read result; write one such as result.repeats == 0")
	}
	condition, err := expr.Compile(text)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), "a field is record.", "a column is result."))
	}
	e := &expectation{condition: condition}
	for _, found := range topField.FindAllStringSubmatch(text, -1) {
		e.columns = append(e.columns, found[1]+found[2])
	}
	return e, nil
}

// fits refuses a column that the result lacks. It would be null, with which != always holds.
func (e *expectation) fits(names []string) error {
	for _, column := range e.columns {
		if column != "rows" && !slices.Contains(names, column) {
			return queryError(fmt.Sprintf("expect reads result.%s, which the query does not select%s", column,
				cmp.Or(suggest.Hint(column, names), "; name a column with as")))
		}
	}
	return nil
}

// fitsQuery is fits before any record is read. What a * selects is known only later.
func (e *expectation) fitsQuery(ctx context.Context, text string) error {
	db, err := openDatabase(ctx, nil)
	if err != nil {
		return err
	}
	defer db.close()
	if _, takesAll, err := db.probe(ctx, text, nil); err != nil || takesAll {
		return nil // checkQuery reports the query's own mistakes
	}
	statement, _ := oneStatement(text)
	rows, err := db.conn.QueryContext(ctx, "select * from ("+statement+") limit 0")
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	return cmp.Or(err, rows.Err(), e.fits(names))
}

// holds judges a result. One of a single row also has rows, so that a condition on those suits any number of them.
func (e *expectation) holds(result object) (bool, error) {
	rows, isList := result[0].value.([]object)
	if isList && slices.ContainsFunc(e.columns, func(column string) bool { return column != "rows" }) {
		return false, queryError(fmt.Sprintf("expect reads a column of one row, and the query gave %d; write result.rows.all(row, ...)", len(rows)))
	}
	if !slices.ContainsFunc(result, func(m member) bool { return m.name == "rows" }) {
		result = append(slices.Clone(result), member{"rows", []object{result}})
	}
	var names []string
	in := expr.Input{Tape: &tape.Tape{}, Type: &model.Type{Kind: model.Record}, Record: &raw.Record{Timestamp: -1}}
	for _, m := range result {
		text, err := json.Marshal(m.value)
		if err != nil {
			return false, err
		}
		names = append(names, m.name)
		in.Type.Fields = append(in.Type.Fields, &model.Field{Name: m.name, Type: model.Scalar(model.JSON), Nullable: true})
		in.Tape.Cells = append(in.Tape.Cells, in.Tape.Keep(model.JSON, append(in.Tape.Scratch(), text...)))
	}
	if err := e.fits(names); err != nil {
		return false, err
	}
	holds, err := new(expr.Evaluator).Bool(e.condition, &in)
	if err != nil {
		return false, queryError("expect cannot be judged: " + strings.ReplaceAll(fault.Of(err).Cause.Error(), "record.", "result."))
	}
	return holds, nil
}
