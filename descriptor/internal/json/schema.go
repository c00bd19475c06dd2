package json

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// maxSteps bounds the work on a schema, whose allOfs can combine in very many ways.
const maxSteps = 500_000

// CompileSchema makes the decoder for a JSON Schema, of draft 4 to 2020-12. The
// decoder does not validate the records, which Constraints is for. References holds the other
// documents by $ref target: as written, or joined to the folder of the document that has the $ref.
func CompileSchema(schema string, references map[string]string, opts Options) (*Decoder, error) {
	library, err := newLibrary(schema, references)
	if err != nil {
		return nil, err
	}
	c := &compiler{library: library, targets: map[*term]*term{}, nodes: map[string]*node{}}
	c.hasTags = library.root.hasTags() || slices.ContainsFunc(slices.Collect(maps.Values(library.documents)), (*term).hasTags)
	fs := c.flatten(library.root)
	root := c.compile(fs)
	if c.err != nil {
		return nil, c.err
	}
	root.name = fs.get("title").str()
	root.doc = fs.get("description").str()
	d := newDecoder(root, opts)
	d.mayList = !d.wraps
	d.source = source{text: schema, references: references}
	own := c.tagsOf(library.root)
	if d.wraps {
		root = d.root.fields[0].node
		d.typ.Fields[0].Keys = c.keysInside(root, library.root)
	}
	tagging.Spread(d.typ, own.on(root))
	return d, nil
}

type compiler struct {
	library *library
	targets map[*term]*term
	// nodes are keyed by the facets that bear on their type.
	nodes map[string]*node
	steps int
	// hasTags spares most schemas the search for them.
	hasTags bool
	err     error
}

func (c *compiler) fail(err error) { c.err = cmp.Or(c.err, err) }

func (c *compiler) step() bool {
	c.steps++
	if c.steps == maxSteps {
		c.fail(fmt.Errorf("the schema has more than %d parts once its $refs and allOfs are followed; simplify it", maxSteps))
	}
	return c.err == nil
}

func (c *compiler) compile(all facets) *node {
	var fs facets
	var key []byte
	for _, f := range all {
		if own := (facets{f}); len(own.each(typingKeywords...)) > 0 || len(c.choices(own)) > 0 {
			fs = append(fs, f)
			key = fmt.Appendf(key, "%p", f)
		}
	}
	if known := c.nodes[string(key)]; known != nil {
		return known
	}
	// What recurs finds this node, which is filled in place.
	n := leafOf(model.JSON)
	c.nodes[string(key)] = n

	types := c.typesOf(fs) &^ typeNull
	isOpen := types == typeAny&^typeNull
	switch {
	case types == typeObject || isOpen && len(fs.each("properties", "additionalProperties", "patternProperties")) > 0:
		c.fillObject(n, fs)
	case types == typeArray || isOpen && len(fs.each("items", "prefixItems")) > 0:
		c.fillArray(n, fs)
	case isOpen && len(c.choices(fs)) > 0:
		n = c.union(c.choices(fs)[0])
	default:
		n = scalarNode(types, fs)
		n.isText = types == typeString
	}
	n = withLogical(n, cmp.Or(fs.get("connect.name").str(), fs.get("title").str()), fs.get("connect.parameters").texts())
	c.nodes[string(key)] = n
	return n
}

var timeFormats = map[string]model.Kind{"date-time": model.Timestamp, "date": model.Date, "time": model.Time}

func scalarNode(types typeSet, fs facets) *node {
	encoding := cmp.Or(fs.get("contentEncoding").str(), fs.get("media").get("binaryEncoding").str())
	format := fs.get("format").str()
	switch {
	case fs.get("connect.type").str() == "bytes", types == typeString && (encoding == "base64" || format == "byte"):
		return bytesLeaf()
	case types == typeString && timeFormats[format] != model.Null:
		return timeLeaf(timeFormats[format])
	case types == typeString:
		return leafOf(model.String)
	case types == typeBoolean:
		return leafOf(model.Bool)
	case types == typeNumber:
		return leafOf(model.Number)
	case types != typeInteger:
		return leafOf(model.JSON)
	}
	if digits := fs.digitsBeyondInt64(); digits > 0 {
		return &node{typ: &model.Type{Kind: model.Decimal, Precision: min(digits, layout.BigNumericWholeDigits)}}
	}
	return leafOf(model.Int)
}

// union returns the node that takes the values of every one of the schemas.
func (c *compiler) union(schemas []*term) *node {
	var joined *node
	for _, schema := range schemas {
		n := c.compile(c.flatten(schema))
		both := func(kinds ...model.Kind) bool {
			return joined.kind == leaf && n.kind == leaf && slices.Contains(kinds, joined.typ.Kind) && slices.Contains(kinds, n.typ.Kind)
		}
		switch {
		case joined == nil || joined == n:
			joined = n
		case both(model.Bool), both(model.Int), both(model.String):
		case both(model.Int, model.Number):
			joined = leafOf(model.Number)
		case joined.isText && n.isText && both(n.typ.Kind):
		case joined.isText && n.isText:
			joined = &node{typ: model.Scalar(model.String), isText: true}
		default:
			return leafOf(model.JSON)
		}
	}
	return joined
}

func (c *compiler) fillObject(n *node, fs facets) {
	var names []string
	always := map[string][]*term{}
	sometimes := map[string][]*term{}
	collect := func(fs facets, into map[string][]*term) {
		for _, properties := range fs.each("properties") {
			if !properties.is('{') {
				c.fail(properties.errorf("the properties must be an object"))
			}
			for _, property := range properties.all() {
				if always[property.name] == nil && sometimes[property.name] == nil {
					names = append(names, property.name)
				}
				into[property.name] = append(into[property.name], property)
			}
		}
	}
	collect(fs, always)
	if len(names) == 0 && len(c.choices(fs)) > 0 {
		return
	}
	collect(c.conditions(fs), sometimes)
	if len(names) == 0 {
		c.fillDictionary(n, fs)
		return
	}

	// Connect's converter writes properties in no order, and numbers them.
	position := func(name string) int {
		if number := facets(always[name]).get("connect.index"); number != nil {
			if index, err := strconv.Atoi(number.text); err == nil {
				return index
			}
		}
		return math.MaxInt
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(position(a), position(b)) })

	*n = node{kind: object, name: fs.get("title").str(), doc: fs.get("description").str()}
	for _, name := range names {
		if always[name] == nil {
			f := n.add(name, c.flatten(sometimes[name]...).get("description").str(), c.union(sometimes[name]))
			f.tags = c.tagsOf(sometimes[name]...)
			f.tags.keys = c.keysInside(f.node, sometimes[name]...)
			continue
		}
		property := c.flatten(always[name]...)
		f := n.add(name, property.get("description").str(), c.compile(property))
		// What a condition adds to a declared property shapes no field, so its tags go on the whole.
		f.tags = c.tagsOf(always[name]...)
		f.tags.own = tagging.Join(f.tags.own, c.tagsOf(sometimes[name]...).all)
		f.tags.keys = c.keysInside(f.node, slices.Concat(always[name], sometimes[name])...)
	}
}

// conditions returns the schemas that apply to some of an object's values only. They may add properties.
func (c *compiler) conditions(fs facets) facets {
	schemas := append(slices.Concat(c.choices(fs)...), fs.each("then", "else")...)
	for _, dependents := range fs.each("dependentSchemas", "dependencies") {
		for _, dependent := range dependents.all() {
			if dependent.is('{') {
				schemas = append(schemas, dependent)
			}
		}
	}
	return c.flatten(schemas...)
}

func (c *compiler) fillDictionary(n *node, fs facets) {
	var values []*term
	for _, patterns := range fs.each("patternProperties") {
		values = append(values, patterns.all()...)
	}
	additional := fs.get("additionalProperties")
	if additional != nil && !additional.is('f') {
		values = append(values, additional)
	}
	switch {
	case len(values) > 0:
		*n = node{kind: dictionary}
		n.element = c.union(values)
		if n.element.isJSON() {
			*n = *leafOf(model.JSON)
		}
	case additional != nil:
		*n = node{kind: object, name: fs.get("title").str(), doc: fs.get("description").str()}
	}
}

// fillArray gives a tuple a list's type if its positions agree.
func (c *compiler) fillArray(n *node, fs facets) {
	var positions, rest []*term
	for _, items := range fs.each("prefixItems", "items") {
		switch {
		case items.is('['):
			positions = append(positions, items.all()...)
		case !items.is('f'):
			rest = append(rest, items)
		}
	}
	if additional := fs.get("additionalItems"); len(positions) > 0 && additional.is('{') {
		rest = append(rest, additional)
	}
	*n = node{kind: array}
	if len(positions) > 0 {
		n.element = c.union(append(positions, rest...))
	} else {
		n.element = c.compile(c.flatten(rest...))
	}
	if n.element.isJSON() {
		*n = *leafOf(model.JSON)
	}
}
