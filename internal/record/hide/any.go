package hide

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/protofield"
	"github.com/weir/weir/internal/record/tape"
)

const (
	// An Any names its message's type in its first field.
	typeURLCell   = 0
	typeURLNumber = 1
	// maxAnyDepth bounds the Anys within each other that are looked into, since each level compiles views of its own.
	maxAnyDepth = 4
)

// packed applies rules to the message in a Protobuf Any, whose type only each record tells.
type packed struct {
	// rules have paths that start at the message.
	rules *Rules
	types map[string]*model.Type
	// passesUnknown says that the config allows the bytes by name, so that those of an unknown type stay.
	passesUnknown bool

	// views has the *View of each *model.Type that was looked into.
	views sync.Map
}

func (c *compiler) newPacked(holder *model.Type, at place, passesUnknown bool) *packed {
	own := place{paths: at.paths}
	rules := &Rules{
		Drop: at.below(c.Drop...), Hash: at.below(c.Hash...), Sensitive: at.below(c.Sensitive...), Allow: own.below(c.Allow...), Tags: c.Tags,
		history: history{versions: c.history.versions}, outer: at, depth: c.depth + 1,
	}
	if at.unkept {
		rules.Keep = own.below(slices.Concat(c.Keep, c.Hash)...)
	}
	return &packed{rules: rules, types: holder.Packed, passesUnknown: passesUnknown}
}

// viewOf returns nil for a type that cannot be looked into.
func (p *packed) viewOf(message *model.Type) *View {
	if view, known := p.views.Load(message); known {
		return view.(*View)
	}
	// A path names the keys of a Struct or what a wrapper holds, and not the fields that encode those.
	if p.rules.depth > maxAnyDepth || strings.HasPrefix(message.Name, "google.protobuf.") && len(p.rules.hiddenPaths()) > 0 {
		return nil
	}
	view := p.rules.Across(message, p.rules.history.versions.packed(message.Name)).Compile(message)
	p.views.Store(message, view)
	return view
}

// IsPacked reports whether the node is that of an Any's bytes. Pass those through AppendPackedField.
func (n *Node) IsPacked() bool { return n != nil && n.packed != nil }

// appendPacked appends an Any's message with only the fields that its type declares and that are wholly shown.
// It reports false if the bytes cannot be looked into, and must be left out.
func (n *Node) appendPacked(dst, typeURL, body []byte) (_ []byte, ok bool) {
	name := typeURL[bytes.LastIndexByte(typeURL, '/')+1:]
	message := n.packed.types[string(name)]
	if len(body) == 0 || message == nil && n.packed.passesUnknown {
		return append(dst, body...), true
	}
	if message == nil {
		return dst, false
	}
	view := n.packed.viewOf(message)
	if view == nil {
		return dst, false
	}
	return appendMessage(dst, body, message, view.Root(), 0)
}

// AppendPackedField appends an Any's message, without what is hidden, as a field with a tag. It appends nothing if the bytes cannot be looked into.
func (n *Node) AppendPackedField(dst []byte, tag uint64, typeURL, body []byte) []byte {
	opened, start := protofield.OpenLength(protowire.AppendVarint(dst, tag))
	grown, ok := n.appendPacked(opened, typeURL, body)
	if !ok {
		return dst
	}
	return protofield.CloseLength(grown, start)
}

// repack replaces the bytes of an Any in the cell at an index.
func (c *copier) repack(n *Node, typeURL tape.Cell, at int) {
	t := c.tape
	grown, ok := n.appendPacked(t.Scratch(), t.Bytes(typeURL), t.Bytes(t.Cells[at]))
	if !ok {
		c.withheld = true
		t.Cells[at] = tape.Cell{}
		return
	}
	t.Cells[at] = t.Keep(model.Bytes, grown)
}

func appendMessage(dst, body []byte, message *model.Type, n *Node, depth int) (_ []byte, ok bool) {
	if depth > tape.MaxDepth {
		return dst, false
	}
	for rest := body; len(rest) > 0; {
		f, ok := protofield.Next(rest)
		if !ok {
			return dst, false
		}
		rest = rest[len(f.All):]
		cell := slices.IndexFunc(message.Fields, func(declared *model.Field) bool { return declared.Number == int32(f.Number) })
		if cell < 0 {
			continue
		}
		typ := message.Fields[cell].Type
		treatment, inner := n.Field(cell)
		switch {
		case inner.IsPacked():
			dst = appendInnerAny(dst, f, inner, body)
		case typ.Kind == model.Record && (treatment == Shown || treatment == Partial):
			dst, ok = appendNested(dst, f, typ, inner, depth+1)
		case treatment == Shown:
			dst = append(dst, f.All...)
		}
		if !ok {
			return dst, false
		}
	}
	return dst, true
}

func appendNested(dst []byte, f protofield.Field, message *model.Type, n *Node, depth int) (_ []byte, ok bool) {
	if n != nil && n.fields == nil { // a message without fields
		n = nil
	}
	if f.Type == protowire.StartGroupType {
		dst = protowire.AppendTag(dst, f.Number, protowire.StartGroupType)
		dst, ok = appendMessage(dst, f.Body, message, n, depth)
		return protowire.AppendTag(dst, f.Number, protowire.EndGroupType), ok
	}
	dst, start := protofield.OpenLength(protowire.AppendTag(dst, f.Number, protowire.BytesType))
	dst, ok = appendMessage(dst, f.Body, message, n, depth)
	return protofield.CloseLength(dst, start), ok
}

// appendInnerAny appends the bytes of an Any that is itself packed, or nothing if they cannot be looked into.
func appendInnerAny(dst []byte, value protofield.Field, n *Node, holder []byte) []byte {
	var typeURL []byte
	for f, ok := protofield.Next(holder); ok; f, ok = protofield.Next(holder) {
		holder = holder[len(f.All):]
		if f.Number == typeURLNumber {
			typeURL = f.Body
		}
	}
	return n.AppendPackedField(dst, protowire.EncodeTag(value.Number, protowire.BytesType), typeURL, value.Body)
}
