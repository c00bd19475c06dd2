package demo

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const checkouts, payments = "shop-checkouts", "shop-payments"

// shop makes up checkouts, and a payment for nearly each.
type shop struct {
	random *rand.Rand
	serial int
}

// second returns the records of the second that begins at start. In trouble many payments
// go missing, or lack a country. Upgraded payments have one more field.
func (s *shop) second(start time.Time, troubled, upgraded bool) (records []*kgo.Record) {
	unpaid := 0.01
	stateless := 0.02
	if troubled {
		unpaid = 0.3
		stateless = 0.6
	}
	n := 36 + s.random.IntN(5) + int(6*math.Sin(float64(start.Unix())/9))
	for i := range n {
		add := func(topic string, fields map[string]any) {
			value, _ := json.Marshal(fields) // plain values all have a JSON form
			records = append(records, &kgo.Record{Topic: topic, Value: value, Timestamp: start.Add(time.Second * time.Duration(i) / time.Duration(n))})
		}
		s.serial++
		id := fmt.Sprintf("co-%06d", s.serial)
		add(checkouts, map[string]any{"checkout_id": id})
		if s.random.Float64() < unpaid {
			continue
		}
		payment := map[string]any{
			"checkout_id": id, "customer_id": 1000 + s.random.IntN(4000), "first_order": s.random.IntN(5) == 0,
			"amount": math.Round(math.Exp(3.4+0.6*s.random.NormFloat64())*100) / 100, "method": s.pick("card", "wallet", "transfer", "voucher"),
		}
		if s.random.Float64() >= stateless {
			payment["country"] = s.pick("DE", "FR", "NL", "ES", "PL")
		}
		if i == 0 && start.Unix()%4 == 0 {
			payment["amount"] = -4.5
		}
		if upgraded {
			payment["risk_score"] = 0.005 + float64(s.random.IntN(99))/100
		}
		add(payments, payment)
	}
	return records
}

// pick favours the first.
func (s *shop) pick(choices ...string) string {
	return choices[min(s.random.IntN(len(choices)), s.random.IntN(len(choices)))]
}
