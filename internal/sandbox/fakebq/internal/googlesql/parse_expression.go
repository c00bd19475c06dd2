package googlesql

import "strings"

type nodeKind int

const (
	// callNode is a function or an operator, by its name.
	callNode nodeKind = iota
	pathNode
	integerNode
	stringNode
	parameterNode
	// constantNode is TRUE, FALSE or NULL.
	constantNode
	// literalNode is a type's name before a string, as in DATE '2024-02-29'.
	literalNode
)

type node struct {
	kind     nodeKind
	text     string
	path     []string
	args     []*node
	distinct bool
	over     *window
}

type window struct {
	partitionBy []*node
	orderBy     []ordering
	// preceding and following are the bounds of a RANGE, if it has one.
	preceding, following string
}

func call(name string, args ...*node) *node { return &node{text: name, args: args} }

func (p *parser) expression() *node {
	return p.chain(func() *node { return p.chain(p.negation, "AND") }, "OR")
}

// chain reads operands joined by operators that bind to the left.
func (p *parser) chain(operand func() *node, operators ...string) *node {
	left := operand()
	for operator := p.oneOf(operators...); operator != ""; operator = p.oneOf(operators...) {
		left = call(operator, left, operand())
	}
	return left
}

func (p *parser) oneOf(words ...string) string {
	for _, word := range words {
		if p.take(word) {
			return word
		}
	}
	return ""
}

func (p *parser) negation() *node {
	defer p.nest()()
	if p.take("NOT") {
		return call("NOT", p.negation())
	}
	return p.comparison()
}

func (p *parser) comparison() *node {
	left := p.sum()
	if operator := p.oneOf("=", "!=", "<>", "<", "<=", ">", ">="); operator != "" {
		return call(operator, left, p.sum())
	}
	switch {
	case p.take("IS", "NULL"):
		return call("IS NULL", left)
	case p.take("IS", "NOT", "NULL"):
		return call("NOT", call("IS NULL", left))
	case p.take("BETWEEN"):
		low := p.sum()
		p.expect("AND")
		return call("AND", call(">=", left, low), call("<=", left, p.sum()))
	case p.take("IN"):
		return p.membership(left)
	case p.take("NOT", "IN"):
		return call("NOT", p.membership(left))
	}
	return left
}

func (p *parser) membership(left *node) *node {
	if p.take("UNNEST") {
		return call("IN UNNEST", left, parenthesized(p, p.primary))
	}
	return call("IN", append([]*node{left}, parenthesized(p, func() []*node { return list(p, p.expression) })...)...)
}

func (p *parser) sum() *node {
	return p.chain(func() *node { return p.chain(p.primary, "*") }, "+", "-")
}

func (p *parser) primary() *node {
	switch {
	case p.at(integer):
		return &node{kind: integerNode, text: p.next(integer)}
	case p.take("-"):
		return &node{kind: integerNode, text: "-" + p.next(integer)}
	case p.at(text):
		return &node{kind: stringNode, text: p.next(text)}
	case p.at(parameter):
		return &node{kind: parameterNode, text: p.next(parameter)}
	case p.sees("TRUE"), p.sees("FALSE"), p.sees("NULL"):
		return &node{kind: constantNode, text: p.next(keyword)}
	case p.sees("("):
		return parenthesized(p, p.expression)
	case p.take("IF"):
		return p.call("IF")
	case p.take("CAST"):
		return parenthesized(p, func() *node {
			operand := p.expression()
			p.expect("AS")
			return call(castTo+strings.ToUpper(p.next(identifier)), operand)
		})
	}
	path := p.path()
	name := strings.ToUpper(strings.Join(path, "."))
	switch {
	case p.sees("("):
		return p.call(name)
	case p.at(text):
		return &node{kind: literalNode, text: name, args: []*node{p.primary()}}
	}
	return &node{kind: pathNode, path: path}
}

func (p *parser) call(name string) *node {
	n := call(name)
	p.expect("(")
	if name == "COUNT" && p.take("*") {
		n.args = []*node{{kind: integerNode, text: "1"}}
	} else if !p.sees(")") {
		n.distinct = p.take("DISTINCT")
		n.args = list(p, p.expression)
	}
	p.expect(")")
	if p.take("OVER") {
		n.over = parenthesized(p, func() *window {
			w := new(window)
			if p.take("PARTITION", "BY") {
				w.partitionBy = list(p, p.expression)
			}
			w.orderBy = p.orderBy()
			if p.take("RANGE", "BETWEEN") {
				w.preceding = p.next(integer)
				p.expect("PRECEDING")
				p.expect("AND")
				w.following = p.next(integer)
				p.expect("FOLLOWING")
			}
			return w
		})
	}
	return n
}
