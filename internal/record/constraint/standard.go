package constraint

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	pvcel "buf.build/go/protovalidate/cel"
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// This file has protovalidate's standard rules. The common ones are tested directly.
// The others, and a schema's predefined rules, run the CEL that their definition carries.

// standard is the rules of one type on one field, such as those under `string`.
type standard struct {
	*validator
	node  *Node
	at    Place
	fd    protoreflect.FieldDescriptor
	field *model.Field
	// family is the type's name in the option.
	family string
	rules  protoreflect.Message
	// done has the rules that have been added.
	done map[protoreflect.Name]bool
}

var wellKnownFamilies = map[protoreflect.FullName]string{
	"google.protobuf.Any": "any", "google.protobuf.Duration": "duration", "google.protobuf.Timestamp": "timestamp", "google.protobuf.FieldMask": "field_mask",
}

func familyOf(fd protoreflect.FieldDescriptor, field *model.Field) string {
	switch message := fd.Message(); {
	case fd.IsMap():
		return "map"
	case field.Repeated:
		return "repeated"
	case message == nil:
		return fd.Kind().String()
	case message.ParentFile().Path() == "google/protobuf/wrappers.proto" && field.Type.Kind != model.Record:
		return message.Fields().Get(0).Kind().String()
	case message.FullName() != "google.protobuf.FieldMask" && message.Fields().Len() != 2:
		return "" // it only has a well-known name
	default:
		return wellKnownFamilies[message.FullName()]
	}
}

func (v *validator) addStandard(n *Node, fd protoreflect.FieldDescriptor, field *model.Field, all *validate.FieldRules, at Place) {
	v.skipUnknown(at, all)
	chosen := all.ProtoReflect().WhichOneof(all.ProtoReflect().Descriptor().Oneofs().ByName("type"))
	if chosen == nil {
		return
	}
	s := &standard{v, n, at, fd, field, string(chosen.Name()), all.ProtoReflect().Get(chosen).Message(), map[protoreflect.Name]bool{"example": true}}
	if s.family != familyOf(fd, field) {
		v.Skip(at, s.family, "the field is not of the type that these rules are for")
		return
	}
	v.skipUnknown(at, s.rules.Interface())
	s.addDirect()
	var rest []protoreflect.FieldDescriptor
	s.rules.Range(func(rule protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if rule.IsExtension() || !s.done[rule.Name()] {
			rest = append(rest, rule)
		}
		return true
	})
	slices.SortFunc(rest, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	for _, rule := range rest {
		s.addDefined(rule)
	}
}

// take returns the value of a rule that is set, and marks it as added.
func (s *standard) take(name protoreflect.Name) (_ protoreflect.Value, isSet bool) {
	rule := s.rules.Descriptor().Fields().ByName(name)
	if rule == nil || !s.rules.Has(rule) || rule.Kind() == protoreflect.BoolKind && name != "const" && !s.rules.Get(rule).Bool() {
		return protoreflect.Value{}, false
	}
	s.done[name] = true
	return s.rules.Get(rule), true
}

func (s *standard) add(name protoreflect.Name, test Test) {
	s.node.Add(s.Rule(s.at, s.family+"."+string(name)), kindsOf(s.field), test)
}

func (s *standard) addFlag(name protoreflect.Name, test Test) {
	if _, isSet := s.take(name); isSet {
		s.add(name, test)
	}
}

// addSizes takes the names of the rules for the exact, the least and the greatest size.
func (s *standard) addSizes(test func(least, most int) Test, names ...protoreflect.Name) {
	for i, name := range names {
		if limit, isSet := s.take(name); isSet {
			size := int(min(limit.Uint(), NoLimit))
			s.add(name, test([]int{size, size, 0}[i], []int{size, NoLimit, size}[i]))
		}
	}
}

func byteLength(least, most int) Test {
	return func(_ *Checker, value tape.Cell) bool { return value.Size() >= least && value.Size() <= most }
}

func (s *standard) addDirect() {
	typ := s.field.Type
	switch s.family {
	case "repeated":
		s.addSizes(Size, "", "min_items", "max_items")
		s.addFlag("unique", Unique(typ))
	case "map":
		s.addSizes(Size, "", "min_pairs", "max_pairs")
	case "string":
		s.addSizes(Length, "len", "min_len", "max_len")
		s.addSizes(byteLength, "len_bytes", "min_bytes", "max_bytes")
		s.addText(protoreflect.Value.String)
	case "bytes":
		s.addSizes(byteLength, "len", "min_len", "max_len")
		s.addText(func(v protoreflect.Value) string { return string(v.Bytes()) })
	case "any":
		addOrdered(s, protoreflect.Value.String, func(c *Checker, value tape.Cell) string { return c.Text(c.tape.Field(value, 0)) })
	case "enum":
		addOrdered(s, protoreflect.Value.Int, func(c *Checker, value tape.Cell) int64 { return expr.EnumNumber(c.tape, value, typ) })
		s.addFlag("defined_only", func(c *Checker, value tape.Cell) bool { return c.Text(value)[0] > '9' }) // a number without a name has its digits
	case "float", "double":
		addOrdered(s, protoreflect.Value.Float, func(_ *Checker, value tape.Cell) float64 { return value.Float() })
		s.addFlag("finite", func(_ *Checker, value tape.Cell) bool { return math.Abs(value.Float()) <= math.MaxFloat64 })
	case "uint32", "uint64", "fixed32", "fixed64":
		addOrdered(s, protoreflect.Value.Uint, func(_ *Checker, value tape.Cell) uint64 { return value.Word })
	case "int32", "int64", "sint32", "sint64", "sfixed32", "sfixed64":
		addOrdered(s, protoreflect.Value.Int, func(_ *Checker, value tape.Cell) int64 { return value.Int() })
	case "duration":
		addOrdered(s, inUnit(time.Nanosecond), func(c *Checker, value tape.Cell) int64 {
			return count(c.tape.Field(value, 0).Int(), c.tape.Field(value, 1).Int(), time.Nanosecond)
		})
	case "timestamp":
		s.addTimestamp()
	}
}

// count gives seconds and nanoseconds in one unit, as far as that reaches.
func count(seconds, nanos int64, unit time.Duration) int64 {
	perSecond := int64(time.Second / unit)
	most := math.MaxInt64/perSecond - 3
	return min(max(seconds, -most), most)*perSecond + nanos/int64(unit)
}

// inUnit reads a rule's Timestamp or Duration.
func inUnit(unit time.Duration) func(protoreflect.Value) int64 {
	return func(v protoreflect.Value) int64 {
		fields := v.Message().Descriptor().Fields()
		return count(v.Message().Get(fields.Get(0)).Int(), v.Message().Get(fields.Get(1)).Int(), unit)
	}
}

func (s *standard) addTimestamp() {
	read := func(c *Checker, value tape.Cell) int64 {
		micros, _ := c.micros(value)
		return micros
	}
	addOrdered(s, inUnit(time.Microsecond), read)
	s.addFlag("lt_now", func(c *Checker, value tape.Cell) bool { return read(c, value) <= expr.Now(&c.input) })
	s.addFlag("gt_now", func(c *Checker, value tape.Cell) bool { return read(c, value) >= expr.Now(&c.input) })
	if limit, isSet := s.take("within"); isSet {
		within := inUnit(time.Microsecond)(limit)
		s.add("within", func(c *Checker, value tape.Cell) bool {
			ahead := read(c, value) - expr.Now(&c.input)
			return max(ahead, -ahead) <= within
		})
	}
}

var partTests = []struct {
	name  protoreflect.Name
	holds func(text, part string) bool
}{
	{"prefix", strings.HasPrefix}, {"suffix", strings.HasSuffix}, {"contains", strings.Contains},
	{"not_contains", func(text, part string) bool { return !strings.Contains(text, part) }},
}

func (s *standard) addText(textOf func(protoreflect.Value) string) {
	addOrdered(s, textOf, (*Checker).Text)
	for _, test := range partTests {
		if value, isSet := s.take(test.name); isSet {
			part := textOf(value)
			s.add(test.name, func(c *Checker, value tape.Cell) bool { return test.holds(c.Text(value), part) })
		}
	}
	isString := s.family == "string"
	if source, isSet := s.take("pattern"); isSet {
		if p := s.Pattern(s.at, s.family+".pattern", source.String()); p != nil {
			s.add("pattern", func(c *Checker, value tape.Cell) bool {
				return p.Matches(c.Text(value)) && (isString || utf8.ValidString(c.Text(value)))
			})
		}
	}
	if isString {
		s.addFormat("email", "isEmail")
		s.addFormat("uuid", "isUuid")
		s.addFormat("ipv4", "isIpv4")
	}
}

func (s *standard) addFormat(name protoreflect.Name, function string) {
	if _, isSet := s.take(name); isSet {
		holds := formats()[function]
		s.add(name, func(c *Checker, value tape.Cell) bool { return value.Size() == 0 || holds(c.Text(value)) })
		s.add(name+"_empty", byteLength(1, NoLimit))
	}
}

// addOrdered adds the rules that compare. It takes how to read a rule's value, and how a cell's.
func addOrdered[T cmp.Ordered](s *standard, of func(protoreflect.Value) T, read func(*Checker, tape.Cell) T) {
	if value, isSet := s.take("const"); isSet {
		wanted := of(value)
		s.add("const", func(c *Checker, value tape.Cell) bool { return read(c, value) == wanted })
	}
	for _, name := range []protoreflect.Name{"in", "not_in"} {
		if list, isSet := s.take(name); isSet {
			var listed []T
			for i := range list.List().Len() {
				listed = append(listed, of(list.List().Get(i)))
			}
			has := among(listed)
			wanted := name == "in"
			s.add(name, func(c *Checker, value tape.Cell) bool { return has(read(c, value)) == wanted })
		}
	}
	// A lower and an upper bound are one rule. If the upper is the smaller, a value must be outside them.
	var ends [2]struct {
		value           T
		isSet, includes bool
	}
	var names []string
	for i, name := range []string{"gt", "gte", "lt", "lte"} {
		if value, isSet := s.take(protoreflect.Name(name)); isSet {
			names = append(names, name)
			end := &ends[i/2]
			end.value = of(value)
			end.isSet = true
			end.includes = i%2 == 1
		}
	}
	low := ends[0]
	high := ends[1]
	isOutside := low.isSet && high.isSet && high.value < low.value
	if isOutside {
		names = append(names, "exclusive")
	}
	if len(names) > 0 {
		s.add(protoreflect.Name(strings.Join(names, "_")), func(c *Checker, cell tape.Cell) bool {
			value := read(c, cell)
			above := !low.isSet || value > low.value || low.includes && value == low.value
			below := !high.isSet || value < high.value || high.includes && value == high.value
			return above && below || isOutside && (above || below)
		})
	}
}

// addDefined adds a rule by the CEL in its definition.
func (s *standard) addDefined(rule protoreflect.FieldDescriptor) {
	this := pvcel.ProtoFieldToType(s.fd, false, !s.field.Repeated)
	declared := map[string]*cel.Type{"rules": cel.MapType(cel.StringType, cel.DynType), "rule": cel.DynType}
	constants := map[string]ref.Val{"rules": celValue(protoreflect.ValueOfMessage(s.rules)), "rule": celValue(s.rules.Get(rule))}
	for _, defined := range option[*validate.PredefinedRules](s.validator, rule, validate.E_Predefined).GetCel() {
		keyword := cmp.Or(defined.GetId(), string(rule.Name()))
		if index, test := s.compile(s.at, keyword, s.check(defined.GetExpression(), "this", this, declared), s.field, constants); test != nil {
			s.node.Add(index, kindsOf(s.field), test)
		}
	}
}

// celValue gives a message as a map of its fields that are set, unless it is a time.
func celValue(value protoreflect.Value) ref.Val {
	switch value := value.Interface().(type) {
	case protoreflect.EnumNumber:
		return types.Int(value)
	case protoreflect.List:
		var elements []ref.Val
		for i := range value.Len() {
			elements = append(elements, celValue(value.Get(i)))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, elements)
	case protoreflect.Message:
		switch wellKnownFamilies[value.Descriptor().FullName()] {
		case "duration":
			return types.Duration{Duration: time.Duration(inUnit(time.Nanosecond)(protoreflect.ValueOf(value)))}
		case "timestamp":
			return types.Timestamp{Time: time.UnixMicro(inUnit(time.Microsecond)(protoreflect.ValueOf(value)))}
		}
		fields := map[ref.Val]ref.Val{}
		value.Range(func(fd protoreflect.FieldDescriptor, field protoreflect.Value) bool {
			fields[types.String(fd.Name())] = celValue(field)
			return true
		})
		return types.NewRefValMap(types.DefaultTypeAdapter, fields)
	}
	return types.DefaultTypeAdapter.NativeToValue(value.Interface())
}
