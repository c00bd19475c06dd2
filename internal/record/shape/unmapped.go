package shape

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// unmappedByElement gives each row the data without a field that is its own: what is outside the
// lists, and what is in the row's elements. Few records have any, and the others cost nothing here.
type unmappedByElement struct {
	all []byte
	// members has the JSON members by the path of the innermost unnested element that holds them, such as `lines[2]`.
	members map[string][]byte
	// path leads to the present element.
	path []byte
	own  []byte
}

// sort takes a tape's unmapped data apart.
func (u *unmappedByElement) sort(t *tape.Tape, steps []unnestStep) {
	u.all = t.Unmapped
	u.members = nil
	if len(u.all) == 0 {
		return
	}
	u.members = map[string][]byte{}
	object := bytes.NewBuffer(append(append([]byte("{"), u.all...), '}'))
	decoder := jsontext.NewDecoder(object, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
		name, _ := decoder.ReadToken()
		element, plain := splitPath(name.String(), steps)
		if t.Boxed {
			plain = strings.TrimPrefix(plain, Box+".")
		}
		var value []byte
		value, err = decoder.ReadValue()
		member := tape.AppendQuoted(append(u.members[element], ','), plain)
		u.members[element] = append(append(member, ':'), value...)
	}
}

// splitPath returns the start of a path up to its last index on the steps, and the whole of it without those indexes.
func splitPath(path string, steps []unnestStep) (element, plain string) {
	rest := path
	for i, step := range steps {
		name := string(model.AppendPathName(nil, step.name))
		if i > 0 {
			name = "." + name
		}
		after, isOnPath := strings.CutPrefix(rest, name)
		if !isOnPath {
			break
		}
		plain += name
		rest = after
		if strings.HasPrefix(rest, "[") {
			_, rest, _ = strings.Cut(rest, "]")
			element = path[:len(path)-len(rest)]
		}
	}
	return element, plain + rest
}

// enter and enterElement extend the path, and return what leave takes.
func (u *unmappedByElement) enter(name string) (before int) {
	before = len(u.path)
	if u.members != nil && before > 0 {
		u.path = append(u.path, '.')
	}
	if u.members != nil {
		u.path = model.AppendPathName(u.path, name)
	}
	return before
}

func (u *unmappedByElement) enterElement(index int) (before int) {
	before = len(u.path)
	if u.members != nil && index >= 0 {
		u.path = append(strconv.AppendInt(append(u.path, '['), int64(index), 10), ']')
	}
	return before
}

func (u *unmappedByElement) leave(before int) { u.path = u.path[:before] }

// narrow leaves only the present row's data on the tape.
func (u *unmappedByElement) narrow(t *tape.Tape) {
	if u.members == nil {
		return
	}
	u.own = append(u.own[:0], u.members[""]...)
	for i, c := range u.path {
		if c == ']' {
			u.own = append(u.own, u.members[string(u.path[:i+1])]...)
		}
	}
	t.Unmapped = bytes.TrimPrefix(u.own, []byte(","))
	t.Narrowed = true
}

func (u *unmappedByElement) restore(t *tape.Tape) {
	t.Unmapped = u.all
	t.Narrowed = false
	*u = unmappedByElement{}
}
