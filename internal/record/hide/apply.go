package hide

import (
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Apply copies the visible fields of the record at frame from to the end of the tape, and returns the
// copy's frame. withheld reports that it also left out data to which it could not apply the rules.
func (v *View) Apply(t *tape.Tape, from int) (frame int, withheld bool) {
	if v.Root() == nil {
		return from, false
	}
	c := copier{Rules: v.rules, tape: t}
	return c.record(v.root, from), c.withheld
}

type copier struct {
	*Rules
	tape     *tape.Tape
	withheld bool
	// forms has the form of the copies, for each form of sparse records.
	forms map[formOfNode]tape.Form
}

type formOfNode struct {
	tape.Form
	node *Node
}

func (c *copier) record(n *Node, from int) (frame int) {
	t := c.tape
	frame = len(t.Cells)
	for i, f := range n.fields {
		if f.treatment != Hidden {
			t.Cells = append(t.Cells, t.Cells[from+i])
		}
	}
	at := frame
	for _, f := range n.fields {
		if f.treatment == Hidden {
			continue
		}
		if f.treatment != Shown || f.node.IsPacked() {
			c.treat(f, from, at)
		}
		at++
	}
	return frame
}

// sparse copies a sparse record, so that the copy too has cells only for the fields that are set.
func (c *copier) sparse(n *Node, record tape.Cell) tape.Cell {
	t := c.tape
	source := t.FormOf(record)
	form := c.formOfCopies(n, source)
	from := t.Frame(record)
	at := t.Clear(form)
	for i, f := range n.fields {
		if f.treatment == Hidden {
			continue
		}
		if t.Cells[from+i] != t.Cells[source.Blank+i] {
			t.Cells[at] = t.Cells[from+i]
			c.treat(f, from, at)
		}
		at++
	}
	return t.Store(form)
}

// formOfCopies applies the rules once to the values of unset fields, since an empty string has a hash too.
func (c *copier) formOfCopies(n *Node, source tape.Form) tape.Form {
	key := formOfNode{source, n}
	if form, found := c.forms[key]; found {
		return form
	}
	size := 0
	for _, f := range n.fields {
		if f.treatment != Hidden {
			size++
		}
	}
	blank := c.record(n, source.Blank)
	form := c.tape.NewForm(size)
	copy(c.tape.Cells[form.Blank:form.Frame()], c.tape.Cells[blank:])
	if c.forms == nil {
		c.forms = map[formOfNode]tape.Form{}
	}
	c.forms[key] = form
	return form
}

// treat applies a field's rule to its copy in the cell at. The original record is at frame from.
func (c *copier) treat(f field, from, at int) {
	if f.node.IsPacked() {
		c.repack(f.node, c.tape.Cells[from+typeURLCell], at)
	} else if f.treatment != Shown {
		c.replace(f, at)
	}
}

func (c *copier) replace(f field, at int) {
	t := c.tape
	cell := t.Cells[at]
	if cell.Kind != model.List {
		cell = c.value(f, cell)
		t.Cells[at] = cell
		return
	}
	t.Cells[at] = tape.Cell{Kind: model.List}
	for element := cell.First(); element != 0; element = t.Cells[element].Next() {
		copied := c.value(f, t.Cells[element])
		copied.Link = 0
		t.Push(at, copied)
	}
}

func (c *copier) value(f field, cell tape.Cell) tape.Cell {
	t := c.tape
	switch {
	case cell.Kind == model.Null:
		return cell
	case cell.Kind == model.Record && f.node != nil && f.node.fields != nil:
		if cell.IsSparse() {
			return c.sparse(f.node, cell)
		}
		return tape.Signed(model.Record, int64(c.record(f.node, t.Frame(cell))))
	case cell.Kind == model.Record && f.node != nil: // one without fields
		return cell
	case cell.Kind >= model.Record, f.node != nil && f.node.fields != nil:
		// The JSON value is not of the type that the rules were compiled for, so they cannot be applied to it.
		c.withheld = true
		return tape.Cell{}
	case f.treatment == Hashed:
		return t.Keep(model.String, c.Key.AppendHash(t.Scratch(), t, cell))
	case cell.Kind == model.JSON:
		return c.json(f.node.at, cell)
	case f.node.at.hidesByDefault():
		return tape.Cell{}
	case f.node.at.hashed:
		return t.Keep(model.String, c.Key.AppendHash(t.Scratch(), t, cell))
	case !isText(cell.Kind):
		return cell
	case startsLikeJSON(t.Bytes(cell)):
		return c.json(f.node.at, cell)
	case f.node.guarded && cell.Size() > 0:
		// It may be base64, or any other encoding of what the path names.
		c.withheld = true
		return tape.Cell{}
	default:
		return cell
	}
}
