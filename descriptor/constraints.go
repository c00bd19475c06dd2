package descriptor

import (
	"cmp"
	"regexp"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/internal/record/constraint"
	"github.com/weir/weir/internal/record/model"
)

// inlineRules matches the rules that Confluent lets Avro and Protobuf have in their own text.
var inlineRules = regexp.MustCompile(`"confluent:rules"|confluent\.(field|message)_meta\)[^;]*\brules\b`)

// Constrain adds what a schema from Decode asks of its records: in its own text, and in the registry's rules.
// The constraints are about the record as it was written, around any root.
func (s *Source) Constrain(b *constraint.Builder, schema *Schema) {
	if schema.learned {
		if schema.within != nil {
			s.skipAround(b, schema.within.schema)
		}
		return
	}
	if s.debezium {
		b.Image = "after"
	}
	b.Root = b.Image
	if s.root != nil {
		b.Root = model.Path(b.Image, strings.Join(s.root.names, "."))
	}
	if schema.within != nil && schema.within.isList {
		b.RootAs = scalarField
	}
	var message protoreflect.MessageDescriptor
	record := schema.compiled.Type()
	switch decoder := schema.compiled.(type) {
	case *json.Decoder:
		b.Declare(func() *constraint.Node { return decoder.Constraints(b) })
	case *protobuf.Decoder:
		message = decoder.Message()
		b.Declare(func() *constraint.Node { return b.Protovalidate(message, record) })
	}
	if schema.entry == nil {
		return
	}
	found := schema.entry.found
	if found.Type != "JSON" && inlineRules.MatchString(found.Text) {
		b.Skip(constraint.Place{}, "confluent:rules", "weir evaluates Confluent's rules only from the registry's ruleSet")
	}
	if len(found.RuleSet) > 0 {
		b.Declare(func() *constraint.Node {
			// A record that is several JSON objects has them in a list.
			if single := cmp.Or(schema.entry.schema, schema).compiled.Type(); single != record {
				return constraint.InBox(constraint.InList(b.Confluent(found.RuleSet, nil, single, constraint.Place{Path: scalarField})))
			}
			return b.Confluent(found.RuleSet, message, record, constraint.Place{})
		})
	}
}

// skipAround lists the constraints of a schema whose root is JSON in a string. Only that JSON is on the tape by then.
func (s *Source) skipAround(b *constraint.Builder, around *Schema) {
	trial := constraint.NewBuilder(func(string) bool { return false })
	s.Constrain(trial, around)
	if !trial.Set().IsEmpty() {
		b.Skip(constraint.Place{}, "all", "the record is JSON inside a string, and weir does not check the schema around that")
	}
}
