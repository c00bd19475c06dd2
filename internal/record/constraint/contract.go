package constraint

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/record/contract"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

const times Kinds = 1<<model.Timestamp | 1<<model.DateTime | 1<<model.Date | 1<<model.Time

// Encoding says how records hold their values.
type Encoding uint8

// The encodings. In Text, as in CSV, a number is a string that spells one.
const (
	Binary Encoding = iota
	JSON
	Text
)

// Contract adds what a contract's object, which may be nil, asks of the records of a type. Call it after Declare.
func (b *Builder) Contract(object *contract.Element, record *model.Type, encoding Encoding) {
	b.Scope = Scope{}
	b.source = "contract"
	b.places = 0
	if object == nil {
		b.Skip(Place{}, "schema", "the contract has several objects, and none has the name of the topic or of the pipeline; give one the topic's name as its physicalName")
		return
	}
	t := &terms{b, encoding}
	whole := *object
	whole.LogicalType = ""
	b.set.contracted = t.record(&whole, record, Place{})
	// A record that is several rows has them in the list `value`.
	at := slices.IndexFunc(record.Fields, func(f *model.Field) bool { return f.Name == "value" && f.Repeated && f.Type.Kind == model.Record })
	if at < 0 || slices.ContainsFunc(object.Properties, func(p *contract.Element) bool { return p.Name == "value" }) {
		return
	}
	single := b.set.contracted
	several := InList(t.record(&whole, record.Fields[at].Type, Place{Path: "value"}))
	b.set.contracted = new(Node)
	b.set.contracted.Add(Unnamed, Records, func(c *Checker, value tape.Cell) bool {
		if c.tape.Boxed || len(record.Fields) == 1 {
			return c.Run(several, c.tape.Field(value, at))
		}
		return c.Run(single, value)
	})
}

type terms struct {
	*Builder
	encoding Encoding
}

// unknown stands for a field that the type lacks, or that is inside JSON text.
var unknown = &model.Field{Type: model.Scalar(model.JSON)}

func (t *terms) record(object *contract.Element, record *model.Type, at Place) *Node {
	n := cmp.Or(t.element(object, &model.Field{Type: record}, at), new(Node))
	for _, latency := range object.Latencies {
		if latency.Field != "" {
			n.Include(Records, t.latency(latency, record, strings.Split(latency.Field, "."), at))
		}
	}
	return n.OrNil()
}

// member finds a field by the first of some names that a type has.
func member(typ *model.Type, names ...string) (Field, *model.Field) {
	for _, name := range names {
		if cell := slices.IndexFunc(typ.Fields, func(f *model.Field) bool { return f.Name == name }); cell >= 0 && !typ.MapEntry {
			return Field{Name: name, Cell: cell}, typ.Fields[cell]
		}
	}
	if typ.MapEntry {
		return Field{Name: names[0], Cell: -1}, typ.Fields[1]
	}
	return Field{Name: names[0], Cell: -1}, unknown
}

func (t *terms) element(e *contract.Element, field *model.Field, at Place) *Node {
	if !t.Enter(at) {
		return nil
	}
	n := new(Node)
	if typ := field.Type; !field.Repeated && typ.Wrapper && len(typ.Fields) == 1 && typ.Fields[0].Repeated {
		n.Boxed = true
		field = typ.Fields[0]
		at.Path = model.Path(at.Path, field.Name)
	}
	n.IsMap = field.Type.MapEntry
	// Only JSON tells an empty list from none.
	unset := Unset
	if field.Repeated && t.encoding != JSON {
		unset = 0
	}
	if e.Required {
		n.Add(t.Structural(at, "required"), unset, Never)
	}
	if e.Unique {
		t.Skip(at, "unique", needsAllRecords)
	}
	t.addType(n, e.LogicalType, at)
	for _, name := range slices.Sorted(maps.Keys(e.Options)) {
		t.addOption(n, e, name, field, unset, at)
	}
	for _, check := range e.Quality {
		t.addMetric(n, check, field, unset, at)
	}
	var fields []Field
	for _, property := range e.Properties {
		f, inner := member(field.Type, property.Name, cmp.Or(property.PhysicalName, property.Name))
		place := Place{at.Field(property.Name).Name, at.Field(f.Name).Path}
		if n.IsMap {
			place.Path = at.Path
		}
		f.Node = t.element(property, inner, place)
		if f.Node != nil {
			fields = append(fields, f)
		}
	}
	n.AddFields(fields)
	if e.Items != nil {
		n.AddItems(Arrays, t.element(e.Items, &model.Field{Type: field.Type}, at.Items()))
	}
	if t.encoding == Text && slices.Contains([]string{"integer", "number", "boolean"}, e.LogicalType) {
		return fromText(n)
	}
	return n.OrNil()
}

// fromText has a node see the numbers and booleans that strings spell.
func fromText(typed *Node) *Node {
	n := new(Node)
	n.Add(Unnamed, Any, func(c *Checker, value tape.Cell) bool {
		if value.Kind != model.String {
			return c.Run(typed, value)
		}
		if _, isNumber := c.decimal(value); isNumber {
			value.Kind = model.Decimal
		} else if strings.EqualFold(c.Text(value), "true") {
			value = tape.Signed(model.Bool, 1)
		} else if strings.EqualFold(c.Text(value), "false") {
			value = tape.Signed(model.Bool, 0)
		}
		return c.Run(typed, value)
	})
	return n
}

const needsAllRecords = "it compares records with each other; write a check in SQL for it"

func (t *terms) addType(n *Node, logical string, at Place) {
	allowed := map[string]Kinds{
		"string": Strings | times | KindOf(model.Bytes), "integer": Integers, "number": Numbers, "boolean": Bools, "array": Arrays, "object": Objects,
		"date": times | Integers, "timestamp": times | Integers, "time": KindOf(model.Time) | Integers,
	}[logical]
	test := Never
	switch {
	case logical == "":
		return
	case allowed == 0:
		t.Skip(at, "logicalType", "the standard has no type %q", logical)
		return
	case logical == "integer":
		test = IsWhole
	case isTime(logical):
		test = func(c *Checker, value tape.Cell) bool {
			_, kind := c.micros(value)
			return kind != model.Null && (kind == model.Time) == (logical == "time")
		}
	}
	n.Add(t.Structural(at, "logicalType"), Any&^Unset&^allowed, test)
}

func isTime(logical string) bool {
	return logical == "date" || logical == "timestamp" || logical == "time"
}

// micros reads a time in any form. The kind is Null for a value that is none.
func (c *Checker) micros(value tape.Cell) (int64, model.Kind) {
	switch {
	case value.Kind == model.Date:
		return value.Int() * model.MicrosPerDay, value.Kind
	case times.has(value.Kind):
		return value.Int(), value.Kind
	case value.Kind == model.String:
		if micros, kind := timetext.Parse(c.tape.Bytes(value)); kind != model.Null {
			return micros, kind
		}
		seconds, micros, kind := timetext.ParseBeyond(c.tape.Bytes(value))
		return count(seconds, micros*1000, 1000), kind
	case Numbers.has(value.Kind):
		// As for event_time, a number's size tells its unit.
		for _, micros := range [...]float64{1e6, 1e3, 1, 1e-3} {
			if scaled := c.float(value) * micros; scaled >= 1e14 && scaled < 1e17 {
				return int64(scaled), model.Timestamp
			}
		}
	}
	return 0, model.Null
}

func (t *terms) addOption(n *Node, e *contract.Element, name string, field *model.Field, unset Kinds, at Place) {
	option := e.Options[name]
	var test Test
	kinds := Numbers
	size, notSize := strconv.Atoi(option.Value)
	limits := [2]int{0, size}
	if strings.HasPrefix(name, "min") {
		limits = [2]int{size, NoLimit}
	}
	switch name {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		if option.Tag == "!!bool" {
			return // version 3.0 has flags on the other two
		}
		accepted := Bounds[name]
		accepted[1] = accepted[1] && e.Options["exclusiveM"+name[1:]].Value != "true"
		if isTime(e.LogicalType) {
			kinds = Any &^ Unset
			test = timeBound(option.Value, accepted, e.Options["defaultTimezone"].Value)
		} else if number, err := strconv.ParseFloat(option.Value, 64); err == nil && field.Type.Is32Bit {
			test = Bound(strconv.FormatFloat(float64(float32(number)), 'g', -1, 64), accepted)
		} else if err == nil {
			test = Bound(option.Value, accepted)
		}
	case "multipleOf":
		test = MultipleOf(option.Value)
	case "minLength", "maxLength":
		kinds = Strings
		if notSize == nil {
			test = Length(limits[0], limits[1])
		}
	case "minItems", "maxItems", "minProperties", "maxProperties":
		kinds = Unset &^ unset
		if strings.HasSuffix(name, "Items") {
			kinds |= Arrays
		} else {
			kinds |= Maps
		}
		if notSize == nil && (field.Repeated || field.Type.Kind != model.Record) {
			test = Size(limits[0], limits[1])
		}
	case "uniqueItems":
		if option.Value == "true" {
			n.Add(t.Rule(at, name), Arrays, Unique(field.Type))
		}
		return
	case "pattern":
		if p := t.Pattern(at, name, option.Value); p != nil {
			n.Add(t.Rule(at, name), Strings, Matches(p))
		}
		return
	case "required":
		t.addRequired(n, option, field.Type, at)
		return
	case "format":
		kinds, test = formatTest(e.LogicalType, option.Value)
		if kinds == 0 {
			return
		}
	case "timezone", "defaultTimezone":
		return
	}
	if test == nil {
		t.Skip(at, name, "weir cannot check this option with this value on this field")
		return
	}
	n.Add(t.Rule(at, name), kinds, test)
}

func (t *terms) addRequired(n *Node, names yaml.Node, typ *model.Type, at Place) {
	var fields []Field
	for _, name := range names.Content {
		f, inner := member(typ, name.Value)
		f.Node = t.element(&contract.Element{Required: true}, inner, at.Field(name.Value))
		if f.Node != nil {
			fields = append(fields, f)
		}
	}
	n.AddFields(fields)
}

// formatTest returns no kinds for a format that only describes, as that of a time or a float does.
func formatTest(logical, format string) (Kinds, Test) {
	if logical == "integer" {
		bits, _ := strconv.Atoi(strings.TrimLeft(format, "iu"))
		least := -math.Ldexp(1, bits-1)
		beyond := -least
		if strings.HasPrefix(format, "u") {
			least = 0
			beyond *= 2
		}
		if bits == 0 || bits > 128 {
			return Numbers, nil
		}
		above := Bound(strconv.FormatFloat(least, 'f', 0, 64), Bounds["minimum"])
		below := Bound(strconv.FormatFloat(beyond, 'f', 0, 64), Bounds["exclusiveMaximum"])
		return Numbers, func(c *Checker, value tape.Cell) bool { return above(c, value) && below(c, value) }
	}
	if logical != "string" {
		return 0, nil
	}
	holds := formats()[map[string]string{"email": "isEmail", "uuid": "isUuid", "ipv4": "isIpv4", "ipv6": "isIpv6"}[format]]
	if holds == nil {
		return Strings, nil
	}
	return Strings, func(c *Checker, value tape.Cell) bool { return holds(c.Text(value)) }
}

// timeBound returns nil if the bound is no time, or if times without a zone are not in UTC.
func timeBound(spelled string, accepted Orders, zone string) Test {
	bound, kind := timetext.Parse([]byte(spelled))
	if kind == model.Null || zone != "" && !strings.HasSuffix(zone, "UTC") {
		return nil
	}
	return func(c *Checker, value tape.Cell) bool {
		micros, kind := c.micros(value)
		return kind != model.Null && accepted[1+cmp.Compare(micros, bound)]
	}
}

func (t *terms) addMetric(n *Node, check *contract.Check, field *model.Field, unset Kinds, at Place) {
	listed := func(values []any) Test {
		array, _ := json.Marshal(append([]any{nil}, values...))
		return OneOf(cmp.Or(string(array), "[]"), field.Type)
	}
	arguments := check.Arguments
	switch isProperty := at.Name != ""; {
	case check.Type != "library":
		t.Skip(at, check.Keyword, "weir evaluates only the standard's library of metrics, and this rule's type is %s", check.Type)
	case check.Metric == contract.RowCount:
	case strings.HasPrefix(check.Metric, "duplicate"):
		t.Skip(at, check.Keyword, needsAllRecords)
	case isProperty && check.Metric == contract.NullValues:
		n.Add(t.tolerated(at, check.Rule, false), unset, Never)
	case isProperty && check.Metric == contract.MissingValues:
		if arguments.MissingValues == nil {
			arguments.MissingValues = []any{""}
		}
		isMissing := listed(arguments.MissingValues)
		n.Add(t.tolerated(at, check.Rule, true), Any&^Unset|unset, func(c *Checker, value tape.Cell) bool { return !isMissing(c, value) })
	case isProperty && check.Metric == contract.InvalidValues && (arguments.ValidValues != nil || arguments.Pattern != ""):
		p := t.Pattern(at, check.Keyword, arguments.Pattern)
		if p == nil {
			return
		}
		rule := t.tolerated(at, check.Rule, true)
		n.Add(rule, Strings, Matches(p))
		if arguments.ValidValues != nil {
			n.Add(rule, Any&^Unset, listed(arguments.ValidValues))
		}
	default:
		t.Skip(at, check.Keyword, "weir measures rowCount, and for a property nullValues, missingValues, and invalidValues with validValues or a pattern")
	}
}

// tolerated keeps the rule's name even for a hidden field, since its threshold goes by that.
func (t *terms) tolerated(at Place, name string, readsValue bool) int {
	return t.rule(at, Rule{Name: name, Tolerated: true, Hidden: readsValue && t.hides(at.Path)})
}

// latency counts the records that were written to Kafka too long after the time at the end of a path.
func (t *terms) latency(latency contract.Latency, typ *model.Type, path []string, at Place) *Node {
	n := new(Node)
	if len(path) == 0 {
		n.Add(t.tolerated(at, latency.Rule(), true), Any&^Unset, func(c *Checker, value tape.Cell) bool {
			micros, kind := c.micros(value)
			return kind != model.Null && expr.Now(&c.input)-micros <= latency.Limit.Microseconds()
		})
		return n
	}
	f, inner := member(typ, path[0])
	if inner == unknown && t.encoding != JSON {
		t.Skip(Place{Name: latency.Field}, "latency", "the records have no such field, so only the age of the newest record is watched")
		return nil
	}
	f.Node = t.latency(latency, inner.Type, path[1:], at.Field(path[0]))
	if f.Node == nil {
		return nil
	}
	n.AddFields([]Field{f})
	return n
}
