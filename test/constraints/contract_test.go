package constraints

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/contract"
)

const orderContract = `
apiVersion: v3.1.0
kind: DataContract
schema:
  - name: customers
    properties: [{name: other, required: true}]
  - name: Orders
    quality: [{metric: rowCount, mustBeBetween: [1, 10]}, {type: sql, query: select 1, mustBe: 1}]
    properties:
      - {name: id, logicalType: integer, required: true, unique: true, logicalTypeOptions: {minimum: 1, format: i8}}
      - {name: at, logicalType: timestamp, logicalTypeOptions: {minimum: "2020-01-01 00:00:00"}}
      - name: state
        logicalType: string
        quality:
          - {metric: invalidValues, arguments: {validValues: [new, paid]}, mustBeLessOrEqualTo: 5, unit: percent}
          - {metric: missingValues, arguments: {missingValues: [n/a]}, mustBe: 0}
      - name: lines
        logicalType: array
        logicalTypeOptions: {minItems: 1}
        items: {logicalType: object, properties: [{name: sku, required: true, logicalTypeOptions: {pattern: "^S"}}]}
slaProperties: [{property: latency, value: 2, unit: h, element: Orders.at}]
`

func TestAContractsTermsAreRules(t *testing.T) {
	p := open(t, "format: json, quality: {contract: c.yaml, schema_rules: dead-letter}, "+toTable, "c.yaml", orderContract)
	p.expect(fmt.Sprintf(`{"id": 1, "state": "new", "at": %q, "lines": [{"sku": "S1"}]}`, time.Now().UTC().Format(time.RFC3339)))
	p.expect(`{"id": 1, "state": "n/a", "at": "2021-01-01T00:00:00Z"}`, "contract.at.latency", "contract.state.invalidValues", "contract.state.missingValues")
	if got := p.lastOutcome(); got != "row" {
		t.Errorf("a record that only counts toward thresholds became: %s", got)
	}
	p.expect(`{"id": 200, "state": "new", "lines": []}`, "contract.id.format", "contract.lines.minItems")
	p.expect(`{"id": 1.5, "at": "2019-01-01"}`, "contract.at.latency", "contract.at.minimum", "contract.id.logicalType", "contract.state.missingValues")
	p.expect(`[{"id": 1, "state": "new"}, {"id": 0, "state": "new"}]`, "contract.id.minimum")
	p.expect(`{"state": "paid", "lines": [{"sku": "x"}, {}]}`, "contract.id.required", "contract.lines[].sku.pattern", "contract.lines[].sku.required")
	if got := p.lastOutcome(); got != "the record fails the rule contract.id.required" {
		t.Errorf("the record became: %s", got)
	}
	p.expectUnevaluated("contract.sql", "contract.id.unique")
	if maxAge := p.definition.Config.Quality.MaxAge; maxAge != 2*time.Hour {
		t.Errorf("max_age is %s", maxAge)
	}
}

func TestAContractFitsEveryFormat(t *testing.T) {
	const terms = `{apiVersion: v3.1.0, kind: DataContract, schema: [{properties: [
  {name: n, logicalType: integer, logicalTypeOptions: {maximum: 5}}, {name: note, logicalType: string, required: true}]}]}`
	const avro = `{"type": "record", "name": "Order", "fields": [{"name": "n", "type": "long"}, {"name": "note", "type": ["null", "string"]}]}`
	for keys, records := range map[string][2]string{
		"format: csv, csv: {columns: [n, note]}":    {"1,7", "7,"},
		"format: avro, schema: {file: s.avsc}":      {"\x02\x02\x00", "\x0e\x00"},
		"format: protobuf, schema: {file: s.proto}": {"\x12\x00", "\x08\x07"},
	} {
		p := open(t, keys+", quality: {contract: c.yaml}", "c.yaml", terms, "s.avsc", avro, "s.proto", `syntax = "proto3"; message Order { int32 n = 1; optional string note = 2; }`)
		p.expect(records[0])
		p.expect(records[1], "contract.n.maximum", "contract.note.required")
	}
}

func TestThresholdsAreJudgedInTheirOwnUnits(t *testing.T) {
	terms, err := contract.Parse([]byte(orderContract))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, check := range terms.For("orders", "shop").Thresholds() {
		got = append(got, fmt.Sprint(check.Rule, " ", check.Allows(0, 5), check.Allows(5, 100), check.Allows(6, 100)))
	}
	if want := "contract.rowCount true false false, contract.state.invalidValues true true false, contract.state.missingValues true false false"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestAContractThatCouldOnlyBeMisreadIsRefused(t *testing.T) {
	for change, want := range map[[2]string]string{
		{"v3.1.0", "v2.2.2"}: "version 3", {"unit: h", "unit: moons"}: "a unit of", {"mustBe: 0", "mustBe: 5%"}: "add unit: percent",
		{"[1, 10]", "[1]"}: "two numbers", {"schema:", "schema: ["}: "line",
	} {
		if _, err := contract.Parse([]byte(strings.Replace(orderContract, change[0], change[1], 1))); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %s: %v", change[1], err)
		}
	}
}

func TestTheStandardsOwnExamplesLoad(t *testing.T) {
	folder := os.Getenv("WEIR_PUBLIC_DATA")
	if folder == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	files, _ := filepath.Glob(filepath.Join(folder, "odcs", "*.odcs.yaml"))
	if len(files) != 18 {
		t.Fatalf("there are %d contracts", len(files))
	}
	for _, file := range files {
		p := open(t, fmt.Sprintf("format: json, quality: {contract: %q}", file))
		terms := p.definition.Config.Quality.Terms
		// Each object in turn is the only one, and so the topic's.
		for _, object := range terms.Objects {
			terms.Objects = []*contract.Element{object}
			for _, u := range p.definition.ListUnevaluated(t.Context(), false) {
				if !strings.HasSuffix(u.Rule, ".unique") && !strings.Contains(u.Reason, "this rule's type is") && !strings.Contains(u.Rule, "txn_timestamp_tz") {
					t.Errorf("%s: %v", file, u)
				}
			}
		}
	}
}
