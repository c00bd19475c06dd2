package griffin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// frame is a rule's query, under the name by which later rules read it.
type frame struct {
	name  string
	query tokens
}

// query is a SQL check that is being written. It keeps the first error, so that its users can go on without looking.
type query struct {
	*source
	// table is the source after its steps, which with defines.
	table string
	with  []string
	err   error
}

func newQuery(s *source) *query {
	q := &query{source: s, table: "source"}
	for i, step := range s.steps {
		text := q.spell(step.renamed(map[string]string{previous: q.table}))
		q.table = fmt.Sprint("step_", i+1)
		q.with = append(q.with, q.table+" as ("+text+")")
	}
	return q
}

func (q *query) fail(format string, args ...any) { q.err = cmp.Or(q.err, fmt.Errorf(format, args...)) }

// spell translates a piece of SQL that reads the source.
func (q *query) spell(t tokens) string {
	text, err := t.renamed(map[string]string{strings.ToLower(q.name): q.table}).sqlite()
	q.err = cmp.Or(q.err, err)
	if len(t) == 0 {
		q.fail("an expression is missing")
	}
	return text
}

// list translates expressions that have commas between them. None stands for all columns.
func (q *query) list(text string) (items []string) {
	if text == "" && q.columns == nil {
		q.fail("it takes all columns, which only the data shows; list them under expr")
	}
	if text == "" {
		text = "`" + strings.Join(q.columns, "`, `") + "`"
	}
	for _, item := range tokensOf(text).split(",") {
		items = append(items, q.spell(item))
	}
	return items
}

func (q *query) check(suffix, format string, args ...any) check {
	text := fmt.Sprintf(format, args...)
	if len(q.with) > 0 {
		text = "with " + strings.Join(q.with, ",\n") + "\n" + text
	}
	return check{suffix, draft.Mapping("sql", draft.Mapping("source", q.keys()), draft.Text("query", text, struct{}{}))}
}

// queryOver begins a query with the one data source that a statement reads, and the earlier rules through which it does.
func (j *job) queryOver(statement tokens) (*query, error) {
	read := map[string]bool{}
	note := func(t tokens) {
		for i := range t {
			if t.is(i-1, "from", "join", ",") {
				read[strings.ToLower(t.name(i))] = true
			}
		}
	}
	note(statement)
	var frames []frame
	for _, f := range slices.Backward(j.frames) {
		if read[strings.ToLower(f.name)] {
			frames = slices.Insert(frames, 0, f)
			note(f.query)
		}
	}
	sources := slices.DeleteFunc(slices.Clone(j.Sources), func(d dataSource) bool { return !read[strings.ToLower(d.Name)] })
	if len(sources) != 1 {
		return nil, errors.New("a SQL check reads exactly one of the job's data sources, and this query does not")
	}
	s, err := j.source(sources[0].Name)
	if err != nil {
		return nil, err
	}
	q := newQuery(s)
	for _, f := range frames {
		q.with = append(q.with, quotedName(f.name)+" as ("+q.spell(f.query)+")")
	}
	return q, nil
}
