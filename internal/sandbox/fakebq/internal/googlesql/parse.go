package googlesql

import "strings"

// query is [WITH …] SELECT … [UNION ALL SELECT …] [ORDER BY …] [LIMIT …].
type query struct {
	with          []fromItem
	distinct      bool
	items         []item
	from          []fromItem
	where, having *node
	groupBy       []*node
	orderBy       []ordering
	limit         *node
	// union is the query after UNION ALL.
	union *query
	// deletes makes it DELETE FROM … WHERE ….
	deletes bool
}

// An item with no value is a star.
type item struct {
	value *node
	alias string
}

// fromItem is a table, a subquery or an UNNEST. All but a query's first have a join condition.
type fromItem struct {
	path     []string
	subquery *query
	array    *node
	alias    string
	on       *node
}

type ordering struct {
	value      *node
	descending bool
}

// maxNesting keeps a hostile query from using up the stack.
const maxNesting = 200

type parser struct {
	tokens []token
	depth  int
}

func parse(sql string) *query {
	p := &parser{tokens: lex(sql)}
	statement := p.query
	if p.at(identifier) && strings.EqualFold(p.tokens[0].text, "DELETE") {
		statement = p.delete
	}
	q := statement()
	p.take(";")
	p.next(end)
	return q
}

func (p *parser) at(kind tokenKind) bool { return p.tokens[0].kind == kind }

// sees reports whether these keywords and symbols come next.
func (p *parser) sees(words ...string) bool {
	for i, word := range words {
		if t := p.tokens[i]; t.kind != keyword && t.kind != symbol || t.text != word {
			return false
		}
	}
	return true
}

func (p *parser) take(words ...string) bool {
	seen := p.sees(words...)
	if seen {
		p.tokens = p.tokens[len(words):]
	}
	return seen
}

func (p *parser) expect(word string) {
	if !p.take(word) {
		fail("Syntax error: Expected %s but got %q", word, p.tokens[0].text)
	}
}

func (p *parser) next(kind tokenKind) string {
	t := p.tokens[0]
	if t.kind != kind {
		fail("Syntax error: Unexpected %q", t.text)
	}
	p.tokens = p.tokens[1:]
	return t.text
}

func (p *parser) nest() (leave func()) {
	p.depth++
	if p.depth > maxNesting {
		fail("The query is nested too deeply")
	}
	return func() { p.depth-- }
}

func list[T any](p *parser, element func() T) []T {
	elements := []T{element()}
	for p.take(",") {
		elements = append(elements, element())
	}
	return elements
}

func parenthesized[T any](p *parser, inner func() T) T {
	p.expect("(")
	result := inner()
	p.expect(")")
	return result
}

func (p *parser) query() *query {
	defer p.nest()()
	q := new(query)
	if p.take("WITH") {
		q.with = list(p, func() fromItem {
			name := p.next(identifier)
			p.expect("AS")
			return fromItem{alias: name, subquery: parenthesized(p, p.query)}
		})
	}
	p.expect("SELECT")
	q.distinct = p.take("DISTINCT")
	q.items = list(p, p.item)
	if p.take("FROM") {
		q.from = []fromItem{p.fromItem()}
		for p.take("JOIN") || p.take("INNER", "JOIN") {
			joined := p.fromItem()
			p.expect("ON")
			joined.on = p.expression()
			q.from = append(q.from, joined)
		}
	}
	if p.take("WHERE") {
		q.where = p.expression()
	}
	if p.take("GROUP", "BY") {
		q.groupBy = list(p, p.expression)
	}
	if p.take("HAVING") {
		q.having = p.expression()
	}
	if p.take("UNION", "ALL") {
		q.union = p.query()
		if q.union.with != nil || q.union.orderBy != nil || q.union.limit != nil {
			fail("The BigQuery stand-in serves no WITH, ORDER BY or LIMIT after UNION ALL; use a subquery")
		}
		return q
	}
	q.orderBy = p.orderBy()
	if p.take("LIMIT") {
		q.limit = p.primary()
	}
	return q
}

func (p *parser) delete() *query {
	p.next(identifier)
	p.expect("FROM")
	q := &query{deletes: true, from: []fromItem{{path: p.path()}}}
	p.expect("WHERE")
	q.where = p.expression()
	return q
}

func (p *parser) item() item {
	if p.take("*") {
		return item{}
	}
	return item{value: p.expression(), alias: p.alias()}
}

func (p *parser) alias() string {
	if p.take("AS") || p.at(identifier) {
		return p.next(identifier)
	}
	return ""
}

func (p *parser) fromItem() (s fromItem) {
	switch {
	case p.take("UNNEST"):
		s.array = parenthesized(p, p.primary)
	case p.sees("("):
		s.subquery = parenthesized(p, p.query)
	default:
		s.path = p.path()
	}
	s.alias = p.alias()
	return s
}

func (p *parser) path() []string {
	names := []string{p.next(identifier)}
	for p.take(".") {
		names = append(names, p.next(identifier))
	}
	return names
}

func (p *parser) orderBy() []ordering {
	if !p.take("ORDER", "BY") {
		return nil
	}
	return list(p, func() ordering {
		return ordering{value: p.expression(), descending: !p.take("ASC") && p.take("DESC")}
	})
}
