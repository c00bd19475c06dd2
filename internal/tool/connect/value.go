package connect

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// value says where a record's value, its key or one of their fields comes from. No schema is at hand,
// so it lists only the fields that transforms have named. It is immutable. A nil one is absent.
type value struct {
	// variable is "record" or "key" for a value that was read from Kafka, and path leads to it in there.
	variable string
	path     []string
	// compute spells a value that a transform has made.
	compute func(*speller) string
	// flat is the value that Flatten was given, for one that it made, and delimiter what it joined names with.
	flat      *value
	delimiter string

	// fields has those that transforms have set, and nil for those that they have removed. names has their order.
	fields map[string]*value
	names  []string
	// removed lists each field that was ever removed, even if another has taken its name since.
	removed []string
	// isClosed says that there are no other fields.
	isClosed bool
	// by is the transform that made or last changed the value.
	by string
}

func literal(expression, by string) *value {
	return &value{compute: func(*speller) string { return expression }, by: by}
}

// call returns what a function of weir's expressions makes of some values and options.
func call(function, by string, values []*value, options ...string) *value {
	return &value{by: by, compute: func(s *speller) string {
		var args []string
		for _, v := range values {
			args = append(args, s.spell(v))
		}
		for _, option := range options {
			args = append(args, strconv.Quote(option))
		}
		return function + "(" + strings.Join(args, ", ") + ")"
	}}
}

func emptyRecord(by string) *value { return &value{isClosed: true, by: by} }

// isAsRead reports a value that no transform has changed.
func (v *value) isAsRead() bool { return v.variable != "" && len(v.names) == 0 && !v.isClosed }

// get returns a field.
func (v *value) get(name string) *value {
	if v == nil {
		return nil
	}
	field, isNamed := v.fields[name]
	switch {
	case isNamed, v.isClosed:
		return field
	case v.flat != nil:
		return v.flattened(name)
	case v.variable != "":
		return &value{variable: v.variable, path: append(slices.Clone(v.path), name)}
	}
	return nil
}

// with returns the value with a field set, or removed if that is nil.
func (v *value) with(name string, field *value, by string) *value {
	changed := *v
	changed.by = by
	changed.fields = map[string]*value{}
	maps.Copy(changed.fields, v.fields)
	changed.fields[name] = field
	if !slices.Contains(v.names, name) {
		changed.names = append(slices.Clone(v.names), name)
	}
	if field == nil {
		changed.removed = append(slices.Clone(v.removed), name)
	}
	return &changed
}

// flattened returns a field that Flatten made. The name a_b may stand for a field of that name or for b within a,
// and only a record can tell which.
func (v *value) flattened(name string) *value {
	// Each delimiter doubles the ways, and coalesce() takes 32.
	const mostDelimiters = 5
	if v.delimiter != "." && strings.Count(name, v.delimiter) > mostDelimiters {
		return &value{by: v.by, compute: func(s *speller) string {
			s.refuse(v.by, "a later transform names %s, which can be split into fields in too many ways", name)
			return "null"
		}}
	}
	ways := v.flat.ways(name, v.delimiter)
	switch len(ways) {
	case 0:
		return nil
	case 1:
		return ways[0]
	}
	return call("coalesce", v.by, ways)
}

// ways returns each field, at any depth, that gets a name when it is flattened. No field's own name is taken to have a dot.
func (v *value) ways(name, delimiter string) (ways []*value) {
	if named := v.fields[name]; named != nil {
		return []*value{named}
	}
	if whole := v.get(name); whole != nil && !strings.Contains(name, ".") {
		ways = append(ways, whole)
	}
	for end := 1; end+len(delimiter) < len(name); end++ {
		rest, isSplit := strings.CutPrefix(name[end:], delimiter)
		if !isSplit || strings.Contains(name[:end], ".") && v.fields[name[:end]] == nil {
			continue
		}
		if parent := v.get(name[:end]); parent != nil {
			ways = append(ways, parent.ways(rest, delimiter)...)
		}
	}
	return ways
}

// speller writes values as weir's expressions.
type speller struct {
	*importer
	// root is the field that stands for the record, and rootSetting the transform that made it so.
	root        []string
	rootSetting string
	readsKey    bool
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// reserved are the words that CEL does not take after a dot.
	reserved = []string{"in", "true", "false", "null"}
)

func (s *speller) spell(v *value) string {
	switch {
	case v == nil:
		return "null"
	case v.compute != nil && len(v.names) == 0:
		return v.compute(s)
	case v.isAsRead():
		return s.read(v)
	case !v.isClosed:
		s.refuse(v.by, "weir changes the fields of a row's top level, and these end up inside a column; name them all with a ReplaceField's include")
		return "null"
	}
	var entries []string
	for _, name := range v.names {
		if field := v.fields[name]; field != nil {
			entries = append(entries, strconv.Quote(name)+": "+s.spell(field))
		}
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func (s *speller) read(v *value) string {
	path := v.path
	if v.variable == "key" {
		s.readsKey = true
		if s.keyFormat == "int" && !s.upserts {
			s.refuse("key.converter", "weir reads a key as a number only for upserts")
		}
		if len(path) == 0 && s.keyFormat != "string" && s.keyFormat != "bytes" {
			return "decoded(key)"
		}
	} else if s.isInRoot(v) {
		path = path[len(s.root):]
	} else {
		s.refuse(s.rootSetting, "a column needs %s, and weir reads nothing outside the field that stands for the record", strings.Join(path, "."))
		return "null"
	}
	return selection(v.variable, path)
}

func selection(from string, path []string) string {
	for _, name := range path {
		if identifier.MatchString(name) && !slices.Contains(reserved, name) {
			from += "." + name
		} else {
			from += "[" + strconv.Quote(name) + "]"
		}
	}
	return from
}

func (s *speller) isInRoot(v *value) bool {
	return v.variable == "record" && len(v.path) >= len(s.root) && slices.Equal(v.path[:len(s.root)], s.root)
}

// topLevel returns the name of a value that is one of the record's own fields, unchanged, or else "".
func (s *speller) topLevel(v *value) string {
	if v == nil || !v.isAsRead() || !s.isInRoot(v) || len(v.path) != len(s.root)+1 {
		return ""
	}
	return v.path[len(s.root)]
}
