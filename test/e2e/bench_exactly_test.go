package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/testkit/rig"
)

const orderSchema = "../../descriptor/internal/protobuf/testdata/order40.proto"

// orders returns records of the decoder benchmark's schema and size, with every field set.
func orders(b *testing.B) (records [][]byte) {
	b.Helper()
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{filepath.Dir(orderSchema)}})}
	files, err := compiler.Compile(b.Context(), filepath.Base(orderSchema))
	must(b, err)
	random := rand.New(rand.NewPCG(40, 40))
	for range 512 {
		order := dynamicpb.NewMessage(files[0].Messages().ByName("Order"))
		must(b, protojson.Unmarshal(fmt.Appendf(nil, `{
			"order_id": "ord-%016[1]x", "session_id": "%032[1]x", "customer_id": %[2]d, "merchant_id": %[3]d, "status": "PAID", "channel": "APP",
			"created_at": "2026-03-01T10:15:07.123456Z", "updated_at": "2026-03-01T11:00:30.250Z", "currency": "EUR",
			"total": %[4]f, "tax": %[4]f, "discount": %[4]f, "item_count": 2, "attempt": 1, "is_gift": true, "is_first_order": true,
			"coupon": "WELCOME10", "email": "customer%[2]d@example.com", "phone": "+4930%[2]d", "user_agent": "shop/7.2 (iPhone; iOS 19.1)",
			"app_version": "7.%[3]d.1", "locale": "de-DE", "device_id": %[2]d, "risk_score": 0.25, "loyalty_points": %[3]d, "tags": ["spring-sale", "returning"],
			"shipping": {"street": "%[3]d Harbour Street", "city": "München", "postcode": "%05[3]d", "country": "DE", "latitude": %[4]f, "longitude": %[4]f},
			"payment": {"method": "card", "reference": "pay_%016[1]x", "amount_cents": %[3]d, "captured": true},
			"items": [{"sku": "SKU-%[2]d", "name": "Steel water bottle", "quantity": 1, "price": %[4]f}, {"sku": "SKU-%[3]d", "name": "Notebook", "quantity": 3, "price": %[4]f}]}`,
			random.Uint64(), random.IntN(1e8), random.IntN(5000), random.Float64()*90), order))
		record, err := proto.MarshalOptions{Deterministic: true}.Marshal(order)
		must(b, err)
		records = append(records, record)
	}
	return records
}

// BenchmarkExactlyOnceCost drains one topic in each mode by turns, so that a busy machine slows both alike.
func BenchmarkExactlyOnceCost(b *testing.B) {
	const count, rounds = 400_000, 4
	records := orders(b)
	schema, err := filepath.Abs(orderSchema)
	must(b, err)
	for range b.N {
		r := benchRig(b)
		topic := r.Topic(8)
		topic.Through(r.Producer(kgo.ProducerBatchCompression(kgo.NoCompression()))).SendEach(count, func(id int64) *kgo.Record {
			return &kgo.Record{Value: records[id%int64(len(records))]}
		})
		modes := []string{"at-least-once", "exactly-once"}
		cpu := map[string]time.Duration{}
		for round := range rounds {
			for _, mode := range modes {
				state := r.Drain(r.Config(topic, rig.Config{Pipeline: rig.Keys{
					"group": fmt.Sprint(mode, round), "delivery": mode, "schema": rig.Keys{"file": schema, "message": "bench.Order"},
				}})).Wait()
				used := state.UserTime() + state.SystemTime()
				cpu[mode] += used
				b.Logf("%s: %.2f µs a record", mode, float64(used.Microseconds())/count)
				expectEqual(b, "the offsets stored", r.Query("SELECT count(DISTINCT message_offset * 8 + message_partition) FROM %s", rig.Table), [][]any{{int64(count)}})
				must(b, r.Dataset().Table(rig.Table).Delete(b.Context()))
			}
			slices.Reverse(modes)
		}
		for mode, used := range cpu {
			b.ReportMetric(float64(used.Microseconds())/(count*rounds), mode+"-cpu-µs/record")
		}
		b.ReportMetric(float64(cpu["exactly-once"])/float64(cpu["at-least-once"]), "ratio")
	}
}
