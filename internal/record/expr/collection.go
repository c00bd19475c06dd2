package expr

import "unicode/utf8"

// cursor visits the elements of a list or the entries of a map, wherever they are kept.
type cursor struct {
	ev   *Evaluator
	over value
	// at is the next position or cell, and rest the JSON that is left.
	at   int
	rest string

	key, value value
}

func (ev *Evaluator) iterate(collection *value) cursor {
	c := cursor{ev: ev, over: *collection}
	switch collection.kind {
	case tapeListKind, tapeMapKind:
		c.at = int(collection.word)
	case jsonArrayKind, jsonObjectKind:
		c.rest = collection.text[1 : len(collection.text)-1]
	}
	return c
}

// member is what a macro sees: an element of a list, or a key of a map.
func (c *cursor) member() *value {
	if c.over.kind.isMap() {
		return &c.key
	}
	return &c.value
}

// next also stops when the evaluation has cost too much.
func (c *cursor) next() bool {
	if !c.ev.spend(1) {
		return false
	}
	switch c.over.kind {
	case tapeListKind, tapeMapKind:
		return c.nextCell()
	case jsonArrayKind, jsonObjectKind:
		return c.nextJSON()
	case recordKind:
		return c.nextField()
	case headersKind:
		return c.nextHeader()
	case listKind, mapKind:
		items := c.over.built.items
		if c.at == len(items) {
			return false
		}
		if c.over.kind == mapKind {
			c.key = items[c.at]
			c.at++
		}
		c.value = items[c.at]
		c.at++
		return true
	default:
		return false
	}
}

func (c *cursor) nextCell() bool {
	if c.at == 0 {
		return false
	}
	cell := c.ev.in.Tape.Cells[c.at]
	c.value = c.ev.cell(cell, c.over.typ)
	c.at = cell.Next()
	if c.over.kind == tapeMapKind {
		c.key = c.ev.field(&c.value, 0)
		c.value = c.ev.field(&c.value, 1)
	}
	return true
}

func (c *cursor) nextJSON() bool {
	before := len(c.rest)
	var token string
	if c.over.kind == jsonObjectKind {
		token, c.rest = CutJSON(c.rest)
		c.key = c.ev.fromJSON(token)
	}
	token, c.rest = CutJSON(c.rest)
	c.value = c.ev.fromJSON(token)
	c.ev.spend((before - len(c.rest)) / bytesPerStep)
	return token != ""
}

// nextField passes over what has() would deny, so that versions of a schema look alike.
func (c *cursor) nextField() bool {
	for fields := c.over.typ.Fields; c.at < len(fields) && c.ev.spend(1); {
		c.key = value{kind: stringKind, text: fields[c.at].Name}
		c.value = c.ev.field(&c.over, c.at)
		c.at++
		if c.ev.isSet(&c.value) {
			return true
		}
	}
	return false
}

// nextHeader passes over a header whose name comes again.
func (c *cursor) nextHeader() bool {
	for headers := c.ev.in.Record.Headers; c.at < len(headers) && c.ev.spend(1); {
		header := headers[c.at]
		c.at++
		if c.ev.lastHeader(view(header.Key)) == c.at-1 {
			c.key = value{kind: stringKind, text: view(header.Key)}
			c.value = c.ev.header(c.at - 1)
			return true
		}
	}
	return false
}

func (ev *Evaluator) lastHeader(name string) int {
	at := len(ev.in.Record.Headers) - 1
	for at >= 0 && view(ev.in.Record.Headers[at].Key) != name {
		at--
	}
	ev.spend((len(ev.in.Record.Headers) - at) * (1 + len(name)/bytesPerStep))
	return at
}

func (ev *Evaluator) header(at int) value {
	content := ev.in.Record.Headers[at].Value
	ev.spend(len(content) / bytesPerStep)
	return opaque(content)
}

// find returns a key's value. Only JSON can repeat a key, and then the last wins.
func (c *cursor) find(key *value) (found value, ok bool) {
	for c.next() {
		if c.ev.equal(&c.key, key) {
			found = c.value
			ok = true
			if c.over.kind != jsonObjectKind {
				break
			}
		}
	}
	return found, ok
}

// lookUp is container[key]. What is not there is null.
func (ev *Evaluator) lookUp(container, key *value) (found value, ok bool) {
	switch {
	case container.kind == headersKind:
		if at := ev.lastHeader(key.text); at >= 0 && key.kind.isText() {
			return ev.header(at), true
		}
	case container.kind == recordKind:
		ev.spend(len(container.typ.Fields) / bytesPerStep)
		if at := fieldIndex(container.typ, key.text); at >= 0 && key.kind.isText() {
			found = ev.field(container, at)
			ok = ev.isSet(&found)
			return found, ok
		}
	case container.kind.isMap():
		entries := ev.iterate(container)
		return entries.find(key)
	case container.kind.isList() && key.kind.isNumber():
		for elements, at := ev.iterate(container), integer(0); elements.next(); at.word++ {
			if ev.equal(&at, key) {
				return elements.value, true
			}
		}
	}
	return value{}, false
}

// contains is `wanted in collection`.
func (ev *Evaluator) contains(collection, wanted *value) bool {
	if collection.kind.isMap() {
		_, ok := ev.lookUp(collection, wanted)
		return ok
	}
	for elements := ev.iterate(collection); elements.next(); {
		if ev.equal(&elements.value, wanted) {
			return true
		}
	}
	return false
}

// isSet is has(). A tape cannot tell an empty list from none, so JSON's do not differ either.
func (ev *Evaluator) isSet(v *value) bool {
	switch v.kind {
	case tapeListKind, tapeMapKind:
		return v.small > 0
	case jsonArrayKind:
		elements := ev.iterate(v)
		return elements.next()
	default:
		return v.kind != nullKind
	}
}

// size takes text or a collection.
func (ev *Evaluator) size(v *value) int {
	switch v.kind {
	case stringKind:
		ev.spend(len(v.text) / bytesPerStep)
		return utf8.RuneCountInString(v.text)
	case bytesKind:
		return len(v.text)
	case tapeListKind, tapeMapKind:
		return int(v.small)
	}
	size := 0
	for elements := ev.iterate(v); elements.next(); {
		size++
	}
	return size
}
