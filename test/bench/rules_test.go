package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/quality"
	"github.com/weir/weir/test/bench/internal/workload"
)

// twenty has the same conditions on an order in three forms. Every record of the workload meets them.
var twenty = []struct{ field, protovalidate, jsonSchema, cel string }{
	{"order_id", `string.pattern = "^ord-[0-9a-f]{16}$"`, `"pattern": "^ord-[0-9a-f]{16}$"`, `record.order_id.matches("^ord-[0-9a-f]{16}$")`},
	{"session_id", `string.min_len = 30`, `"minLength": 30`, `size(record.session_id) >= 30`},
	{"customer_id", `int64.gte = 0`, `"minimum": 0`, `record.customer_id >= 0`},
	{"merchant_id", `int64.lt = 5000`, `"exclusiveMaximum": 5000`, `record.merchant_id < 5000`},
	{"status", `enum.defined_only = true`, `"enum": ["PLACED", "PAID", "SHIPPED", "RETURNED"]`, `record.status in ["PLACED", "PAID", "SHIPPED", "RETURNED"]`},
	{"currency", `string = {in: ["EUR", "CHF", "USD"]}`, `"enum": ["EUR", "CHF", "USD"]`, `record.currency in ["EUR", "CHF", "USD"]`},
	{"total", `double = {gte: 0, lte: 1000}`, `"maximum": 1000`, `record.total >= 0 && record.total <= 1000`},
	{"tax", `double.gte = 0`, `"minimum": 0`, `!has(record.tax) || record.tax >= 0`},
	{"discount", `cel_expression = "this < 50.0"`, `"exclusiveMaximum": 50`, `record.discount < record.total + 50`},
	{"item_count", `int32.lte = 100`, `"maximum": 100`, `record.item_count <= 100`},
	{"coupon", `string.max_len = 20`, `"maxLength": 20`, `size(record.coupon) <= 20`},
	{"email", `string.email = true`, `"pattern": "^[^@]+@[^@]+$"`, `record.email.contains("@")`},
	{"phone", `string.prefix = "+"`, `"pattern": "^\\+"`, `record.phone.startsWith("+")`},
	{"locale", `required = true`, `"minLength": 1`, `record.locale != ""`},
	{"tags", `repeated.max_items = 10`, `"maxItems": 10`, `size(record.tags) <= 10`},
	{"shipping.postcode", `string.pattern = "^[0-9]{5}$"`, `"pattern": "^[0-9]{5}$"`, `record.shipping.postcode.matches("^[0-9]{5}$")`},
	{"shipping.country", `string.len = 2`, `"maxLength": 2`, `size(record.shipping.country) == 2`},
	{"payment.amount_cents", `int64.gte = 0`, `"minimum": 0`, `record.payment.amount_cents >= 0`},
	{"items.sku", `string.min_len = 1`, `"minLength": 1`, `size(record.items) > 0`},
	{"items.quantity", `int32.gte = 0`, `"minimum": 0`, `record.items.all(item, item.quantity >= 0)`},
}

func constrainedProto(schema string) string {
	for _, c := range twenty {
		name := c.field[strings.LastIndexByte(c.field, '.')+1:]
		schema = regexp.MustCompile(" "+name+` = \d+`).ReplaceAllStringFunc(schema, func(field string) string {
			return field + " [(buf.validate.field)." + c.protovalidate + "]"
		})
	}
	return strings.Replace(schema, "import", `import "buf/validate/validate.proto"; import`, 1)
}

// constrainedJSONSchema also gives each field its type, which is checked too.
func constrainedJSONSchema(columns []workload.Column, parent string) string {
	var properties []string
	for _, column := range columns {
		schema := map[workload.Kind]string{
			workload.String: `"type": "string"`, workload.Enum: `"type": "string"`, workload.Time: `"type": "string", "format": "date-time"`, workload.Bool: `"type": "boolean"`,
			workload.Int32: `"type": "integer"`, workload.Int64: `"type": "integer"`, workload.Float: `"type": "number"`, workload.Double: `"type": "number"`,
		}[column.Kind]
		if column.Kind == workload.Record {
			schema = constrainedJSONSchema(column.Fields, column.Name+".")
		}
		if column.Repeated {
			schema = `"type": "array", "items": {` + schema + "}"
		}
		for _, c := range twenty {
			if c.field == parent+column.Name {
				schema += ", " + c.jsonSchema
			}
		}
		properties = append(properties, fmt.Sprintf("%q: {%s}", column.Name, schema))
	}
	return `"type": "object", "properties": {` + strings.Join(properties, ", ") + "}"
}

// converters returns what converts one batch: plainly, with twenty constraints, and with twenty rules.
func converters(tb testing.TB, format string) (batches [3]func(), records int) {
	w, err := workload.New(format, 1)
	if err != nil {
		tb.Fatal(err)
	}
	file := filepath.Join(tb.TempDir(), "order.json")
	schema := "{" + constrainedJSONSchema(w.Columns, "") + "}"
	message := ""
	if format == "protobuf" {
		file = filepath.Join(tb.TempDir(), "order.proto")
		schema = constrainedProto(w.Schema)
		message = "message: " + workload.Message
	}
	if err := os.WriteFile(file, []byte(schema), 0o600); err != nil {
		tb.Fatal(err)
	}
	var rules []map[string]string
	for _, c := range twenty {
		rules = append(rules, map[string]string{"name": c.field, "expect": c.cel})
	}
	listed, _ := json.Marshal(rules)
	for i, keys := range []string{"schema_rules: ignore", "", "schema_rules: ignore, rules: " + strings.ReplaceAll(string(listed), "$", `\u0024`)} {
		batches[i] = batchConverter(tb, w, fmt.Sprintf("format: %s, schema: {file: %q, %s}, quality: {%s}", format, file, message, keys))
	}
	return batches, w.PerBatch
}

func batchConverter(tb testing.TB, w *workload.Workload, keys string) func() {
	text := "kafka: {brokers: [127.0.0.1:1]}\nbigquery: {project: acme, dataset: events}\npipelines: [{name: shop, topics: [orders], outputs: [{table: orders}], " + keys + "}]"
	c, err := config.Parse("weir.yaml", []byte(text), config.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	definitions, findings := convert.Compile(tb.Context(), c)
	if len(findings) > 0 {
		tb.Fatal(findings)
	}
	d := definitions[0]
	profiler := quality.NewProfiler(quality.Config{Rules: make([]string, len(d.Config.Quality.Rules))})
	converter := convert.New(d.Source, d.Outputs, table.Rehearse(nil), convert.Options{Profiler: profiler})
	record := new(raw.Record)
	return func() {
		conversion := converter.Begin(convert.Origin{Topic: "orders", Received: time.Now()})
		defer conversion.End()
		record.Timestamp = time.Now().UnixMilli()
		for _, record.Value = range w.Records(w.Index(workload.Place{Offset: record.Offset}), w.PerBatch) {
			if err := conversion.Add(tb.Context(), record); err != nil || conversion.Unreadable != nil || len(conversion.FailedRules) > 0 {
				tb.Fatal(err, conversion.Unreadable, conversion.FailedRules)
			}
			record.Offset++
		}
		if listed := converter.Unevaluated(); len(listed) > 0 {
			tb.Fatal(listed)
		}
	}
}

// BenchmarkTwentyRules compares the time of decoding, profiling and making rows, with and without conditions.
// A whole pipeline also fetches and sends, so its ratios are lower. The three take turns, and the median ratio counts.
func BenchmarkTwentyRules(b *testing.B) {
	for _, format := range []string{"protobuf", "json"} {
		b.Run(format, func(b *testing.B) {
			batches, records := converters(b, format)
			var plain, constraints, rules []float64
			for b.Loop() {
				var took [3]float64
				for i, batch := range batches {
					start := time.Now()
					batch()
					took[i] = float64(time.Since(start))
				}
				plain = append(plain, took[0]/float64(records))
				constraints = append(constraints, took[1]/took[0])
				rules = append(rules, took[2]/took[0])
			}
			for unit, all := range map[string][]float64{"plain-ns/record": plain, "constraints/plain": constraints, "rules/plain": rules} {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2], unit)
			}
		})
	}
}

func TestConstraintsAllocateNothingForARecord(t *testing.T) {
	for _, format := range []string{"protobuf", "json"} {
		batches, records := converters(t, format)
		// A batch has a few allocations of its own.
		if allocations := testing.AllocsPerRun(20, batches[1]); allocations > float64(records)/2 {
			t.Errorf("%d records of %s take %.0f allocations", records, format, allocations)
		}
	}
}
