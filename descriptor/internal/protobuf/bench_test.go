package protobuf

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/descriptor/internal/rowtest"
)

// orders returns records of about 500 bytes whose values and lengths vary.
func orders(t testing.TB) (*subject, [][]byte) {
	text, err := os.ReadFile("testdata/order40.proto")
	if err != nil {
		t.Fatal(err)
	}
	s := compileText(t, string(text), "bench.Order")
	r := random{rand.New(rand.NewPCG(40, 40))}
	var records [][]byte
	for range 512 {
		item := func() string {
			return fmt.Sprintf(`{"sku": "SKU-%d", "name": %q, "quantity": %d, "price": %.2f}`,
				r.IntN(1e6), pick(r, "Steel water bottle", "Notebook", "Wool socks, pair"), 1+r.IntN(4), r.Float64()*80)
		}
		order := dynamicpb.NewMessage(s.source)
		err := protojson.Unmarshal(fmt.Appendf(nil, `{
			"order_id": "ord-%016x", "session_id": "%032x", "customer_id": %d, "merchant_id": %d, "status": %d, "channel": %d,
			"created_at": "2026-03-01T10:%02d:07.123456Z", "updated_at": "2026-03-01T11:00:%02d.250Z", "currency": "EUR",
			"total": %.2f, "tax": %.2f, "discount": %.2f, "item_count": 2, "attempt": %d, "is_gift": %t, "is_first_order": %t,
			"coupon": %q, "email": "customer%d@example.com", "phone": "+4930%07d", "user_agent": %q, "app_version": "7.%d.1", "locale": "de-DE",
			"device_id": %d, "risk_score": %.3f, "loyalty_points": %d, "tags": ["spring-sale", %q],
			"shipping": {"street": "%d Harbour Street", "city": %q, "postcode": "%05d", "country": "DE", "latitude": %f, "longitude": %f},
			"payment": {"method": "card", "reference": "pay_%016x", "amount_cents": %d, "captured": true}, "items": [%s, %s]}`,
			r.Uint64(), r.Uint64(), r.IntN(1e8), r.IntN(5000), r.IntN(4), r.IntN(3), r.IntN(60), r.IntN(60),
			r.Float64()*200, r.Float64()*30, r.Float64()*10, r.IntN(3), r.IntN(9) == 0, r.IntN(4) == 0,
			pick(r, "", "WELCOME10"), r.IntN(1e6), r.IntN(1e7), pick(r, "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0", "shop/7.2 (iPhone; iOS 19.1)"), r.IntN(30),
			r.Int64N(1e15), r.Float64(), r.IntN(20000), pick(r, "returning", "newsletter"),
			r.IntN(200), pick(r, "Berlin", "München", "Hamburg"), r.IntN(1e5), 47+r.Float64()*7, 6+r.Float64()*9,
			r.Uint64(), r.IntN(20000), item(), item()), order)
		if err != nil {
			t.Fatal(err)
		}
		record, _ := proto.MarshalOptions{Deterministic: true}.Marshal(order)
		records = append(records, record)
	}
	return s, records
}

func TestThePlanAllocatesNothing(t *testing.T) {
	s, records := orders(t)
	for _, record := range records {
		if !s.agree(t, record) {
			t.Fatal("an order was refused")
		}
	}
	if allocations := rowtest.Allocations(records, s.planned); allocations != 0 {
		t.Errorf("%v allocations for %d records", allocations, len(records))
	}
}

func BenchmarkOrder40(b *testing.B) {
	s, records := orders(b)
	rowtest.Race(b, records, s.planned, s.row)
}

func BenchmarkProfileCost(b *testing.B) {
	s, records := orders(b)
	rowtest.ProfileCost(b, records, s.planned, s.decoder.Type(), &s.tape)
}
