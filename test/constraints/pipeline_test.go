package constraints

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/quality"
)

const (
	orderSchema = `{"type": "object", "required": ["id"], "properties": {"id": {"type": "integer", "minimum": 1}, "note": {"type": "string", "maxLength": 3}}}`
	withSchema  = "format: json, schema: {file: s.json}, "
	toTable     = "outputs: [{table: orders}]"
)

func TestSchemaRulesCountByDefaultAndDeadLetterOnlyWhenAsked(t *testing.T) {
	for mode, want := range map[string]struct {
		outcome string
		counts  map[string]int64
	}{
		"":                          {"row", map[string]int64{"schema.id.minimum": 1}},
		"schema_rules: dead-letter": {"the record fails the rule schema.id.minimum", map[string]int64{"schema.id.minimum": 1}},
		"schema_rules: ignore":      {"row", nil},
	} {
		p := open(t, withSchema+toTable+`, quality: {rules: [{name: small, expect: "record.id < 5"}], `+mode+"}", "s.json", orderSchema)
		p.failed(`{"id": 7}`)
		p.failed(`{"id": -77}`)
		if got := p.lastOutcome(); got != want.outcome || !maps.Equal(p.counts(), want.counts) || p.profiler.Health()[0].Failures[0] != 1 {
			t.Errorf("with %q the outcome is %q, and the counts are %+v", mode, got, p.profiler.Health()[0])
		}
	}
}

func TestConstraintsFollowTheRootAndAChangesRow(t *testing.T) {
	p := open(t, withSchema+"root: payload", "s.json", `{"required": ["v"], "properties": {"v": {"const": 1}, "payload": `+orderSchema+`}}`)
	p.expect(`{"v": 1, "payload": {"id": 1}}`)
	p.expect(`{"v": 2, "payload": {"id": 0}}`, "schema.^v.const", "schema.id.minimum")

	event := `{"properties": {"op": {"type": "string"}, "before": {"$ref": "#/$defs/row"}, "after": {"oneOf": [{"type": "null"}, {"$ref": "#/$defs/row"}]}}, "$defs": {"row": ` + orderSchema + `}}`
	p = open(t, withSchema+"envelope: debezium", "s.json", event)
	p.expect(`{"op": "u", "before": {"id": 0}, "after": {"id": 1, "note": "__debezium_unavailable_value"}}`)
	p.expect(`{"op": "u", "before": {"id": 1}, "after": {"note": "long"}}`, "schema.id.required", "schema.note.maxLength")
	p.expect(`{"op": "d", "before": {"id": 0}}`)

	p = open(t, withSchema+"root: text", "s.json", `{"properties": {"text": {"type": "string", "maxLength": 1}}}`)
	p.expect(`{"text": "{\"a\": 1}"}`)
	p.expectUnevaluated("schema.all")
}

func TestEachObjectOfARecordThatIsAListIsChecked(t *testing.T) {
	p := open(t, withSchema+toTable, "s.json", orderSchema)
	p.expect(`[{"id": 1}, {"id": 0}, {"id": 0}, {}]`, "schema.id.minimum", "schema.id.required")
	p.expect("{\"id\": 1}\n{\"id\": 2}")
}

func TestSparseRecordsAreChecked(t *testing.T) {
	line := `{"additionalProperties": false, "properties": {"a": {}, "b": {}, "c": {}, "d": {}, "e": {}, "f": {}, "g": {}, "n": {"type": "integer", "maximum": 5}}}`
	p := open(t, withSchema+"root: in", "s.json", `{"properties": {"in": {"properties": {"lines": {"items": `+line+`}}}}}`)
	many := `{"in": {"lines": [` + strings.Repeat(`{"n": 1}, `, 6000)
	p.expect(many + `{"a": 9}]}}`)
	p.expect(many+`{"n": 9, "z": null}, {"n": 1}]}}`, "schema.lines[].additionalProperties", "schema.lines[].n.maximum")
}

func TestWhichConstraintAHiddenFieldBreaksAndWhereIsNotShown(t *testing.T) {
	p := open(t, withSchema+"sensitive: {fields: [id]}, dead_letters: {table: dead}, "+toTable, "s.json", orderSchema)
	p.expect(`{"id": 0, "note": "long"}`, "schema.id.hidden", "schema.note.maxLength")
	p.counts()
	profiles, _ := p.profiler.Profiles(quality.Query{Total: true})
	samples := map[string]int{}
	for _, rule := range profiles[0].Rules {
		samples[rule.Name] = len(rule.Sample)
	}
	if !maps.Equal(samples, map[string]int{"schema.id.hidden": 0, "schema.note.maxLength": 1}) {
		t.Errorf("the samples are %v", samples)
	}
}

func TestAHiddenFieldDoesNotShowThroughAConditionOrARecursiveType(t *testing.T) {
	const hiding = "dead_letters: {table: dead}, " + toTable + ", sensitive: "
	p := open(t, withSchema+hiding+"{fields: [ill]}", "s.json", `{"properties": {"ill": {}, "drug": {}}, "if": {"properties": {"ill": {"const": true}}}, "then": {"required": ["drug"]}}`)
	p.expect(`{"ill": true}`, "schema.hidden")
	p.expect(`{"ill": false}`)

	p = open(t, withSchema+hiding+"{fields: [boss.pay]}", "s.json", `{"properties": {"pay": {"maximum": 5}, "boss": {"$ref": "#"}}}`)
	p.expect(`{"pay": 1, "boss": {"pay": 9}}`, "schema.boss.hidden")

	p = open(t, "format: protobuf, schema: {file: s.proto}, "+hiding+"{fields: [ill]}", "s.proto", protoHeader+`message Order {
		option (buf.validate.message).cel = {id: "counted", expression: "this.n > 0"};
		option (buf.validate.message).cel = {id: "is_ill", expression: "this.ill"};
		bool ill = 1 [(buf.validate.field).required = true]; int32 n = 2; }`)
	p.expect("", "schema.counted", "schema.hidden", "schema.ill.hidden")
}

func TestTheNamesOfFailedConstraintsAreBounded(t *testing.T) {
	var properties, members []string
	for i := range 300 {
		properties = append(properties, fmt.Sprintf(`"f%d": {"minimum": 1}`, i))
		members = append(members, fmt.Sprintf(`"f%d": 0`, i))
	}
	p := open(t, withSchema+toTable, "s.json", `{"properties": {`+strings.Join(properties, ",")+"}}")
	p.failed("{" + strings.Join(members, ",") + "}")
	if counts := p.counts(); len(counts) != 201 || counts[quality.OtherConstraints] != 100 {
		t.Errorf("there are %d names, and %d other failures", len(counts), counts[quality.OtherConstraints])
	}
}

func TestOddConstraintsAreListedAndTheRestApply(t *testing.T) {
	p := open(t, withSchema+toTable, "s.json", `{"allOf": [{"$ref": "#"}], "unevaluatedProperties": false, "properties": {
		"a": {"pattern": "(?<=x)", "minLength": "two", "maxLength": 1}, "b": {"not": {"pattern": "\\1"}, "multipleOf": 0},
		"at": {"type": "string", "format": "date-time", "pattern": "Z$"}}}`)
	p.expect(`{"a": "xy", "b": 1, "at": "2026-01-01T00:00:00Z"}`, "schema.a.maxLength")
	p.expectUnevaluated("schema.$ref", "schema.unevaluatedProperties", "schema.a.pattern", "schema.a.minLength", "schema.b.pattern", "schema.b.not", "schema.b.multipleOf", "schema.at.pattern")
}

func TestASchemaThatWouldTakeExponentialTimeIsCutShort(t *testing.T) {
	p := open(t, withSchema+toTable, "s.json", `{"properties": {"a": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}}`)
	p.expect(`{"a": {"a": {}}}`)
	p = open(t, withSchema+toTable, "s.json", `{"type": "object", "properties": {"a": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}}`)
	p.expect(strings.Repeat(`{"a": `, 100)+"{}"+strings.Repeat("}", 100), "schema.too_costly")
}

// registry serves schemas under the ids from 1, and returns the pipeline's key for it.
func registry(t *testing.T, schemas ...map[string]any) string {
	mux := http.NewServeMux()
	for i, schema := range schemas {
		mux.HandleFunc(fmt.Sprint("/schemas/ids/", i+1), func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(schema) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return fmt.Sprintf("registry: {url: %q}", server.URL)
}

func framed(id byte, body string) string { return "\x00\x00\x00\x00" + string(id) + body }

func ruleSet(rules string) json.RawMessage {
	return json.RawMessage(`{"domainRules": [` + rules + `]}`)
}

func TestEachRecordIsCheckedByItsOwnVersionAndThatOnesConditions(t *testing.T) {
	const avro = `{"type": "record", "name": "Order", "fields": [{"name": "n", "type": "int"}, {"name": "mail", "type": "string", "confluent:tags": ["MAIL"]}]}`
	const protobuf = protoHeader + `message Order { int32 n = 1 [(buf.validate.field).int32.lt = 5]; optional string note = 2; }`
	p := open(t, "format: avro, "+registry(t,
		map[string]any{"schema": avro, "ruleSet": ruleSet(`
			{"name": "positive", "kind": "CONDITION", "type": "CEL", "mode": "WRITE", "expr": "message.n > 0"},
			{"name": "off", "kind": "CONDITION", "type": "CEL", "expr": "false", "disabled": true},
			{"name": "mask", "kind": "TRANSFORM", "type": "CEL_FIELD", "expr": "'x'"},
			{"name": "custom", "kind": "CONDITION", "type": "JSONATA", "expr": "n"},
			{"name": "mail", "kind": "CONDITION", "type": "CEL_FIELD", "tags": ["MAIL"], "expr": "value.isEmail()"}`)},
		map[string]any{"schema": avro, "ruleSet": ruleSet(`{"name": "short", "kind": "CONDITION", "type": "CEL_FIELD", "expr": "typeName == 'STRING' ; size(value) < 2"}`)},
		map[string]any{"schemaType": "PROTOBUF", "schema": protobuf, "ruleSet": ruleSet(`{"name": "noted", "kind": "CONDITION", "type": "CEL", "expr": "message.n > 1 ; message.note != ''"}`)},
	))
	for range 2 {
		p.expect(framed(1, "\x02\x06a@b"))
		p.expect(framed(2, "\x00\x06a@b"), "schema.mail.short")
		p.expect(framed(1, "\x00\x02a"), "schema.mail.mail", "schema.positive")
		p.expect(framed(3, "\x00\x08\x01"))
		p.expect(framed(3, "\x00\x08\x07"), "schema.n.int32.lt", "schema.noted")
	}
	want := map[string]int64{"schema.mail.short": 2, "schema.mail.mail": 2, "schema.positive": 2, "schema.n.int32.lt": 2, "schema.noted": 2}
	if !maps.Equal(p.counts(), want) {
		t.Errorf("the counts are %v", p.counts())
	}
	p.expectUnevaluated("schema.custom")
}
