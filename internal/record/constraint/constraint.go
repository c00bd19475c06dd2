// Package constraint checks decoded records against what their schema or their contract asks of them.
//
// Each kind of schema is translated, through a Builder, into a tree of Nodes that has the shape of the record.
// A Checker runs that tree on the tape, and notes which rules the record breaks. What cannot be translated is
// listed as Unevaluated, and the rest still applies.
package constraint

import (
	"slices"

	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

// A record gets steps in proportion to its size, since nested choices in a schema can take exponential time.
const (
	leastSteps   = 100_000
	stepsPerByte = 300
	// bytesPerStep is for reading text, and for the steps of an expression, which are as small.
	bytesPerStep = 8
)

// Set is the constraints on the records of one schema. It is immutable.
type Set struct {
	Rules       []Rule
	Unevaluated []Unevaluated
	// Bytes estimates its memory.
	Bytes int64

	// declared is run on the record as it was decoded, and contracted on what stands for it.
	declared, contracted *Node
}

// Rule is a constraint as it is counted. Its name has only words from the schema.
type Rule struct {
	Name string
	// Path is that of the field which it is about.
	Path string
	// Hidden says that it reads a hidden field. Which records fail it must then not be shown.
	Hidden bool
	// Tolerated says that a contract has a threshold for its failures, so that one alone makes no record bad.
	Tolerated bool
}

// Unevaluated is a constraint that is not checked.
type Unevaluated struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Test says whether a value meets a constraint. It is called only for the kinds that it was added for.
type Test func(c *Checker, value tape.Cell) bool

// Node has the tests for one place in a record.
type Node struct {
	// IsMap says that a list here has a map's entries, and Boxed that a record here is only the box around a list.
	IsMap, Boxed bool

	// kinds are those for which there is any test.
	kinds Kinds
	steps []step
}

type step struct {
	kinds Kinds
	// rule is Unnamed for a test that runs other nodes, which note their own failures.
	rule  int
	holds Test
}

// Unnamed stands for no rule.
const Unnamed = -1

// Add has the values of some kinds tested.
func (n *Node) Add(rule int, kinds Kinds, holds Test) {
	n.kinds |= kinds
	n.steps = append(n.steps, step{kinds, rule, holds})
}

// Include has the values of some kinds checked by another node too.
func (n *Node) Include(kinds Kinds, other *Node) {
	if other != nil {
		n.Add(Unnamed, kinds, func(c *Checker, value tape.Cell) bool { return c.Run(other, value) })
	}
}

// OrNil returns nil for a node that tests nothing.
func (n *Node) OrNil() *Node {
	if len(n.steps) == 0 {
		return nil
	}
	return n
}

// Never is the test that every value fails.
func Never(*Checker, tape.Cell) bool { return false }

// Checker is working memory, for one goroutine at a time. The zero value is ready.
type Checker struct {
	tape      *tape.Tape
	input     expr.Input
	evaluator expr.Evaluator
	failed    []int
	// trying is above 0 inside a branch of a choice, whose failures are not the record's.
	trying int
	steps  int
	// found and hashes are stacks.
	found  []tape.Cell
	hashes []uint64
}

// tooCostly is the index of the rule that a record fails when its steps run out.
const tooCostly = 0

// Check returns the indexes of the rules that a record breaks, each once. They are valid until the next call.
func (c *Checker) Check(set *Set, values *tape.Tape, record *raw.Record) []int {
	c.tape = values
	c.input.Tape = values
	c.input.Record = record
	c.failed = c.failed[:0]
	c.steps = leastSteps + stepsPerByte*(len(values.Buffers[tape.InRecord])+len(values.Cells))
	scratch := len(values.Scratch())
	top := tape.Signed(model.Record, int64(values.Top))
	if values.Undeclared {
		top = top.WithUndeclared()
	}
	c.Run(set.declared, top)
	c.Run(set.contracted, tape.Root)
	if c.steps < 0 {
		c.failed = append(c.failed[:0], tooCostly)
	}
	values.Buffers[tape.InScratch] = values.Scratch()[:scratch]
	c.input.Record = nil
	c.input.Type = nil
	const largestKept = 64 << 10
	if cap(c.hashes) > largestKept {
		c.hashes = nil
	}
	return c.failed
}

// Run reports whether a value passes a node, which may be nil, and notes the rules that it breaks.
func (c *Checker) Run(n *Node, value tape.Cell) bool {
	c.steps--
	if n == nil || c.steps < 0 {
		return true
	}
	if unsettled.has(value.Kind) {
		value = c.settle(n, value)
	}
	passes := true
	for i := range n.steps {
		s := &n.steps[i]
		if !s.kinds.has(value.Kind) || s.holds(c, value) {
			continue
		}
		if c.trying > 0 {
			return false
		}
		passes = false
		if s.rule != Unnamed && !slices.Contains(c.failed, s.rule) {
			c.failed = append(c.failed, s.rule)
		}
	}
	return passes
}

// Try is Run for a branch of a choice. It notes nothing.
func (c *Checker) Try(n *Node, value tape.Cell) bool {
	c.trying++
	passes := c.Run(n, value)
	c.trying--
	return passes
}
