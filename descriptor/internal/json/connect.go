package json

import (
	"cmp"
	"errors"

	"github.com/weir/weir/internal/record/model"
)

var connectKinds = map[string]model.Kind{
	"boolean": model.Bool, "string": model.String, "bytes": model.Bytes,
	"int8": model.Int, "int16": model.Int, "int32": model.Int, "int64": model.Int,
	"float": model.Number, "double": model.Number, "float32": model.Number, "float64": model.Number,
}

// CompileConnect makes the decoder for the payloads of a Connect envelope's schema.
// A default is not filled in: a null stays a null.
func CompileConnect(schema []byte, opts Options) (*Decoder, error) {
	document, err := parseDocument("", schema)
	if err != nil {
		// The parser's words may quote the text, which is a record's.
		return nil, errors.New("the schema is not valid JSON, or nests too deep")
	}
	root, err := compileConnect(document)
	if err != nil {
		return nil, err
	}
	return newDecoder(root, opts), nil
}

func compileConnect(schema *term) (n *node, err error) {
	part := func(name string) *node {
		if schema.get(name) == nil {
			err = cmp.Or(err, schema.errorf("the %s has no %q", schema.get("type").str(), name))
			return nil
		}
		compiled, partErr := compileConnect(schema.get(name))
		err = cmp.Or(err, partErr)
		return compiled
	}
	switch typ := schema.get("type").str(); typ {
	case "struct":
		n, err = compileStruct(schema)
	case "array":
		n = &node{kind: array, element: part("items")}
	case "map":
		n = &node{kind: dictionary, key: part("keys"), element: part("values")}
		if schema.get("keys").get("type").str() == "string" {
			n.key = leafOf(model.String) // an object's keys have no logical type
		}
	case "bytes":
		n = bytesLeaf()
	default:
		n = leafOf(connectKinds[typ])
		if n.typ.Kind == model.Null {
			err = schema.errorf(`"type" is not one of Connect's types`)
		}
	}
	if err != nil {
		return nil, err
	}
	return withLogical(n, schema.get("name").str(), schema.get("parameters").texts()), nil
}

func compileStruct(schema *term) (*node, error) {
	if !schema.get("fields").is('[') {
		return nil, schema.errorf(`the struct has no list of "fields"`)
	}
	n := &node{kind: object, name: schema.get("name").str(), doc: schema.get("doc").str()}
	for _, field := range schema.get("fields").all() {
		name := field.get("field")
		switch {
		case !name.is('"'):
			return nil, field.errorf(`the field has no name under "field"`)
		case n.byName[name.text] != nil:
			return nil, field.errorf("an earlier field has the same name")
		}
		value, err := compileConnect(field)
		if err != nil {
			return nil, err
		}
		n.add(name.text, field.get("doc").str(), value)
	}
	return n, nil
}
