package workload

import (
	"encoding/binary"
	"maps"
	"math/bits"
)

// Shape is a way to reshape an order. Its zero value leaves the order as it is.
type Shape struct {
	// Keys are those of weir's output.
	Keys map[string]any
	// rows works out what a record should become, with none of weir's code.
	rows func(Object) []Object
}

// Computed flattens an order, and adds a constant, a text that is joined, and an exact quotient.
var Computed = Shape{
	Keys: map[string]any{"columns": map[string]any{"flatten": true, "add": map[string]any{
		"env":    `"prod"`,
		"market": `record.shipping.country + "/" + record.currency`,
		"amount": map[string]any{"expr": "decimal(record.payment.amount_cents) / 100", "type": "NUMERIC"},
	}}},
	rows: func(order Object) []Object {
		for _, name := range []string{"shipping", "payment"} {
			for field, value := range order[name].(Object) {
				order[name+"_"+field] = value
			}
			delete(order, name)
		}
		order["env"] = "prod"
		order["market"] = order["shipping_country"].(string) + "/" + order["currency"].(string)
		order["amount"] = numeric(order["payment_amount_cents"].(int64))
		return []Object{order}
	},
}

// numeric spells some cents as a NUMERIC is sent: in billionths, with the lowest byte first, and with room for a sign.
func numeric(cents int64) []byte {
	billionths := uint64(cents) * 1e7
	return binary.LittleEndian.AppendUint64(nil, billionths)[:bits.Len64(billionths)/8+1]
}

// Unnested makes a row for each of an order's items.
var Unnested = Shape{
	Keys: map[string]any{"unnest": "items"},
	rows: func(order Object) (rows []Object) {
		for index, item := range order["items"].([]any) {
			row := maps.Clone(order)
			row["items"] = item
			row["message_index"] = int64(index)
			rows = append(rows, row)
		}
		return rows
	},
}

// Shaped returns the same records, with the rows that a shape makes of them.
func (w *Workload) Shaped(shape Shape) *Workload {
	shaped := *w
	shaped.Shape = shape
	shaped.rowCounts = make([]int64, len(w.records))
	for index := range w.records {
		shaped.rowCounts[index] = int64(len(shaped.rows(index)))
	}
	return &shaped
}

func (w *Workload) rows(index int) []Object {
	if w.Shape.rows == nil {
		return []Object{w.object(index)}
	}
	return w.Shape.rows(w.object(index))
}

// RowsOf counts the rows of so many records from an index, which must all be of one batch.
func (w *Workload) RowsOf(index, count int) (rows int64) {
	if w.rowCounts == nil {
		return int64(count)
	}
	for _, n := range w.rowCounts[index : index+count] {
		rows += n
	}
	return rows
}
