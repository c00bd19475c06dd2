package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/support/suggest"
)

// query keeps a table of the open windows' records, with a column for each field that the query may read.
type query struct {
	*run
	db *database
	// table is set where BigQuery runs the query, and db is then not used.
	table *tableSide
	// text is the query in lower case. Any field that it mentions is kept, also one that shares an alias's name.
	text string
	// takesAll says that the query selects *, and so needs every field.
	takesAll bool
	// columns are by name in lower case, since SQL's names have no case.
	columns map[string]int
	// bindings maps each record type's fields to their columns. A field without a column has -1.
	bindings map[*model.Type][]int
	// coordinates are the columns of coordinateNames, or -1.
	coordinates [len(coordinateNames)]int
	row         []any
	// kinds are those of each column's values so far, and uses what the query does with it.
	kinds  []kind
	uses   []use
	tokens statement
	// members reads json, which is a record's JSON. keys has the column of each key, as that is written.
	members jsontext.Decoder
	json    bytes.Buffer
	keys    map[string]jsonKey
	// unfitted counts the rows since the cache was last fitted.
	unfitted int
}

var coordinateNames = [...]string{"message_partition", "message_offset", "message_timestamp"}

// maxBindings bounds the types that are remembered, since records can bring ever new ones.
const maxBindings = 1000

// fitEvery is how many rows are added between two looks at the cache's size.
const fitEvery = 512

func newQuery(ctx context.Context, r *run) (*query, error) {
	db, err := openDatabase(ctx, r.scratch)
	if err != nil {
		return nil, err
	}
	q := &query{run: r, db: db, text: strings.ToLower(r.config.Query), columns: map[string]int{}, bindings: map[*model.Type][]int{}}
	if r.sides[source].Table == nil {
		_, q.takesAll, err = db.probe(ctx, r.config.Query, nil)
	}
	q.keys = map[string]jsonKey{}
	q.tokens = tokensOf(r.config.Query)
	db.isJoined = q.tokens.joins()
	if err == nil && r.window == 0 {
		err = db.exec(ctx, "drop index by_start")
	}
	for i, name := range coordinateNames {
		q.coordinates[i] = -1
		if err == nil && r.sides[source].Topic != "" && r.sides[source].names(name) {
			q.coordinates[i], err = q.columnOf(ctx, name)
		}
	}
	if err != nil {
		db.close()
		return nil, err
	}
	return q, nil
}

func (q *query) release() { q.db.close() }

// fit sizes SQLite's cache, and charges all of that size. It has room for the database to double, as far as the limit allows.
func (q *query) fit(ctx context.Context) error {
	q.unfitted = 0
	pages, err := q.db.pages(ctx)
	if err != nil {
		return err
	}
	most := q.memory.limit() / cachedPageBytes
	if q.db.cachePages > most || q.db.cachePages < min(pages, most) {
		err = q.db.resizeCache(ctx, min(2*pages, most))
	}
	q.memory.hold(q.db.cachePages * cachedPageBytes)
	return err
}

// evaluate waits for its turn, which does not count towards the query's timeout.
func (q *query) evaluate(ctx context.Context, start int64) (value object, absent []string, err error) {
	if q.table != nil {
		value, err = q.evaluateInBigQuery(ctx, start)
		return value, nil, err
	}
	done, err := q.pool.takeTurn(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	if err := q.db.flush(ctx); err != nil {
		return nil, nil, err
	}
	columns, err := q.typeColumns(ctx, start)
	if err != nil {
		return nil, nil, err
	}
	return q.db.evaluate(ctx, q.config.Query, columns, start, q.config.QueryTimeout)
}

// columnOf adds a field's column if it is needed and new. It gives -1 for a field that is not needed.
func (q *query) columnOf(ctx context.Context, name string) (int, error) {
	folded := strings.ToLower(name)
	if column, known := q.columns[folded]; known {
		return column, nil
	}
	if name == "" || strings.Contains(name, "\x00") || !q.takesAll && !strings.Contains(q.text, folded) {
		return -1, nil
	}
	if len(q.db.names) == maxColumns {
		return -1, fault.Record(fault.OverLimit, "with this record's fields the query would read more than %d; name fields in place of *", maxColumns)
	}
	q.columns[folded] = len(q.db.names)
	q.row = append(q.row, nil)
	q.kinds = append(q.kinds, 0)
	q.uses = append(q.uses, q.tokens.useOf(name))
	return q.columns[folded], q.db.addColumn(ctx, name)
}

func (q *query) add(ctx context.Context, r *record) (err error) {
	clear(q.row)
	if r.schemaless {
		err = q.fillFromJSON(ctx, r)
	} else {
		err = q.fillFromTape(ctx, r)
	}
	if err != nil {
		return err
	}
	for i, column := range q.coordinates {
		if column >= 0 && q.row[column] == nil {
			q.row[column] = coordinate(r, i)
		}
	}
	q.unfitted++
	if q.unfitted == fitEvery {
		if err := q.fit(ctx); err != nil {
			return err
		}
	}
	if err := q.db.insert(ctx, q.windowOf(r.time), q.row); err != nil {
		return err
	}
	for column, value := range q.row {
		q.noteKind(column, value)
	}
	return nil
}

func (q *query) close(ctx context.Context, _, to int64) error {
	if err := q.db.flush(ctx); err != nil {
		return err
	}
	if q.window == 0 {
		return q.judgeWindow(ctx, 0)
	}
	start, windows, err := q.db.windows(ctx, to)
	switch {
	case err != nil:
		return err
	case windows > maxWindows:
		return errTooManyWindows
	case windows == 0 && !q.live:
		return q.judgeWindow(ctx, q.emptyWindow())
	}
	for range windows {
		if err := q.judgeWindow(ctx, start); err != nil {
			return err
		}
		if start, err = q.db.windowAfter(ctx, start); err != nil {
			return err
		}
	}
	if !q.live {
		return nil
	}
	return q.db.forget(ctx, to)
}

// queryNotes go beside a result's own columns.
type queryNotes struct {
	// Passed is nil for a check without an expectation.
	Passed *bool `json:"passed,omitempty"`
	Notes
}

func (q *query) judgeWindow(ctx context.Context, start int64) error {
	value, absent, err := q.evaluate(ctx, start)
	passed := err == nil
	if passed && q.expect != nil {
		passed, err = q.expect.holds(value)
	}
	failure, isQuerys := errors.AsType[queryError](err)
	if err != nil && !isQuerys {
		return err
	}
	outcome := Outcome{Passed: passed, Notes: q.notesOn(start)}
	if isQuerys {
		value = object{{"error", failure.Error()}}
		outcome.Err = failure
	}
	notes := queryNotes{Notes: outcome.Notes}
	if q.expect != nil && !isQuerys {
		notes.Passed = &passed
	}
	if notes != (queryNotes{}) {
		value = append(value, member{"weir", notes})
	}
	if len(absent) > 0 && q.kept[source] > 0 {
		q.journal.warn("no record has had these fields of the query, which are null: " + strings.Join(absent, ", "))
	}
	return q.report(ctx, start, value, outcome)
}

// admit refuses a file whose own schema or header lacks what the check names.
func (r *run) admit(ctx context.Context, s *side, typ *model.Type) error {
	err := s.fits(typ)
	if q, isQuery := r.judge.(*query); isQuery && err == nil {
		if err = q.db.fits(ctx, r.config.Query, typ); err == nil {
			_, err = q.bind(ctx, typ) // so that a file without rows has its columns
			return err
		}
	}
	if err != nil {
		return mend(err, "correct the file, or the name in the check")
	}
	return nil
}

// checkQuery finds a query's mistakes, and the fields that it reads. The type may be nil.
func checkQuery(ctx context.Context, text string, typ *model.Type) (read []string, err error) {
	db, err := openDatabase(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer db.close()
	if read, _, err = db.probe(ctx, text, nil); err == nil && typ != nil {
		err = db.fits(ctx, text, typ)
	}
	return read, err
}

func (db *database) fits(ctx context.Context, text string, typ *model.Type) error {
	names := slices.Clone(coordinateNames[:])
	for _, field := range typ.Fields {
		names = append(names, field.Name)
	}
	absent, _, err := db.probe(ctx, text, names)
	if err == nil && len(absent) > 0 {
		return fmt.Errorf("the query reads %s, which is no field%s", absent[0], suggest.Hint(absent[0], names))
	}
	return err
}

// unquoted matches strings, quoted names, comments and semicolons, so that a
// semicolon inside the others is not taken for a statement's end.
var unquoted = regexp.MustCompile("'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^\\]]*\\]|--[^\n]*|(?s:/\\*.*?(\\*/|$))|;")

// oneStatement drops comments and a closing semicolon.
func oneStatement(text string) (string, error) { return oneStatementBy(unquoted, text) }

func oneStatementBy(tokens *regexp.Regexp, text string) (string, error) {
	statement, rest, _ := strings.Cut(tokens.ReplaceAllStringFunc(text, func(token string) string {
		switch token[0] {
		case ';':
			return "\x00"
		case '-', '/', '#':
			return " "
		}
		return token
	}), "\x00")
	if strings.Trim(rest, "\x00 \t\r\n") != "" {
		return "", queryError("the query is several statements; keep one")
	}
	return strings.TrimSpace(statement), nil
}
