package json

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// orders returns the Protobuf benchmark's records of forty leaf columns, as JSON.
func orders(t testing.TB) [][]byte {
	r := random{rand.New(rand.NewPCG(40, 40))}
	item := func() string {
		return fmt.Sprintf(`{"sku": "SKU-%d", "name": %q, "quantity": %d, "price": %.2f}`,
			r.IntN(1e6), pick(r, "Steel water bottle", "Notebook", "Wool socks, pair"), 1+r.IntN(4), r.Float64()*80)
	}
	var records [][]byte
	for range 512 {
		var record bytes.Buffer
		err := stdjson.Compact(&record, fmt.Appendf(nil, `{
			"order_id": "ord-%016x", "session_id": "%032x", "customer_id": %d, "merchant_id": %d, "status": %q, "channel": %q,
			"created_at": "2026-03-01T10:%02d:07.123456Z", "updated_at": "2026-03-01T11:00:%02d.250Z", "currency": "EUR",
			"total": %.2f, "tax": %.2f, "discount": %.2f, "item_count": 2, "attempt": %d, "is_gift": %t, "is_first_order": %t,
			"coupon": %q, "email": "customer%d@example.com", "phone": "+4930%07d", "user_agent": %q, "app_version": "7.%d.1", "locale": "de-DE",
			"device_id": %d, "risk_score": %.3f, "loyalty_points": %d, "tags": ["spring-sale", %q],
			"shipping": {"street": "%d Harbour Street", "city": %q, "postcode": "%05d", "country": "DE", "latitude": %f, "longitude": %f},
			"payment": {"method": "card", "reference": "pay_%016x", "amount_cents": %d, "captured": true}, "items": [%s, %s]}`,
			r.Uint64(), r.Uint64(), r.IntN(1e8), r.IntN(5000), pick(r, "PLACED", "PAID", "SHIPPED"), pick(r, "WEB", "APP"), r.IntN(60), r.IntN(60),
			r.Float64()*200, r.Float64()*30, r.Float64()*10, r.IntN(3), r.IntN(9) == 0, r.IntN(4) == 0,
			pick(r, "", "WELCOME10"), r.IntN(1e6), r.IntN(1e7), pick(r, "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0", "shop/7.2 (iPhone; iOS 19.1)"), r.IntN(30),
			r.Int64N(1e15), r.Float64(), r.IntN(20000), pick(r, "returning", "newsletter"),
			r.IntN(200), pick(r, "Berlin", "München", "Hamburg"), r.IntN(1e5), 47+r.Float64()*7, 6+r.Float64()*9,
			r.Uint64(), r.IntN(20000), item(), item()))
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, record.Bytes())
	}
	return records
}

// schemaOf writes the JSON Schema of a learned type.
func schemaOf(typ *model.Type) string {
	if typ.Kind != model.Record {
		return map[model.Kind]string{
			model.Bool: `{"type":"boolean"}`, model.Int: `{"type":"integer"}`, model.Number: `{"type":"number"}`,
			model.String: `{"type":"string"}`, model.Timestamp: `{"type":"string","format":"date-time"}`,
		}[typ.Kind]
	}
	var properties []byte
	for _, field := range typ.Fields {
		schema := schemaOf(field.Type)
		if field.Repeated {
			schema = `{"items":` + schema + `}`
		}
		properties = fmt.Appendf(properties, `,%q:%s`, field.Name, schema)
	}
	return `{"properties":{` + string(properties[1:]) + `}}`
}

func orderSubjects(t testing.TB, records [][]byte) (schemaless, bySchema *subject) {
	d := Schemaless(Options{}).Learn(records)
	return bind(t, d, nil, layout.Policy{}), withSchema(t, schemaOf(d.Type()))
}

func TestThePlanAllocatesNothing(t *testing.T) {
	records := orders(t)
	schemaless, bySchema := orderSubjects(t, records)
	for _, record := range records {
		schemaless.agree(t, record)
		bySchema.agree(t, record)
	}
	records = append(records, asBytes(
		`{"coupon":"\u00e9\ud800","coupon":"x","new":{"a":[1e999,NaN],"b":0.30000000000000004},"items":[{"z":1,"y":2}]}`,
	)...)
	full := bind(t, Schemaless(Options{MaxColumns: 5}).Learn(records, schemaless.Binding.Columns[:9]), nil, layout.Policy{})
	for name, s := range map[string]*subject{"schemaless": schemaless, "by schema": bySchema, "past the cap": full} {
		if allocations := rowtest.Allocations(records, s.planned); allocations != 0 {
			t.Errorf("%s: %v allocations for %d records", name, allocations, len(records))
		}
	}

	r := random{rand.New(rand.NewPCG(13, 14))}
	typ := r.recordType(3, 200)
	records = asBytes(typ.value(), typ.value(), typ.value())
	if allocations := rowtest.Allocations(records, withConnect(t, "{"+typ.connect+"}").planned); allocations != 0 {
		t.Errorf("by Connect's schema: %v allocations", allocations)
	}
}

func BenchmarkOrder40(b *testing.B) {
	records := orders(b)
	schemaless, bySchema := orderSubjects(b, records)
	b.Run("schemaless", func(b *testing.B) { rowtest.Race(b, records, schemaless.planned, schemaless.conventional) })
	b.Run("schema", func(b *testing.B) { rowtest.Race(b, records, bySchema.planned, bySchema.conventional) })
}

// BenchmarkLearnToTheCap is the worst case: each sample is one record, with one new key.
func BenchmarkLearnToTheCap(b *testing.B) {
	var t tape.Tape
	for b.Loop() {
		d := Schemaless(Options{MaxColumns: 500})
		for i := range 5000 {
			record := fmt.Appendf(nil, `{"by":{"user%d":1}}`, i)
			if err := d.Decode(&t, record); err != nil {
				b.Fatal(err)
			}
			if t.Unknown {
				d = d.Learn([][]byte{record})
			}
		}
	}
}

func BenchmarkProfileCost(b *testing.B) {
	records := orders(b)
	schemaless, bySchema := orderSubjects(b, records)
	for name, s := range map[string]*subject{"schemaless": schemaless, "schema": bySchema} {
		b.Run(name, func(b *testing.B) { rowtest.ProfileCost(b, records, s.planned, s.decoder.Type(), &s.tape) })
	}
}
