package avro

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor/internal/flow"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/model"
)

const sameTypeRemedy = "give the field the source's type in the target"

// sight is what an output sees of a value, and where the value is in the source.
type sight struct {
	treatment hide.Treatment
	node      *hide.Node
	path      string
}

// field looks at one cell of a record.
func (s sight) field(cell int, name string) sight {
	treatment, node := s.node.Field(cell)
	return sight{treatment, node, model.Path(s.path, name)}
}

// resolver pairs a writer's steps with a reader's. Whatever some value of the
// writer's could not be read as is refused here, as the registries' checkers do.
type resolver struct {
	// The roots go together whatever their names.
	writerRoot, readerRoot *record
	records                map[recordPair]*recordMove
}

type recordPair struct {
	writer, reader *record
	node           *hide.Node
}

// Project compiles a projection from d's records to a reader's. It fails if it cannot write them and keep hidden fields hidden.
// With positions, as Tape.At takes them, it projects the nested record that they lead to.
func (d *Decoder) Project(reader *Decoder, view *hide.View, positions ...int) (*Projection, []flow.Edge, error) {
	writer := *d.top
	for _, position := range positions {
		if d.wraps || writer.record.steps[position].record == nil {
			return nil, nil, flow.Conflict("", "send it to tables only", "the root is inside a union, which cannot be projected")
		}
		writer = writer.record.steps[position]
	}
	c := resolver{writerRoot: writer.record, readerRoot: reader.top.record, records: map[recordPair]*recordMove{}}
	at := sight{treatment: hide.Partial, node: view.Root()}
	source := ""
	target := ""
	if d.wraps {
		at = at.field(0, valueField)
		source = valueField
	} else {
		writer.choices = 0 // the other branch is a tombstone
		if at.node == nil {
			at.treatment = hide.Shown
		}
	}
	if reader.wraps {
		target = valueField
	}
	root, edges, err := c.value(&writer, reader.top, at)
	if err != nil {
		return nil, nil, err
	}
	p := &Projection{source: d, positions: positions, root: root, key: view.Key(), unprefixed: reader.top.op == readRest}
	d.projected.Store(true)
	return p, flow.Under(source, target, edges), nil
}

// value resolves a value whose type may be a union on either side.
func (c *resolver) value(w, r *step, at sight) (*move, []flow.Edge, error) {
	switch {
	case at.treatment == hide.Hidden:
		return nil, nil, flow.Forbidden(at.path, "only a record's field can be left out")
	case at.treatment == hide.Partial && len(w.typ.Fields) == 0 && at.path != "":
		return nil, nil, flow.Forbidden(at.path, "only a record can be hidden in part")
	case at.treatment == hide.Hashed && w.typ.Kind == model.Record:
		return nil, nil, flow.Forbidden(at.path, "a record has no hash")
	}
	for _, from := range w.branches() {
		if from.cell == noCell {
			continue
		}
		if inner := at.field(from.cell, from.step.name); inner.treatment == hide.Hidden {
			return nil, nil, flow.Forbidden(inner.path, "a union's branch cannot be left out")
		}
	}
	union := &move{op: moveBranch, same: true}
	var edges []flow.Edge
	for _, from := range w.branches() {
		inner := at
		source := ""
		if from.cell != noCell {
			source = from.step.name
			inner = at.field(from.cell, source)
			if inner.treatment == hide.Partial && len(from.step.typ.Fields) == 0 {
				return nil, nil, flow.Forbidden(inner.path, "a rule reaches into its union, where only a record can be hidden in part")
			}
		}
		to, err := c.choose(from.step, r, inner)
		if err != nil {
			return nil, nil, err
		}
		m, own, err := c.plain(from.step, to.step, inner)
		if err != nil {
			return nil, nil, err
		}
		if from.step == &bareNull {
			own = nil
		}
		target := ""
		if to.cell != noCell {
			target = to.step.name
		}
		edges = append(edges, flow.Under(source, target, own)...)
		m.prefix = to.prefix
		m.cell = from.cell
		m.same = m.same && slices.Equal(from.prefix, to.prefix)
		if from.prefix == nil {
			return m, edges, nil
		}
		union.branches = append(union.branches, *m)
		union.same = union.same && m.same
	}
	return union, edges, nil
}

// choose returns the reader's branch that fits a writer's best, and the first of equals.
func (c *resolver) choose(w, r *step, at sight) (branch, error) {
	isHashed := at.treatment == hide.Hashed && w.op != readNull && !w.isList()
	var best branch
	var bestFit fit
	var offered []string
	for _, b := range r.branches() {
		f := c.fit(w, b.step)
		if isHashed {
			f = noFit
			if b.step.op == readString && b.step.meaning == "" {
				f = exactFit
			}
		}
		offered = append(offered, b.step.describe())
		if f > bestFit {
			best = b
			bestFit = f
		}
	}
	has := strings.Join(offered, " or ")
	switch {
	case bestFit != noFit:
		return best, nil
	case isHashed:
		return best, flow.Conflict(at.path, "give the field the type string in the target", "the output gets its hash, and the target has %s", has)
	case w.op == readNull:
		return best, flow.Conflict(at.path, "make the field a union with null in the target", "the source can be null, and the target has %s", has)
	}
	return best, flow.Conflict(at.path, sameTypeRemedy+", or a union with it", "the source has %s, which cannot be read as %s", w.describe(), has)
}

type fit uint8

const (
	noFit fit = iota
	promotedFit
	shortNameFit
	exactFit
)

var promotions = map[[2]string]moveOp{
	{"int", "long"}: moveVarint, {"int", "float"}: moveIntToFloat, {"int", "double"}: moveIntToDouble,
	{"long", "float"}: moveIntToFloat, {"long", "double"}: moveIntToDouble, {"float", "double"}: moveFloatToDouble,
	{"string", "bytes"}: moveSized, {"bytes", "string"}: moveText,
}

func (c *resolver) fit(w, r *step) fit {
	if _, promotes := promotions[[2]string{w.kind(), r.kind()}]; promotes {
		return promotedFit
	}
	switch {
	case w.kind() != r.kind(), w.kind() == "fixed" && w.node.Size != r.node.Size:
		return noFit
	case w.node == nil || !isNamed(w.node):
		return exactFit
	}
	name := nameOf(w.node)
	aliases := properties(r.node.Props).texts(aliasesKey)
	isShort := func(other string) bool { return shortName(other) == shortName(name) }
	switch {
	case name == nameOf(r.node):
		return exactFit
	case isShort(nameOf(r.node)), slices.ContainsFunc(aliases, isShort), w.record != nil && w.record == c.writerRoot && r.record == c.readerRoot:
		return shortNameFit
	}
	return noFit
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (s *step) describe() string {
	text := s.kind()
	if s.node != nil && isNamed(s.node) {
		text += " " + nameOf(s.node)
	}
	if s.kind() == "fixed" {
		text += fmt.Sprintf(" of %d bytes", s.node.Size)
	}
	if s.meaning != "" {
		text += " (" + s.meaning + ")"
	}
	return text
}

// plain resolves two types that fit, and that are no unions.
func (c *resolver) plain(w, r *step, at sight) (*move, []flow.Edge, error) {
	leaf := []flow.Edge{{}}
	kind := w.kind()
	switch {
	case kind == "null":
		return &move{op: moveFixed, same: true}, leaf, nil
	case w.isList():
		return c.list(w, r, at)
	case at.treatment == hide.Hashed:
		return &move{op: moveHash}, []flow.Edge{{Hashed: true}}, nil
	case at.treatment == hide.Partial && kind != "record":
		return nil, nil, flow.Forbidden(at.path, "only a record can be hidden in part")
	// Text says what it is, so it loses nothing with its logical type.
	case w.meaning != r.meaning && (kind != "string" || r.meaning != ""):
		return nil, nil, flow.Conflict(at.path, "give the field the source's logical type in the target",
			"the source has %s and the target has %s, so its values would change their meaning", w.describe(), r.describe())
	case kind == "record":
		return c.nested(w, r, at)
	case kind == "enum":
		m, err := resolveEnum(w, r, at)
		return m, leaf, err
	}
	m := &move{same: true, path: at.path}
	op, promotes := promotions[[2]string{kind, r.kind()}]
	switch {
	case promotes:
		m.op = op
		m.same = op == moveVarint || op == moveSized
	case kind == "int" || kind == "long":
		m.op = moveVarint
	case kind == "string" || kind == "bytes":
		m.op = moveSized
	case kind == "fixed":
		m.op = moveFixed
		m.size = w.node.Size
	default:
		m.op = moveFixed
		m.size = primitives[kind].bytes
	}
	m.isRest = w.op == readRest
	return m, leaf, nil
}

func resolveEnum(w, r *step, at sight) (*move, error) {
	m := &move{op: moveSymbol, same: true}
	positions := make(map[string]int, len(r.node.Symbols))
	for i, symbol := range r.node.Symbols {
		positions[symbol] = i
	}
	for i, symbol := range w.node.Symbols {
		position, found := positions[symbol]
		if !found {
			position, found = positions[properties(r.node.Props).text(defaultKey)]
		}
		if !found {
			return nil, flow.Conflict(at.path, "add the symbol to the target's enum, or give that enum a default", "the target's enum lacks the symbol %s", symbol)
		}
		m.symbols = append(m.symbols, binary.AppendVarint(nil, int64(position)))
		m.same = m.same && position == i
	}
	return m, nil
}

func (c *resolver) list(w, r *step, at sight) (*move, []flow.Edge, error) {
	from := &w.element[0]
	to := &r.element[0]
	if w.op == readArray {
		element, edges, err := c.element(from, to, at)
		if err != nil {
			return nil, nil, err
		}
		return &move{op: moveList, inner: element, same: element.same}, edges, nil
	}
	entry := &recordMove{same: true}
	var edges []flow.Edge
	for cell := range from.record.steps {
		name := from.record.steps[cell].name
		m, own, err := c.element(&from.record.steps[cell], &to.record.steps[cell], at.field(cell, name))
		if err != nil {
			return nil, nil, err
		}
		entry.add(cell, m, len(from.record.steps))
		edges = append(edges, flow.Under(name, name, own)...)
	}
	return &move{op: moveList, inner: &move{op: moveRecord, record: entry}, same: entry.same}, edges, nil
}

// element looks through the box that either side may have around an inner list.
func (c *resolver) element(w, r *step, at sight) (*move, []flow.Edge, error) {
	var source, target string
	if w.isBox() && at.treatment != hide.Hidden {
		source = valueField
		at = at.field(0, valueField)
	}
	if r.isBox() {
		target = valueField
	}
	m, edges, err := c.value(w.unboxed(), r.unboxed(), at)
	if err == nil && w.isBox() {
		m = &move{op: moveBoxed, inner: m, same: m.same}
	}
	return m, flow.Under(source, target, edges), err
}

func (c *resolver) nested(w, r *step, at sight) (*move, []flow.Edge, error) {
	pair := recordPair{w.record, r.record, at.node}
	plan := c.records[pair]
	if plan == nil {
		// A recursive field may use the plan before it is complete, and then assumes that it changes the bytes.
		plan = &recordMove{}
		c.records[pair] = plan
		fields := recordMove{same: len(w.record.steps) == len(r.record.steps)}
		for i := range r.record.steps {
			if err := c.field(&fields, w.record, r.record, i, at); err != nil {
				return nil, nil, err
			}
		}
		*plan = fields
	}
	m := &move{op: moveRecord, record: plan, same: plan.same}
	edge := flow.Edge{Into: &plan.flow}
	if w.convert != nil {
		m.op = moveConverted
		m.reread = w.record
		edge.Into = nil
	} else if len(w.typ.Fields)+len(r.typ.Fields) == 0 && at.path != "" {
		edge.Into = nil
	}
	return m, []flow.Edge{edge}, nil
}

// field fills the reader's field i from the first of its names that the writer has and shows, or else with its default.
func (c *resolver) field(plan *recordMove, w, r *record, i int, at sight) error {
	wanted := r.typ.Fields[i]
	var hidden string
	for _, name := range append([]string{wanted.Name}, wanted.Aliases...) {
		cell := slices.IndexFunc(w.typ.Fields, func(f *model.Field) bool { return f.Name == name })
		if cell < 0 {
			continue
		}
		inner := at.field(cell, name)
		if inner.treatment == hide.Hidden {
			hidden = cmp.Or(hidden, inner.path)
			if !slices.Contains(plan.flow.Forbidden, name) {
				plan.flow.Forbidden = append(plan.flow.Forbidden, name)
			}
			continue
		}
		m, edges, err := c.value(&w.steps[cell], &r.steps[i], inner)
		if err != nil {
			return err
		}
		plan.same = plan.same && cell == i
		plan.add(cell, m, len(w.steps))
		plan.flow.Edges = append(plan.flow.Edges, flow.Under(name, wanted.Name, edges)...)
		return nil
	}

	constant, declared, fits := r.defaultOf(i)
	path := model.Path(at.path, wanted.Name)
	switch {
	case !declared && hidden != "":
		return flow.Forbidden(hidden, "the target's field "+wanted.Name+" has no default")
	case !declared:
		return flow.Conflict(path, "give it a default or an alias in the target, or take it out", "the source lacks it, and the target gives it no default")
	case !fits:
		return flow.Conflict(path, "mend the default in the target", "the source does not fill it, and its default does not fit its type")
	case hidden == "":
		plan.flow.Unfilled = append(plan.flow.Unfilled, wanted.Name)
	}
	plan.addConstant(constant)
	return nil
}
