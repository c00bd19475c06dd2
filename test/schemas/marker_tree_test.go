package schemas

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// This file makes random schemas with hidden fields, in two versions.

// holding says what a planted field holds.
type holding int

const (
	holdsText holding = iota
	holdsRecord
	holdsList     // of records
	holdsMap      // of records
	holdsUnion    // of a record and a number
	holdsDocument // a record, as JSON in a string
	holdsBase64   // the same, in base64
	holdsAny      // a record of a declared message
	holdsAlien    // an Any of a message that no schema has
	holdsEvent    // the root's type again
)

var holdings = map[format][]holding{
	protobuf:   {holdsRecord, holdsList, holdsMap, holdsDocument, holdsBase64, holdsAny, holdsAny, holdsAlien},
	avro:       {holdsRecord, holdsList, holdsMap, holdsDocument, holdsBase64, holdsUnion},
	jsonSchema: {holdsRecord, holdsList, holdsMap, holdsDocument, holdsBase64, holdsUnion},
	connect:    {holdsRecord, holdsList, holdsMap, holdsDocument, holdsBase64},
	schemaless: {holdsRecord, holdsList, holdsDocument, holdsBase64},
}

// planted is a field of one version.
type planted struct {
	name, alias string
	number      int
	holds       holding
	fields      []planted
	// secret says that its text is the marker, whatever hides it.
	secret, tagged bool
}

// typeName is that of the record in it.
func (p planted) typeName() string { return fmt.Sprintf("T%d", p.number) }

// garden is a random schema's versions, and the config's words for what is hidden in them.
type garden struct {
	random   *rand.Rand
	format   format
	versions [2][]planted
	paths    []string
	hasTags  bool
	numbers  int
}

func newGarden(f format, seed uint64) *garden {
	g := &garden{random: rand.New(rand.NewPCG(seed, 15)), format: f, numbers: 10}
	g.versions = g.grow("", 0, false)
	recurs := slices.Contains(registrable, f) && g.oneIn(2)
	for i := range g.versions {
		g.versions[i] = append(g.versions[i], planted{name: "shown", number: 1})
		if recurs {
			g.versions[i] = append(g.versions[i], planted{name: "next", number: 2, holds: holdsEvent})
		}
	}
	return g
}

func (g *garden) oneIn(n int) bool { return g.random.IntN(n) == 0 }

func (g *garden) newField() planted {
	g.numbers++
	return planted{name: fmt.Sprintf("f_%d", g.numbers), number: g.numbers}
}

// grow makes a record's fields. No schema describes those that are inText.
func (g *garden) grow(parent string, depth int, inText bool) (versions [2][]planted) {
	add := func(first, second planted) {
		versions[0] = append(versions[0], first)
		versions[1] = append(versions[1], second)
	}
	open := g.newField()
	add(open, open)
	add(g.secretField(parent, inText))
	for range g.random.IntN(3) + max(0, 1-depth) - max(0, depth-1) {
		if depth == 3 {
			break
		}
		choices := holdings[g.format]
		if inText {
			choices = holdings[schemaless]
		}
		first := g.newField()
		first.holds = choices[g.random.IntN(len(choices))]
		path := parent + first.name + "."
		if first.holds == holdsMap {
			path += "value."
		}
		second := first
		var inner [2][]planted
		if first.holds != holdsAlien {
			inner = g.grow(path, depth+1, inText || first.holds == holdsDocument || first.holds == holdsBase64)
		}
		first.fields = inner[0]
		second.fields = inner[1]
		add(first, second)
	}
	return versions
}

// secretField makes a hidden field. Only one version may tag it, and the second may rename it.
func (g *garden) secretField(parent string, inText bool) (first, second planted) {
	first = g.newField()
	first.secret = true
	isDescribed := !inText && g.format != schemaless
	isTagged := isDescribed && g.format != connect && g.oneIn(2)
	if !isTagged {
		g.paths = append(g.paths, parent+first.name)
	}
	if !isDescribed && g.oneIn(2) {
		first.name = strings.ReplaceAll(first.name, "_", "-") // the path is then its column's name
	}
	second = first
	if isTagged {
		g.hasTags = true
		first.tagged = g.oneIn(2)
		second.tagged = !first.tagged
	}
	if !isDescribed || g.oneIn(2) {
		return first, second
	}
	renamed := g.newField()
	second.name = renamed.name
	if g.oneIn(2) {
		second.alias = first.name
	} else {
		second.number = renamed.number
	}
	return first, second
}

// schema spells a version, with a field id before the rest.
func (g *garden) schema(name string, fields []planted) string {
	switch g.format {
	case protobuf:
		return `syntax = "proto3"; package shop; import "google/protobuf/any.proto"; import "confluent/meta.proto";` + "\n" +
			plantedMessage(name, name, "int64 id = 3;\n", fields)
	case avro:
		return plantedAvro(name, name, `{"name":"id","type":"long"},`, fields)
	case jsonSchema:
		return fmt.Sprintf(`{"title":%q,%s}`, name, plantedProperties(`"id":{"type":"integer"},`, fields))
	default:
		return fmt.Sprintf(`{"name":%q,%s}`, name, plantedStruct(`{"field":"id","type":"int64"},`, fields))
	}
}

func (p planted) tag(spelling string) string {
	if p.tagged {
		return spelling
	}
	return ""
}

func (p planted) isText() bool {
	return p.holds == holdsText || p.holds == holdsDocument || p.holds == holdsBase64
}

// plantedMessage spells a message, and after it those that it uses.
func plantedMessage(root, name, first string, fields []planted) string {
	var lines, others []string
	for _, p := range fields {
		typ := map[holding]string{
			holdsRecord: p.typeName(), holdsList: "repeated " + p.typeName(), holdsMap: "map<string, " + p.typeName() + ">",
			holdsAny: "google.protobuf.Any", holdsAlien: "google.protobuf.Any", holdsEvent: root,
		}[p.holds]
		if p.isText() {
			typ = "string"
		} else if p.fields != nil {
			others = append(others, plantedMessage(root, p.typeName(), "", p.fields))
		}
		lines = append(lines, fmt.Sprintf("%s %s = %d%s;\n", typ, p.name, p.number, p.tag(` [(confluent.field_meta) = {tags: ["PII"]}]`)))
	}
	return "message " + name + " {\n" + first + strings.Join(lines, "") + "}\n" + strings.Join(others, "")
}

func plantedAvro(root, name, first string, fields []planted) string {
	var parts []string
	for _, p := range fields {
		typ := `"string","default":""`
		if p.holds == holdsEvent {
			typ = `["null","` + root + `"]`
		} else if !p.isText() {
			around := map[holding]string{
				holdsRecord: "%s", holdsList: `{"type":"array","items":%s}`, holdsMap: `{"type":"map","values":%s}`, holdsUnion: `[%s,"long"]`,
			}
			typ = fmt.Sprintf(around[p.holds], plantedAvro(root, p.typeName(), "", p.fields))
		}
		if p.alias != "" {
			typ += `,"aliases":["` + p.alias + `"]`
		}
		parts = append(parts, fmt.Sprintf(`{"name":%q,"type":%s%s}`, p.name, typ, p.tag(`,"confluent:tags":["PII"]`)))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s%s]}`, name, first, strings.Join(parts, ","))
}

func plantedProperties(first string, fields []planted) string {
	var parts []string
	for _, p := range fields {
		typ := `"type":"string"`
		if p.holds == holdsEvent {
			typ = `"$ref":"#"`
		} else if !p.isText() {
			around := map[holding]string{
				holdsRecord: "%s", holdsList: `"type":"array","items":{%s}`, holdsMap: `"type":"object","additionalProperties":{%s}`,
				holdsUnion: `"oneOf":[{%s},{"type":"integer"}]`,
			}
			typ = fmt.Sprintf(around[p.holds], plantedProperties("", p.fields))
		}
		parts = append(parts, fmt.Sprintf(`%q:{%s%s}`, p.name, typ, p.tag(`,"confluent:tags":["PII"]`)))
	}
	return `"type":"object","properties":{` + first + strings.Join(parts, ",") + `}`
}

func plantedStruct(first string, fields []planted) string {
	var parts []string
	for _, p := range fields {
		typ := `"type":"string"`
		if !p.isText() {
			around := map[holding]string{
				holdsRecord: "%s", holdsList: `"type":"array","items":{%s}`, holdsMap: `"type":"map","keys":{"type":"string"},"values":{%s}`,
			}
			typ = fmt.Sprintf(around[p.holds], plantedStruct("", p.fields))
		}
		parts = append(parts, fmt.Sprintf(`{"field":%q,"optional":true,%s}`, p.name, typ))
	}
	return `"type":"struct","fields":[` + first + strings.Join(parts, ",") + `]`
}
