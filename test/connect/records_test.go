//go:build interop

package connect

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// kind is a field's type, as far as it decides which transforms take the field. A shape is a record's.
type (
	kind  string
	shape map[string]any
)

const (
	text      kind = "string"
	digits    kind = "digits"
	timeText  kind = "time as text"
	whole     kind = "int32"
	millis    kind = "int64"
	fraction  kind = "double"
	boolean   kind = "boolean"
	timestamp kind = "Timestamp"
	date      kind = "Date"
	clock     kind = "Time"
	list      kind = "array"

	javaTimeText = "dd/MM/yyyy HH:mm:ss.SSS"
)

// The three kinds of topic: JSON with Connect's schemas, JSON without, and Debezium's events.
const (
	typed      = "typed"
	schemaless = "bare"
	events     = "cdc"
)

var keyShape = shape{"tenant": text, "no": whole}

func valueShape(family string) shape {
	s := shape{
		"id": whole, "name": text, "name_id": digits, "price": fraction, "paid": boolean, "made_at": millis, "due": timeText, "tags": list,
		"meta": shape{"sent_at": millis, "by": text, "shop": shape{"city": text, "floor": whole}},
	}
	if family != schemaless {
		s["at"] = timestamp
		s["day"] = date
	}
	return s
}

func topicsOf(family string) []string {
	return []string{family + ".shop.orders", family + ".shop.pay-outs", family + ".eu.orders"}
}

func (s shape) names() []string { return slices.Sorted(maps.Keys(s)) }

// schemaOf returns the schema that Connect's JsonConverter writes.
func schemaOf(of any) map[string]any {
	schema := map[string]any{"optional": true, "type": of}
	switch of := of.(type) {
	case shape:
		var fields []any
		for _, name := range of.names() {
			field := schemaOf(of[name])
			field["field"] = name
			fields = append(fields, field)
		}
		schema["type"] = "struct"
		schema["fields"] = fields
	case kind:
		switch of {
		case digits, timeText:
			schema["type"] = text
		case timestamp, date:
			schema["type"] = map[kind]kind{timestamp: millis, date: whole}[of]
			schema["name"] = "org.apache.kafka.connect.data." + of
			schema["version"] = 1
		case list:
			schema["items"] = map[string]any{"type": text}
		}
	}
	return schema
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// valueOf makes a value, in which each scalar is null by a chance of some tenths.
func valueOf(r *rand.Rand, of any, nulls int) any {
	if record, isRecord := of.(shape); isRecord {
		fields := map[string]any{}
		for _, name := range record.names() {
			fields[name] = valueOf(r, record[name], nulls)
		}
		return fields
	}
	if r.IntN(10) < nulls {
		return nil
	}
	at := time.UnixMilli(1_600_000_000_000 + r.Int64N(1e11)).UTC()
	return map[kind]any{
		text: pick(r, "Oslo", "TRUE", "it's", "ü"), digits: fmt.Sprint(r.IntN(200) - 100), timeText: at.Format("02/01/2006 15:04:05.000"),
		whole: pick(r, 0, 7, -300, 70_000), millis: at.UnixMilli(), timestamp: at.UnixMilli(), date: at.Unix() / 86_400, boolean: r.IntN(2) == 0,
		fraction: pick[json.Number](r, "0.5", "2.0", "-19.99", "1.5e10", "0.00025"), list: []string{"a", "b"},
	}[of.(kind)]
}

// sent is a record as both sides get it. Its only header has no value that matters.
type sent struct {
	Topic     string `json:"topic"`
	Offset    int    `json:"offset"`
	Timestamp int64  `json:"timestamp"`
	Header    string `json:"header"`
	Key       []byte `json:"key"`
	Value     []byte `json:"value"`
}

// recordsOf makes the records of a family's topics. Each topic ends with a tombstone.
func recordsOf(r *rand.Rand, family string) (records []sent) {
	encode := func(schema map[string]any, payload any) []byte {
		if family != schemaless {
			payload = map[string]any{"schema": schema, "payload": payload}
		}
		encoded, _ := json.Marshal(payload)
		return encoded
	}
	row := valueShape(family)
	source := shape{"table": text, "ts_ms": millis, "lsn": whole}
	event := schemaOf(shape{"before": row, "after": row, "source": source, "op": text, "ts_ms": millis})
	event["name"] = "shop.Envelope"
	for _, topic := range topicsOf(family) {
		for offset, op := range []string{"r", "c", "u", "d", "t", "c", ""} {
			record := sent{topic, offset, 1_700_000_000_000 + r.Int64N(1e9), []string{"trace", "other"}[offset%2], encode(schemaOf(keyShape), valueOf(r, keyShape, 0)), nil}
			value := valueOf(r, row, offset/2)
			change := map[string]any{"op": op, "source": valueOf(r, source, 0), "ts_ms": valueOf(r, millis, 0)}
			if op == "d" {
				change["before"] = value
			} else if op != "t" {
				change["after"] = value
			}
			if op != "" && family == events {
				record.Value = encode(event, change)
			} else if op != "" {
				record.Value = encode(schemaOf(row), value)
			}
			records = append(records, record)
		}
	}
	return records
}
