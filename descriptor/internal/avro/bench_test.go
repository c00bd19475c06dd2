package avro

import (
	"fmt"
	"testing"

	"github.com/weir/weir/descriptor/internal/rowtest"
)

func wide(t testing.TB) (pair, [][]byte) {
	schema, records := wideRecords()
	return newPair(t, schema), records
}

// wideRecords returns records of 700 fields, as an event log has them: most are
// optional, and a third of those are null, in no pattern from record to record.
func wideRecords() (schema string, _ [][]byte) {
	r := newRandom(700)
	word := func() any {
		return pick(r, "DE", "mobile", "München", fmt.Sprintf("%08x", r.Uint32()), fmt.Sprintf("campaign-%d", r.IntN(1e6)))
	}
	type kind struct {
		typ   string
		value func() any
	}
	text := kind{`"string"`, word}
	small := kind{`"int"`, func() any { return r.IntN(1 << r.IntN(16)) }}
	id := kind{`"long"`, func() any { return r.IntN(1 << r.IntN(50)) }}
	price := kind{`"double"`, func() any { return r.Float64() * 100 }}
	flag := kind{`"boolean"`, func() any { return pick[raw](r, "\x00", "\x01") }}
	at := kind{logical("long", "timestamp-millis"), func() any { return 1_700_000_000_000 + r.IntN(1e9) }}
	kinds := []kind{text, text, text, text, small, small, id, id, price, flag, at}

	var namesAndTypes []string
	records := make([][]byte, 64)
	for i := range 700 {
		k := pick(r, kinds...)
		optional := r.IntN(5) > 0
		switch i % 100 {
		case 50:
			k = kind{decimalOf(12, 2), func() any { return r.bytes(3) }}
		case 99:
			k = kind{arrayOf(`"string"`), func() any { return raw(wire(2, word(), word(), 0)) }}
		}
		if optional {
			k.typ = `["null", ` + k.typ + `]`
		}
		namesAndTypes = append(namesAndTypes, fmt.Sprint("field_", i), k.typ)
		for j := range records {
			switch {
			case !optional:
				records[j] = append(records[j], wire(k.value())...)
			case r.IntN(3) == 0:
				records[j] = append(records[j], wire(0)...)
			default:
				records[j] = append(records[j], wire(1, k.value())...)
			}
		}
	}
	return schemaOf(namesAndTypes...), records
}

func TestThePlanAllocatesNothing(t *testing.T) {
	check := func(s *subject, records [][]byte) {
		t.Helper()
		for _, record := range records {
			s.values(t, record)
		}
		if allocations := rowtest.Allocations(records, s.planned); allocations != 0 {
			t.Errorf("%v allocations for %d records of %s", allocations, len(records), s.table.Schema())
		}
	}
	p, records := wide(t)
	for _, record := range records {
		p.agree(t, record)
	}
	check(p.subject, records)
	for seed := range uint64(100) {
		schema := newRandom(seed).schema()
		check(compile(t, schema.text), [][]byte{schema.write(0), schema.write(0), schema.write(0)})
	}
}

func BenchmarkWide700(b *testing.B) {
	p, records := wide(b)
	rowtest.Race(b, records, p.planned, p.oracle.row)
}

func BenchmarkProfileCost(b *testing.B) {
	p, records := wide(b)
	rowtest.ProfileCost(b, records, p.planned, p.decoder.Type(), &p.tape)
}
