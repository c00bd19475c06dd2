package avro

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/weir/weir/descriptor/internal/rowtest"
)

// conventional is the decoder that most sinks have: the library builds objects,
// they are copied into a row object, and the library marshals that. It is the
// oracle of the differential tests and the baseline of the benchmark.
// It needs a valid schema in which no two types share a short name.
type conventional struct {
	schema *avro.Schema
	root   *avro.SchemaNode
	named  map[string]*avro.SchemaNode
	// tagged has the library name each union's branch. That costs it a map a
	// value, so it is only asked for when the schema has a union of several types.
	tagged bool
	table  *rowtest.Table
}

var (
	errNoSuchValue = errors.New("no column holds this value")
	// errOutOfRange is a time or a decimal that its column leaves out. In a JSON column it is text, which examples cover.
	errOutOfRange = errors.New("the value is out of range")
	errLibrary    = errors.New("the library refuses the bytes")
)

func newConventional(t testing.TB, schema string, table *rowtest.Table) *conventional {
	parsed, err := avro.Parse(schema)
	if err != nil {
		t.Fatalf("%v\n%s", err, schema)
	}
	c := &conventional{schema: parsed, root: parsed.Root(), named: map[string]*avro.SchemaNode{}, table: table}
	c.survey(c.root)
	return c
}

func (c *conventional) survey(node *avro.SchemaNode) {
	if node == nil {
		return
	}
	if node.Name != "" {
		c.named[labelOf(node)] = node
		c.named[node.Name] = node
	}
	c.tagged = c.tagged || len(node.Branches) > 0 && soleBranch(node) == nil
	for i := range node.Fields {
		c.survey(&node.Fields[i].Type)
	}
	for i := range node.Branches {
		c.survey(&node.Branches[i])
	}
	c.survey(node.Items)
	c.survey(node.Values)
}

func labelOf(node *avro.SchemaNode) string {
	switch {
	case node.Name == "":
		return node.Type
	case node.Namespace == "" || strings.Contains(node.Name, "."):
		return node.Name
	}
	return node.Namespace + "." + node.Name
}

func soleBranch(union *avro.SchemaNode) *avro.SchemaNode {
	switch branches := union.Branches; {
	case len(branches) == 1 || len(branches) == 2 && branches[1].Type == "null":
		return &branches[0]
	case len(branches) == 2 && branches[0].Type == "null":
		return &branches[1]
	}
	return nil
}

// What the library's values mean.
type (
	instant   struct{ time.Time }
	wallClock struct{ time.Time }
	date      struct{ time.Time }
	clock     struct{ time.Time }
	list      struct {
		elements []any
		isMap    bool
	}
	object struct {
		size  int
		field func(i int) (name string, value any)
	}
)

func objectOf(namesAndValues ...any) object {
	return object{len(namesAndValues) / 2, func(i int) (string, any) { return namesAndValues[2*i].(string), namesAndValues[2*i+1] }}
}

func (c *conventional) decode(record []byte) (object, error) {
	var options []avro.Opt
	if c.tagged {
		options = append(options, avro.TaggedUnions())
	}
	var value any
	if rest, err := c.schema.Decode(record, &value, options...); err != nil || len(rest) > 0 {
		return object{}, errors.Join(errLibrary, err)
	}
	if c.root.Type == "record" {
		return c.meaning(c.root, value).(object), nil
	}
	if branch := soleBranch(c.root); branch != nil && branch.Type == "record" {
		if value == nil {
			return object{}, ErrNull
		}
		return c.meaning(c.root, value).(object), nil
	}
	return objectOf("value", c.meaning(c.root, value)), nil
}

// meaning is errNoSuchValue for a value that must be refused.
func (c *conventional) meaning(node *avro.SchemaNode, value any) any {
	if definition := c.named[node.Type]; definition != nil {
		node = definition
	}
	switch node.Type {
	case "record":
		fields := value.(map[string]any)
		return object{len(node.Fields), func(i int) (string, any) {
			field := &node.Fields[i]
			return field.Name, c.meaning(&field.Type, fields[field.Name])
		}}
	case "union":
		return c.branch(node, value)
	case "array":
		var elements []any
		for _, element := range value.([]any) {
			elements = append(elements, c.inner(node.Items, element))
		}
		return list{elements: elements}
	case "map":
		entries := list{isMap: true}
		for _, key := range slices.Sorted(maps.Keys(value.(map[string]any))) {
			entries.elements = append(entries.elements, objectOf("key", scalarMeaning(node, key), "value", c.inner(node.Values, value.(map[string]any)[key])))
		}
		return entries
	}
	return scalarMeaning(node, value)
}

func (c *conventional) inner(node *avro.SchemaNode, value any) any {
	meaning := c.meaning(node, value)
	if sole := soleBranch(node); sole != nil {
		node = sole
	}
	if node.Type == "array" || node.Type == "map" {
		return objectOf("value", meaning)
	}
	return meaning
}

func (c *conventional) branch(union *avro.SchemaNode, value any) any {
	if value == nil {
		return nil
	}
	var chosen string
	if c.tagged {
		for chosen, value = range value.(map[string]any) {
			break
		}
	}
	if sole := soleBranch(union); sole != nil {
		return c.meaning(sole, value)
	}
	var fields []any
	for i := range union.Branches {
		switch label := labelOf(&union.Branches[i]); label {
		case "null":
		case chosen:
			fields = append(fields, strings.ReplaceAll(label, ".", "_"), c.meaning(&union.Branches[i], value))
		default:
			fields = append(fields, strings.ReplaceAll(label, ".", "_"), nil)
		}
	}
	return objectOf(fields...)
}

func scalarMeaning(node *avro.SchemaNode, value any) any {
	switch v := value.(type) {
	case string:
		if !utf8.ValidString(v) {
			return errNoSuchValue
		}
	case int32:
		return int64(v)
	case int64:
		if node.Props["connect.name"] == "io.debezium.time.MicroTimestamp" {
			return scalarMeaning(node, time.UnixMicro(v))
		}
	case [16]byte:
		return fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
	case avro.Duration:
		return objectOf("months", int64(v.Months), "days", int64(v.Days), "milliseconds", int64(v.Milliseconds))
	case time.Duration:
		if v < 0 || v >= 24*time.Hour {
			return errOutOfRange
		}
		return clock{time.Time{}.Add(v)}
	case time.Time:
		v = v.UTC().Truncate(time.Microsecond)
		switch {
		case v.Year() < 1 || v.Year() > 9999:
			return errOutOfRange
		case node.LogicalType == "date":
			return date{v}
		case strings.HasPrefix(node.LogicalType, "local-"):
			return wallClock{v}
		}
		return instant{v}
	}
	return value
}
