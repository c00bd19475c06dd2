// Package avro compiles a writer's schema into a decoder that fills a tape.
//
// Avro's bytes are a schema's values in order, with no tags. So a schema becomes
// steps, each of which reads one value into one cell, and a record is a run of
// steps. Map entries, durations and the wrappers around inner lists are records too.
package avro

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"
	"sync/atomic"

	"github.com/twmb/avro"

	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Decoder decodes the records of one writer schema. It is immutable.
type Decoder struct {
	root *record
	// top is the schema itself. If wraps is set, it is the only field of root.
	top   *step
	wraps bool

	constants   []byte
	fingerprint uint64
	meanings    uint32
	unprefixed  *Decoder
	// projected has Decode note where each value starts, once the schema has a projection.
	projected *atomic.Bool
}

// Compile builds the decoder for a schema. References are the schemas whose
// types it uses by name, each after those that it uses in turn.
func Compile(schema string, references ...string) (*Decoder, error) {
	parsed, err := parse(schema, references)
	if err != nil {
		return nil, err
	}
	c := compiler{definitions: definitions{}, named: map[*avro.SchemaNode]step{}}
	top := parsed.Root()
	c.definitions.collect(top)
	top = c.definitions.resolve(top, "")
	value := c.compile(top, "", nil)
	if c.err != nil {
		return nil, c.err
	}

	hash := avro.NewRabin()
	parsed.Fingerprint(hash)
	d := &Decoder{root: value.record, top: &value, projected: new(atomic.Bool), constants: c.constants, fingerprint: hash.Sum64(), meanings: c.meanings}
	if value.kind() == "record" && value.convert == nil {
		tagging.Spread(d.root.typ, tagging.Join(value.tags, value.typ.Tags))
	} else {
		d.root = wrap(value)
		d.wraps = true
		d.root.typ.Name = value.typ.Name
		if value.typ.Name == "" || value.isList() {
			d.root.typ.Name = nameOf(top)
		}
	}
	d.unprefixed = d
	if top.Type == "bytes" {
		value := value
		value.op = readRest
		bare := *d
		bare.top = &value
		bare.unprefixed = &bare
		bare.root = newRecord(d.root.typ, value.named(valueField))
		d.unprefixed = &bare
	}
	return d, nil
}

// Type describes the decoded records. A schema that is no record, and no
// union of a record and null, has the one field `value`.
func (d *Decoder) Type() *model.Type { return d.root.typ }

// Fingerprint is the CRC-64-AVRO of the schema's canonical form. The header of
// a single-object encoding holds it in little-endian order.
func (d *Decoder) Fingerprint() uint64 { return d.fingerprint }

// Meanings is a checksum of the schema's logical types, which its fingerprint leaves out.
func (d *Decoder) Meanings() uint32 { return d.meanings }

// Unprefixed returns the decoder for bodies in Confluent's framing, where a
// schema that is just "bytes" has no length before them. For any other it is d.
func (d *Decoder) Unprefixed() *Decoder { return d.unprefixed }

type compiler struct {
	definitions definitions
	named       map[*avro.SchemaNode]step
	constants   []byte
	meanings    uint32
	err         error
}

// noted adds a step's logical type, or its lack of one, to the checksum.
func (c *compiler) noted(s step) step {
	c.meanings = crc32.Update(c.meanings, crc32.IEEETable, []byte(s.meaning+";"))
	return s
}

var primitives = map[string]struct {
	op    op
	kind  model.Kind
	bytes int
}{
	// JSON takes whatever a later version of the schema puts in the place of a bare null.
	"null":    {readNull, model.JSON, 0},
	"boolean": {readBool, model.Bool, 1},
	"int":     {readInt, model.Int, 1},
	"long":    {readLong, model.Int, 1},
	"float":   {readFloat, model.Float, 4},
	"double":  {readDouble, model.Float, 8},
	"string":  {readString, model.String, 1},
	"bytes":   {readBytes, model.Bytes, 1},
}

// compile makes the step for a type. The properties are those of the field that has it, if any.
func (c *compiler) compile(node *avro.SchemaNode, namespace string, field properties) step {
	definition := c.definitions.resolve(node, namespace)
	s := c.compileDefinition(definition, namespace, field)
	if definition.Type != "union" {
		s.node = definition
	}
	if isNamed(definition) {
		// A logical type has replaced the type that the definition gave.
		s.typ.Tags = tagging.Join(s.typ.Tags, tagsOf(definition.Props))
		if definition == node {
			return s
		}
	}
	return s.tagged(tagsOf(node.Props))
}

func (c *compiler) compileDefinition(node *avro.SchemaNode, namespace string, field properties) step {
	if primitive, ok := primitives[node.Type]; ok {
		s := step{op: primitive.op, typ: model.Scalar(primitive.kind), least: cost{bytes: primitive.bytes}}
		s.typ.Doc = docOf(node)
		s.typ.Is32Bit = primitive.op == readFloat
		return c.noted(withMeaning(s, node, field))
	}
	switch {
	case isNamed(node):
		return c.compileNamed(node, field)
	case node.Type == "union":
		return c.compileUnion(node.Branches, namespace, field)
	case node.Type == "array":
		return listOf(readArray, unlisted(c.compile(node.Items, namespace, nil)))
	case node.Type == "map":
		key := step{op: readString, typ: model.Scalar(model.String), least: cost{bytes: 1}}
		value := unlisted(c.compile(node.Values, namespace, nil))
		return listOf(readMap, recordOf(&model.Type{Kind: model.Record, MapEntry: true}, key.named("key"), value.named(valueField)).step())
	}
	c.err = fmt.Errorf("the Avro schema: the type %q is not defined", node.Type)
	return nullStep()
}

func (c *compiler) compileNamed(node *avro.SchemaNode, field properties) step {
	s, known := c.named[node]
	if !known {
		switch node.Type {
		case "enum":
			s = c.compileEnum(node)
		case "fixed":
			s = step{op: readFixed, size: node.Size, typ: &model.Type{Kind: model.Bytes, Doc: docOf(node)}}
			s.least.bytes = min(node.Size, tape.MaxRecordBytes)
		default:
			s = c.compileRecord(node)
		}
		c.named[node] = s
	}
	return c.noted(withMeaning(s, node, field))
}

func (c *compiler) compileEnum(node *avro.SchemaNode) step {
	// The type has no Symbols: a position is no lasting number for one, as it is in Protobuf.
	s := step{op: readEnum, typ: &model.Type{Kind: model.String, Doc: docOf(node)}, least: cost{bytes: 1}}
	for _, symbol := range node.Symbols {
		start := len(c.constants)
		c.constants = append(c.constants, symbol...)
		s.symbols = append(s.symbols, tape.Span(model.String, tape.InConstants, start, len(c.constants)))
	}
	return s
}

func (c *compiler) compileRecord(node *avro.SchemaNode) step {
	name := nameOf(node)
	namespace := name[:max(0, strings.LastIndexByte(name, '.'))]
	// Its own fields may use the record before it is complete.
	r := &record{typ: &model.Type{Kind: model.Record, Name: name, Doc: docOf(node)}}
	c.named[node] = r.step()

	steps := make([]step, len(node.Fields))
	for i := range node.Fields {
		field := &node.Fields[i]
		steps[i] = c.compile(&field.Type, namespace, field.Props).named(field.Name).tagged(tagsOf(field.Props))
	}
	*r = *recordOf(r.typ, steps...)
	r.fields = node.Fields
	for i, field := range node.Fields {
		r.typ.Fields[i].Doc = field.Doc
		r.typ.Fields[i].Aliases = properties(field.Props).texts(aliasesKey)
	}
	return r.step()
}

func tagsOf(p properties) []string { return p.texts(tagging.Keyword) }

func docOf(node *avro.SchemaNode) string {
	return cmp.Or(node.Doc, properties(node.Props).text("connect.doc"))
}
