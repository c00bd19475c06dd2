package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxSchemaDepth leaves a schema a few levels of its own for each level of a record.
const maxSchemaDepth = 1000

// term is a value in a schema's text. An object keeps the order of its members.
type term struct {
	kind jsontext.Kind
	// text is a string's value, or how another scalar is spelled.
	text   string
	parts  []*term
	byName map[string]*term
	// name is the key or the index in parent. A root has its document's.
	name   string
	parent *term
}

// parseDocument reads a schema's text. Of a repeated key, the last value counts.
func parseDocument(name string, text []byte) (*term, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	root := &term{name: name}
	err := root.read(decoder)
	if err == nil {
		if _, after := decoder.ReadToken(); !errors.Is(after, io.EOF) {
			err = errors.New("more text follows it")
		}
	}
	if err == nil {
		return root, nil
	}
	offset := decoder.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset
		err = syntax.Err
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("it is empty")
	}
	line := 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n"))
	return nil, fmt.Errorf("%s is not valid JSON: line %d: %w", strings.TrimSpace("the schema "+name), line, err)
}

func (t *term) read(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	t.kind = token.Kind()
	if t.kind != '{' && t.kind != '[' {
		t.text = token.String()
		return nil
	}
	if decoder.StackDepth() > maxSchemaDepth {
		return fmt.Errorf("it nests more than %d levels deep", maxSchemaDepth)
	}
	t.byName = map[string]*term{}
	for next := decoder.PeekKind(); next != '}' && next != ']'; next = decoder.PeekKind() {
		name := strconv.Itoa(len(t.parts))
		if t.kind == '{' {
			if token, err = decoder.ReadToken(); err != nil {
				return err
			}
			name = token.String()
		}
		part := t.byName[name]
		if part == nil {
			part = &term{}
			t.parts = append(t.parts, part)
			t.byName[name] = part
		}
		*part = term{name: name, parent: t}
		if err := part.read(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}

// get returns a member or, by its index, an element. Like the other methods, it takes nil.
func (t *term) get(name string) *term {
	if t == nil {
		return nil
	}
	return t.byName[name]
}

func (t *term) is(kind jsontext.Kind) bool { return t != nil && t.kind == kind }

// all returns an object's members or an array's elements.
func (t *term) all() []*term {
	if t == nil {
		return nil
	}
	return t.parts
}

// str returns a string's value, and "" for anything else.
func (t *term) str() string {
	if !t.is('"') {
		return ""
	}
	return t.text
}

// texts returns an object's scalar members.
func (t *term) texts() map[string]string {
	texts := map[string]string{}
	for _, member := range t.all() {
		texts[member.name] = member.text
	}
	return texts
}

// pointer says where the term is, as a $ref would.
func (t *term) pointer() string {
	if t.parent == nil {
		return t.name + "#"
	}
	return t.parent.pointer() + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(t.name)
}

func (t *term) errorf(format string, args ...any) error {
	return fmt.Errorf("at %s: %s", t.pointer(), fmt.Sprintf(format, args...))
}
