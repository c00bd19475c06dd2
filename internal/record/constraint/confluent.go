package constraint

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/record/model"
)

// confluentRule is a rule in the ruleSet of Confluent's registry.
type confluentRule struct {
	Name, Kind, Type, Expr string
	Tags                   []string
	Disabled               bool
}

// Confluent translates the conditions in a registry's ruleSet. The message is nil unless the schema is Protobuf.
// Its transforms are no constraints, and are passed over.
func (b *Builder) Confluent(ruleSet []byte, message protoreflect.MessageDescriptor, record *model.Type, at Place) *Node {
	var set struct{ DomainRules []confluentRule }
	if err := json.Unmarshal(ruleSet, &set); err != nil {
		b.Skip(Place{}, "ruleSet", "it cannot be read: %v", err)
		return nil
	}
	n := new(Node)
	d := &dialects{message: message, record: record}
	for _, r := range set.DomainRules {
		r.Name = cmp.Or(r.Name, "condition")
		switch {
		case r.Disabled || r.Kind == "TRANSFORM" || !b.Enter(Place{}):
		case r.Type == "CEL":
			typ := cel.DynType
			if message != nil {
				typ = cel.ObjectType(string(message.FullName()))
			}
			if rule, test := b.compile(at, r.Name, d.guarded(r.Expr, "message", typ, nil), &model.Field{Type: record}, nil); test != nil {
				n.Add(rule, Records, test)
			}
		case r.Type == "CEL_FIELD":
			n.Include(Records, b.eachField(r, record, at))
		default:
			b.Skip(Place{}, r.Name, "weir evaluates conditions of the types CEL and CEL_FIELD, and this one is %s", r.Type)
		}
	}
	return n.OrNil()
}

// guarded checks a condition that may start with "guard ;", and then applies only where the guard is true.
func (d *dialects) guarded(text, subject string, typ *cel.Type, constants map[string]*cel.Type) condition {
	whole := d.check(text, subject, typ, constants)
	if guard, body, found := strings.Cut(text, ";"); found && whole.err != nil {
		return d.check("("+cmp.Or(strings.TrimSpace(guard), "true")+"\n) ? dyn("+body+"\n) : true", subject, typ, constants)
	}
	return whole
}

var fieldFacts = map[string]*cel.Type{"name": cel.StringType, "fullName": cel.StringType, "typeName": cel.StringType, "tags": cel.ListType(cel.StringType)}

// typeNames has Confluent's names for the kinds that have only one.
var typeNames = map[model.Kind]string{model.String: "STRING", model.Bytes: "BYTES", model.Bool: "BOOLEAN"}

// eachField applies a condition to every single value in a record that has one of its tags, if it names any.
func (b *Builder) eachField(r confluentRule, record *model.Type, at Place) *Node {
	c := new(dialects).guarded(r.Expr, "value", cel.DynType, fieldFacts)
	namesNumbers := slices.ContainsFunc([]string{"INT", "LONG", "FLOAT", "DOUBLE"}, func(name string) bool { return strings.Contains(r.Expr, name) })
	switch {
	case c.err != nil:
		b.Skip(Place{}, r.Name, "%v", c.err)
		return nil
	case namesNumbers && strings.Contains(r.Expr, "typeName"):
		b.Skip(Place{}, r.Name, "weir does not tell the types of numbers apart by typeName")
		return nil
	}
	w := fieldWalk{b, r, c, map[*model.Type]*Node{}}
	return w.record(record, at)
}

type fieldWalk struct {
	*Builder
	rule      confluentRule
	condition condition
	open      map[*model.Type]*Node
}

func (w *fieldWalk) record(record *model.Type, at Place) *Node {
	if w.open[record] != nil {
		return w.Recur(at, w.open[record])
	}
	n := new(Node)
	w.open[record] = n
	defer delete(w.open, record)
	var fields []Field
	for i, f := range record.Fields {
		if node := w.field(record, f, f, at.Field(f.Name)); node != nil {
			fields = append(fields, Field{f.Name, i, node})
		}
	}
	n.AddFields(fields)
	return n.OrNil()
}

// field takes the field that the schema declares, and the part of it that is at a place: itself, a map's values or a union's branch.
func (w *fieldWalk) field(record *model.Type, declared, part *model.Field, at Place) *Node {
	if !w.Enter(at) {
		return nil
	}
	n := new(Node)
	switch typ := part.Type; {
	case typ.MapEntry || typ.Wrapper:
		var parts []Field
		for i, inner := range typ.Fields {
			if typ.MapEntry && i == 0 {
				continue
			}
			if node := w.field(record, declared, inner, at.Field(inner.Name)); node != nil {
				parts = append(parts, Field{inner.Name, i, node})
			}
		}
		n.AddFields(parts)
	case typ.Kind == model.Record:
		n.Include(Records, w.record(typ, at))
	case len(w.rule.Tags) == 0 || slices.ContainsFunc(w.rule.Tags, func(tag string) bool { return slices.Contains(declared.Tags, tag) }):
		typeName := typeNames[typ.Kind]
		if typ.Symbols != nil {
			typeName = "ENUM"
		}
		facts := map[string]ref.Val{
			"name": types.String(declared.Name), "fullName": types.String(model.Path(record.Name, declared.Name)),
			"typeName": types.String(typeName), "tags": types.NewStringList(types.DefaultTypeAdapter, declared.Tags),
		}
		if rule, test := w.compile(at, w.rule.Name, w.condition, &model.Field{Type: typ}, facts); test != nil {
			n.Add(rule, Any&^Unset, test)
		}
	}
	if !part.Repeated {
		return n.OrNil()
	}
	return InList(n.OrNil())
}
