package hide

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/record/model"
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

	mu    sync.RWMutex
	views map[*model.Type]*View
}

func (c *compiler) newPacked(holder *model.Type, at place, passesUnknown bool) *packed {
	below := func(from place, rule []string) (rests []string) {
		for _, named := range rule {
			rests = append(rests, from.below(named)...)
		}
		return rests
	}
	own := place{paths: at.paths}
	rules := &Rules{
		Drop: below(at, c.Drop), Hash: below(at, c.Hash), Sensitive: below(at, c.Sensitive), Allow: below(own, c.Allow), Tags: c.Tags,
		history: history{versions: c.history.versions}, outer: at, depth: c.depth + 1,
	}
	if at.unkept {
		rules.Keep = below(own, slices.Concat(c.Keep, c.Hash))
	}
	return &packed{rules: rules, types: holder.Packed, passesUnknown: passesUnknown, views: map[*model.Type]*View{}}
}

// viewOf returns nil for a type that cannot be looked into.
func (p *packed) viewOf(message *model.Type) *View {
	p.mu.RLock()
	view := p.views[message]
	p.mu.RUnlock()
	if view != nil {
		return view
	}
	// A path names the keys of a Struct or what a wrapper holds, and not the fields that encode those.
	if p.rules.depth > maxAnyDepth || strings.HasPrefix(message.Name, "google.protobuf.") && len(p.rules.hiddenPaths()) > 0 {
		return nil
	}
	view = p.rules.Across(message, p.rules.history.versions.packed(message.Name)).Compile(message)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.views[message] = view
	return view
}

// IsPacked reports whether the node is that of an Any's bytes. Pass those through AppendPacked.
func (n *Node) IsPacked() bool { return n != nil && n.packed != nil }

// AppendPacked appends an Any's message with only the fields that its type declares and that are wholly shown.
// It reports false if the bytes cannot be looked into, and must be left out.
func (n *Node) AppendPacked(dst, typeURL, body []byte) (_ []byte, ok bool) {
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

// repack replaces the bytes of an Any in the cell at an index.
func (c *copier) repack(n *Node, typeURL tape.Cell, at int) {
	t := c.tape
	grown, ok := n.AppendPacked(t.Scratch(), t.Bytes(typeURL), t.Bytes(t.Cells[at]))
	if !ok {
		c.withheld = true
		t.Cells[at] = tape.Cell{}
		return
	}
	t.Cells[at] = t.Keep(model.Bytes, grown)
}

// wireField is one field of an encoded message.
type wireField struct {
	number   protowire.Number
	wireType protowire.Type
	// all has the tag and the value. body has what a value with a length, or a group, holds.
	all, body []byte
}

func nextField(message []byte) (f wireField, ok bool) {
	number, wireType, size := protowire.ConsumeField(message)
	if size < 0 {
		return f, false
	}
	f = wireField{number: number, wireType: wireType, all: message[:size]}
	_, _, tagSize := protowire.ConsumeTag(message)
	switch wireType {
	case protowire.BytesType:
		f.body, _ = protowire.ConsumeBytes(message[tagSize:])
	case protowire.StartGroupType:
		f.body, _ = protowire.ConsumeGroup(number, message[tagSize:])
	}
	return f, true
}

func appendMessage(dst, body []byte, message *model.Type, n *Node, depth int) (_ []byte, ok bool) {
	if depth > tape.MaxDepth {
		return dst, false
	}
	for rest := body; len(rest) > 0; {
		f, ok := nextField(rest)
		if !ok {
			return dst, false
		}
		rest = rest[len(f.all):]
		cell := slices.IndexFunc(message.Fields, func(declared *model.Field) bool { return declared.Number == int32(f.number) })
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
			dst = append(dst, f.all...)
		}
		if !ok {
			return dst, false
		}
	}
	return dst, true
}

func appendNested(dst []byte, f wireField, message *model.Type, n *Node, depth int) (_ []byte, ok bool) {
	if n != nil && n.fields == nil { // a message without fields
		n = nil
	}
	if f.wireType == protowire.StartGroupType {
		dst = protowire.AppendTag(dst, f.number, protowire.StartGroupType)
		dst, ok = appendMessage(dst, f.body, message, n, depth)
		return protowire.AppendTag(dst, f.number, protowire.EndGroupType), ok
	}
	dst = protowire.AppendTag(dst, f.number, protowire.BytesType)
	start := len(dst)
	dst, ok = appendMessage(dst, f.body, message, n, depth)
	return insertLength(dst, start), ok
}

// appendInnerAny appends the bytes of an Any that is itself packed, or nothing if they cannot be looked into.
func appendInnerAny(dst []byte, value wireField, n *Node, holder []byte) []byte {
	var typeURL []byte
	for f, ok := nextField(holder); ok; f, ok = nextField(holder) {
		holder = holder[len(f.all):]
		if f.number == typeURLNumber {
			typeURL = f.body
		}
	}
	opened := protowire.AppendTag(dst, value.number, protowire.BytesType)
	grown, ok := n.AppendPacked(opened, typeURL, value.body)
	if !ok {
		return dst
	}
	return insertLength(grown, len(opened))
}

// insertLength puts the length of what follows start before it.
func insertLength(dst []byte, start int) []byte {
	var room [binary.MaxVarintLen64]byte
	size := binary.PutUvarint(room[:], uint64(len(dst)-start))
	return slices.Insert(dst, start, room[:size]...)
}
