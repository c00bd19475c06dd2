package constraints

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

var seeds = flag.Uint64("seeds", 1, "try so many times the usual number of schemas")

const scalars = `null | true | 0 | 1 | 2.0 | 2.5 | -3 | 10 | 1e1 | 0.3 | 9007199254740993 | "" | "a" | "ab" | "\u0061b" | "éé" | "b1" | "abcd"`

func drawValue(r *rand.Rand, depth int) string {
	switch choice := r.IntN(4); {
	case depth == 0 || choice > 1:
		return pickWord(r, scalars)
	case choice == 0:
		return drawObject(r, depth)
	}
	var elements []string
	for range r.IntN(4) {
		elements = append(elements, drawValue(r, depth-1))
	}
	return "[" + strings.Join(elements, ", ") + "]"
}

func drawObject(r *rand.Rand, depth int) string {
	var members []string
	for _, key := range []string{"b", "a", "c"} {
		if r.IntN(5) < 3 {
			members = append(members, fmt.Sprintf("%q: %s", key, drawValue(r, depth-1)))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

// keywords has a # wherever a schema goes.
var keywords = []string{
	`"type": "string" | "type": "integer" | "type": "number" | "type": ["string", "null"] | "type": "object" | "type": "array"`,
	`"minimum": 1 | "maximum": 2.5 | "exclusiveMinimum": 0.3 | "exclusiveMaximum": 10 | "maximum": 9007199254740992 | "multipleOf": 0.1 | "multipleOf": 2`,
	`"minLength": 2 | "maxLength": 2 | "pattern": "^a" | "pattern": "\\d$"`,
	`"enum": ["a", "ab", 1, 10, null] | "const": 2 | "enum": [[], [1], {}, true]`,
	`"minItems": 1 | "maxItems": 2 | "uniqueItems": true | "items": # | "items": # | "prefixItems": [#] | "contains": #`,
	`"required": ["a"] | "minProperties": 2 | "dependentRequired": {"a": ["b"]} | "propertyNames": {"enum": ["a", "b"]}`,
	`"properties": {"a": #, "b": #} | "properties": {"a": #, "c": {"$ref": "$"}}`,
	`"additionalProperties": false | "additionalProperties": # | "patternProperties": {"^[ac]": #}`,
	`"anyOf": [#, #] | "oneOf": [#, #] | "oneOf": [{"type": "null"}, #] | "allOf": [#, #] | "not": # | "if": #, "then": #, "else": #`,
}

func drawSchema(r *rand.Rand, depth int) string {
	var parts []string
	for _, choices := range keywords {
		if part := pickWord(r, choices); r.IntN(4) == 0 && (depth > 0 || !strings.Contains(part, "#")) {
			for strings.Contains(part, "#") {
				part = strings.Replace(part, "#", drawSchema(r, depth-1), 1)
			}
			parts = append(parts, part)
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// blamed lists the keywords that the validator's error names, at any depth.
func blamed(err *jsonschema.ValidationError) []string {
	keywords := err.ErrorKind.KeywordPath()
	if _, isNot := err.ErrorKind.(*kind.Not); isNot {
		keywords = []string{"not"}
	}
	for _, cause := range err.Causes {
		keywords = append(keywords, blamed(cause)...)
	}
	return keywords
}

func TestVerdictsEqualThoseOfAJSONSchemaValidator(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range 400 * *seeds {
		r := rand.New(rand.NewPCG(20, seed))
		schema := fmt.Sprintf(`{"type": "object", "properties": {"a": %s, "b": %s}}`, drawSchema(r, 2), drawSchema(r, 1))
		schema = strings.ReplaceAll(schema, `"$"`, `"#"`)
		compiler := jsonschema.NewCompiler()
		document, _ := jsonschema.UnmarshalJSON(strings.NewReader(schema))
		if err := compiler.AddResource("s.json", document); err != nil {
			t.Fatal(err)
		}
		oracle := compiler.MustCompile("s.json")
		p := open(t, "format: json, schema: {file: s.json}", "s.json", schema)
		for range 40 {
			record := drawObject(r, 4)
			value, _ := jsonschema.UnmarshalJSON(strings.NewReader(record))
			refusal, isInvalid := errors.AsType[*jsonschema.ValidationError](oracle.Validate(value))
			failed := p.failed(record)
			// Where weir says that it leaves something unchecked, it may pass too much, but never too little.
			isWhole := len(p.converter.Unevaluated()) == 0
			if len(failed) > 0 && !isInvalid || isWhole && isInvalid && len(failed) == 0 {
				t.Fatalf("seed %d: %s\n%s\nfails %q, and the validator says %v", seed, schema, record, failed, refusal)
			}
			if isWhole {
				verdicts[isInvalid]++
			}
			// The validator stops at some failures, so it may name fewer.
			isBlamed := func(rule string) bool {
				return slices.Contains(blamed(refusal), rule[strings.LastIndexByte(rule, '.')+1:])
			}
			if isWhole && isInvalid && !slices.ContainsFunc(failed, isBlamed) {
				t.Fatalf("seed %d: %s\n%s\nfails %q, and the validator blames %q", seed, schema, record, failed, blamed(refusal))
			}
		}
	}
	if verdicts[true] < 2000 || verdicts[false] < 2000 {
		t.Errorf("too few verdicts were compared: %v", verdicts)
	}
	t.Log(verdicts)
}
