package expr

import (
	"slices"
	"sync/atomic"

	"cel.dev/cel-go/common/ast"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// link is one name in a chain such as record.a.b.
type link struct {
	name string
	// position is where the field was last found. Versions of a schema mostly agree.
	position atomic.Int32
}

// find returns the link's field in a type, or -1.
func (l *link) find(record *model.Type) int {
	at := int(l.position.Load())
	if at < len(record.Fields) && record.Fields[at].Name == l.name {
		return at
	}
	at = fieldIndex(record, l.name)
	if at >= 0 {
		l.position.Store(int32(at))
	}
	return at
}

// chain reads record.a.b straight from the tape, with no value for the records on
// the way. It leaves to stepwise whatever is not a set field within plain records.
func (c *compiler) chain(e ast.Expr, stepwise operand) operand {
	var links []*link
	for from, name, ok := asSelection(e); ok; from, name, ok = asSelection(from) {
		links = slices.Insert(links, 0, &link{name: name})
	}
	return func(ev *Evaluator) (value, error) {
		t := ev.in.Tape
		typ := ev.in.Type
		cell := tape.Cell{Kind: model.Record, Word: ev.in.Root.Word}
		for _, l := range links {
			if t == nil || typ == nil || cell.Kind != model.Record {
				return stepwise(ev)
			}
			at := l.find(typ)
			if at < 0 {
				return stepwise(ev)
			}
			cell = t.Field(cell, at)
			typ = typ.Fields[at].Type
		}
		switch cell.Kind {
		case model.String:
			return value{kind: stringKind, text: view(t.Bytes(cell))}, nil
		case model.Int:
			return integer(cell.Int()), nil
		case model.Null, model.JSON:
			return stepwise(ev)
		default:
			return ev.cell(cell, typ), nil
		}
	}
}
