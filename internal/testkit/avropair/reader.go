package avropair

import (
	"maps"
	"slices"
	"strings"
)

var promotions = map[string][]string{
	"int": {"long", "double", "float"}, "long": {"double", "float"}, "float": {"double"}, "string": {"bytes"}, "bytes": {"string"},
}

func (p *Pair) breaks() bool { return p.Breaking && p.oneIn(80) }

// reader returns a type that reads w, perhaps in a union.
func (p *Pair) reader(w *node) *node {
	switch {
	case p.breaks() && w.more == nil && w.kind != "union":
		return p.primitive()
	case w.kind != "union" && !p.oneIn(6):
		return p.promote(p.derive(w))
	}
	union := &node{kind: "union"}
	branches := []*node{w}
	if w.kind == "union" {
		branches = w.inner
	}
	// A branch with a logical type must be the only one that its values can go to.
	isPlain := !slices.ContainsFunc(branches, func(b *node) bool { return b.more != nil })
	for _, branch := range branches {
		derived := p.derive(branch)
		switch {
		case isPlain && p.breaks():
		case isPlain && !p.Portable:
			union.add(p, p.promote(derived))
		default:
			union.add(p, derived)
		}
	}
	if len(union.inner) == 0 || p.oneIn(2) {
		union.add(p, &node{kind: pick(p, "null", "boolean")})
	}
	if isPlain && !p.Portable && p.oneIn(3) {
		union.add(p, p.primitive())
	}
	if len(union.inner) == 1 && p.oneIn(2) {
		return union.inner[0]
	}
	if w.kind == "union" && len(union.inner) == len(w.inner) && p.oneIn(2) { // the same order lets bytes be copied
		position := func(b *node) int {
			return slices.IndexFunc(w.inner, func(o *node) bool { return o.kind == b.kind && (o.name == "" || p.derived[o] == b) })
		}
		slices.SortStableFunc(union.inner, func(a, b *node) int { return position(a) - position(b) })
	}
	return union
}

func (p *Pair) promote(n *node) *node {
	wider := promotions[n.kind]
	if len(wider) == 0 || n.more != nil || !p.oneIn(3) {
		return n
	}
	if p.Portable {
		return &node{kind: wider[0]}
	}
	return &node{kind: pick(p, wider...)}
}

// derive keeps a type's kind, and makes each named type once.
func (p *Pair) derive(w *node) *node {
	if known := p.derived[w]; known != nil {
		return known
	}
	r := &node{kind: w.kind, name: w.name, size: w.size, more: maps.Clone(w.more)}
	if w.name != "" {
		p.derived[w] = r
		if w.more == nil {
			r.more = map[string]any{}
		}
		if w != p.root && p.oneIn(5) {
			r.name = p.name("n.Renamed")
			r.more["aliases"] = []string{w.name}
		}
	}
	switch w.kind {
	case "array", "map":
		r.inner = []*node{p.reader(w.inner[0])}
	case "enum":
		r.symbols = append(slices.Clone(w.symbols), "Z")
		if p.oneIn(2) {
			p.Shuffle(len(r.symbols), func(i, j int) { r.symbols[i], r.symbols[j] = r.symbols[j], r.symbols[i] })
			r.symbols = r.symbols[:3]
			if !p.Breaking || !p.oneIn(5) {
				r.more["default"] = r.symbols[1]
			}
		}
	case "record":
		p.deriveFields(w, r)
	}
	return r
}

func (p *Pair) deriveFields(w, r *node) {
	keepsShape := p.oneIn(3)
	for _, f := range w.fields {
		if !keepsShape && p.oneIn(4) {
			continue
		}
		own := field{name: f.name, typ: p.reader(f.typ), more: map[string]any{}}
		if p.oneIn(5) {
			own.name = p.name("renamed")
			own.more["aliases"] = []string{f.name}
		}
		if value, ok := p.defaultOf(own.typ); ok && !p.oneIn(8) {
			own.more["default"] = value
		}
		r.fields = append(r.fields, own)
	}
	if keepsShape {
		return
	}
	for range p.IntN(3) {
		p.defined = nil
		own := field{name: p.name("added"), typ: p.any(2), more: map[string]any{}}
		if value, ok := p.defaultOf(own.typ); ok {
			r.fields = append(r.fields, own)
			if !p.breaks() {
				own.more["default"] = value
			}
		}
	}
	if p.oneIn(2) {
		p.Shuffle(len(r.fields), func(i, j int) { r.fields[i], r.fields[j] = r.fields[j], r.fields[i] })
	}
}

// defaultOf makes none for a record that is derived from the writer's, which may be incomplete or recursive.
func (p *Pair) defaultOf(n *node) (_ any, ok bool) {
	switch n.kind {
	case "null":
		return nil, true
	case "boolean":
		return p.oneIn(2), true
	case "int", "long":
		return p.IntN(1000) - 500, true
	case "float", "double":
		return pick(p, 0.5, -2.25), true
	case "string":
		return pick(p, "", "défaut"), true
	case "bytes":
		return "ÿ\x01", !p.Portable
	case "fixed":
		return strings.Repeat("é", n.size), !p.Portable
	case "enum":
		return pick(p, n.symbols...), true
	case "union":
		return p.defaultOf(n.inner[0])
	case "array":
		if item, ok := p.defaultOf(n.inner[0]); ok {
			return []any{item, item}, true
		}
		return []any{}, true
	case "map":
		if item, ok := p.defaultOf(n.inner[0]); ok {
			return map[string]any{"k": item}, true
		}
		return map[string]any{}, true
	}
	values := map[string]any{}
	for _, f := range n.fields {
		if n.more != nil {
			break
		}
		if values[f.name], ok = p.defaultOf(f.typ); !ok {
			return nil, false
		}
	}
	return values, n.more == nil
}
