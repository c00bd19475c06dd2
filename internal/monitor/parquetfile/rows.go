package parquetfile

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// node is a column or a group of columns. Rows are put together from the leaves' repetition and definition levels.
type node struct {
	*parquet.Column
	// typ is that of one value, and isList says that the node gives a list of them.
	typ    *model.Type
	isList bool
	// passesThrough marks a group that only spells a list or a map, and stands for its one child.
	passesThrough bool
	children      []*node
	// leaves has the leaf at or the leaves below this node.
	leaves []*leaf
}

func newGroup(column *parquet.Column) *node {
	n := &node{Column: column, typ: &model.Type{Kind: model.Record}}
	for _, inner := range column.Columns() {
		child := newNode(inner, column)
		n.children = append(n.children, child)
		n.leaves = append(n.leaves, child.leaves...)
		n.typ.Fields = append(n.typ.Fields, &model.Field{Name: inner.Name(), Type: child.typ, Repeated: child.isList, Nullable: true})
	}
	return n
}

func newNode(column, parent *parquet.Column) *node {
	if column.Leaf() {
		typ, cellOf := typeOf(column.Type())
		return &node{Column: column, typ: typ, isList: column.Repeated(), leaves: []*leaf{{index: column.Index(), cellOf: cellOf}}}
	}
	n := newGroup(column)
	n.isList = column.Repeated()
	n.typ.MapEntry = n.isList && is[*format.MapType](parent) && len(n.children) == 2 && n.children[0].Leaf()
	if len(n.children) != 1 {
		return n
	}
	only := n.children[0]
	// In the older spellings of a list, which these names mark, the repeated group is itself the element.
	isElement := column.Name() == "array" || strings.HasSuffix(column.Name(), "_tuple")
	if n.isList {
		// A list within a list keeps its group, as the record that boxes it.
		n.passesThrough = is[*format.ListType](parent) && !isElement && !only.isList
	} else {
		n.passesThrough = only.Repeated() && (is[*format.ListType](column) || is[*format.MapType](column))
	}
	if n.passesThrough {
		n.typ = only.typ
		n.isList = true
	}
	return n
}

// is reports whether a group has a logical type.
func is[Logical any](column *parquet.Column) bool {
	_, found := logicalOf(column.Type()).(Logical)
	return found
}

// Each puts every row on a tape in turn, and calls see, which ends it by returning false. Only the
// top-level columns that wanted picks are read, and the others are null.
func (f *File) Each(wanted func(name string) bool, t *tape.Tape, see func() bool) error {
	var picked []int
	var leaves []*leaf
	for i, child := range f.root.children {
		if wanted(child.Name()) {
			picked = append(picked, i)
			leaves = append(leaves, child.leaves...)
		}
	}
	defer closeLeaves(leaves)
	readRow := func() error {
		t.Reset(nil, nil)
		newFrame(t, len(f.root.children))
		for _, i := range picked {
			if err := f.root.children[i].fill(t, i); err != nil {
				return err
			}
		}
		return nil
	}
	for index, group := range f.file.RowGroups() {
		if group.NumRows() == 0 {
			continue
		}
		if err := f.guard(func() error { return f.openLeaves(index, leaves) }); err != nil {
			return err
		}
		for range group.NumRows() {
			if err := f.guard(readRow); err != nil || !see() {
				return err
			}
		}
		if slices.ContainsFunc(leaves, func(l *leaf) bool { return len(l.unread) > 0 }) {
			return unreadable("a column has more rows than its footer says")
		}
	}
	return nil
}

func (f *File) openLeaves(group int, leaves []*leaf) error {
	closeLeaves(leaves)
	var total int64
	for _, l := range leaves {
		bytes, err := f.pageBytes(&f.file.Metadata().RowGroups[group].Columns[l.index].MetaData)
		if err != nil {
			return err
		}
		total += bytes
		if total > maxPageBytes {
			return ErrLargePages
		}
		l.pages = f.file.RowGroups()[group].ColumnChunks()[l.index].Pages()
		if err := l.refill(); err != nil {
			return err
		}
	}
	return nil
}

func newFrame(t *tape.Tape, fields int) int {
	frame := len(t.Cells)
	t.Cells = append(t.Cells, make([]tape.Cell, fields)...)
	return frame
}

// fill reads the node's part of a row into a cell.
func (n *node) fill(t *tape.Tape, at int) error {
	first := n.leaves[0]
	if first.unread[0].DefinitionLevel() < n.MaxDefinitionLevel() {
		// Whatever is absent has one null in each of its leaves.
		for _, l := range n.leaves {
			if err := l.advance(); err != nil {
				return err
			}
		}
		return nil
	}
	if !n.Repeated() {
		return n.fillOne(t, at)
	}
	for more := true; more; more = len(first.unread) > 0 && first.unread[0].RepetitionLevel() == n.MaxRepetitionLevel() {
		if t.Full() || len(t.Scratch()) > tape.MaxRecordBytes {
			return unreadable("a row has more than %d values, or %d MiB", tape.MaxCells, tape.MaxRecordBytes>>20)
		}
		t.Push(at, tape.Cell{})
		if err := n.fillOne(t, len(t.Cells)-1); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) fillOne(t *tape.Tape, at int) error {
	switch {
	case n.Leaf():
		l := n.leaves[0]
		t.Cells[at] = l.cellOf(t, l.unread[0])
		return l.advance()
	case n.passesThrough:
		return n.children[0].fill(t, at)
	}
	frame := newFrame(t, len(n.children))
	t.Cells[at] = tape.Cell{Kind: model.Record, Word: uint64(frame)}
	for i, child := range n.children {
		if err := child.fill(t, frame+i); err != nil {
			return err
		}
	}
	return nil
}

// leaf walks the values of one column in a row group.
type leaf struct {
	index  int
	cellOf func(*tape.Tape, parquet.Value) tape.Cell
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	// unread is the rest of buffer, and is empty only at the column's end.
	buffer [128]parquet.Value
	unread []parquet.Value
}

func (l *leaf) advance() error {
	l.unread = l.unread[1:]
	if len(l.unread) > 0 {
		return nil
	}
	return l.refill()
}

func (l *leaf) refill() error {
	for {
		if l.page != nil {
			n, err := l.values.ReadValues(l.buffer[:])
			l.unread = l.buffer[:n]
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			} else if n > 0 {
				return nil
			}
			parquet.Release(l.page)
			l.page = nil
		}
		page, err := l.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		l.page = page
		l.values = page.Values()
	}
}

func closeLeaves(leaves []*leaf) {
	for _, l := range leaves {
		if l.pages != nil {
			parquet.Release(l.page)
			_ = l.pages.Close()
		}
		*l = leaf{index: l.index, cellOf: l.cellOf}
	}
}
