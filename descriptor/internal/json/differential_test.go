package json

import (
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/tape"
)

type random struct{ *rand.Rand }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r random) join(most int, part func(i int) string) string {
	var parts []string
	for i := range r.IntN(most + 1) {
		parts = append(parts, pick(r, "", "", " ", "\r\n\t")+part(i))
	}
	return strings.Join(parts, ",")
}

func (r random) text() string {
	var text strings.Builder
	for range r.IntN(6) {
		text.WriteString(pick(r, "a", "plain words", "é", "日本", "😀", `\n`, `\"`, `\\`, `\/`, `\u0001`, `\u00e9`, `\uD83D\ude00`, "\x7f", "}]"))
	}
	return `"` + text.String() + `"`
}

// typed is one random type, as both kinds of schema spell it, with a source of its values.
type typed struct {
	schema, connect string
	value           func() string
}

func (r random) scalarType() typed {
	instant := func() time.Time {
		return time.Unix(r.Int64N(2e10)-1e10, r.Int64N(1e9)).In(time.FixedZone("", 900*(r.IntN(80)-40)))
	}
	return pick(r,
		typed{`"type":"boolean"`, `"type":"boolean"`, func() string { return pick(r, "true", "false") }},
		typed{`"type":["integer","null"]`, `"type":"int64"`, func() string { return fmt.Sprint(int64(r.Uint64()) >> r.IntN(64)) }},
		typed{`"type":"number"`, `"type":"double"`, func() string {
			return strconv.FormatFloat(r.NormFloat64()*pick(r, 0, 1, 1e-9, 1e12), pick[byte](r, 'e', 'E', 'f', 'g'), pick(r, -1, 3), 64)
		}},
		typed{`"type":"string"`, `"type":"string"`, r.text},
		typed{`"type":"string","contentEncoding":"base64"`, `"type":"bytes"`, func() string {
			return `"` + base64.StdEncoding.EncodeToString([]byte(r.text())) + `"`
		}},
		typed{`"type":"string","format":"date-time"`, `"type":"string","name":"io.debezium.time.ZonedTimestamp"`, func() string {
			return `"` + instant().Format(time.RFC3339Nano) + `"`
		}},
		typed{`"type":"string","format":"date"`, `"type":"string","name":"io.debezium.time.IsoDate"`, func() string {
			return `"` + instant().Format(time.DateOnly) + `"`
		}},
		typed{
			`"type":"integer","format":"uint64"`,
			`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0","connect.decimal.precision":"20"}`,
			func() string { return fmt.Sprint(r.Uint64()) },
		},
	)
}

func (r random) anyType(depth int) typed {
	if depth == 0 || r.IntN(2) == 0 {
		return r.scalarType()
	}
	inner := r.anyType(depth - 1)
	switch r.IntN(5) {
	case 0:
		return typed{`"type":"array","items":{` + inner.schema + `}`, `"type":"array","items":{` + inner.connect + `}`, func() string {
			return "[" + r.join(3, func(int) string { return inner.value() }) + "]"
		}}
	case 1:
		return typed{`"additionalProperties":{` + inner.schema + `}`, `"type":"map","keys":{"type":"string"},"values":{` + inner.connect + `}`, func() string {
			return "{" + r.join(4, func(i int) string {
				return fmt.Sprintf(`%s%d":%s`, strings.TrimSuffix(r.text(), `"`), i, inner.value())
			}) + "}"
		}}
	case 2:
		inner.schema = fmt.Sprintf(pick(r, `"anyOf":[{"type":"null"},{%s}]`, `"allOf":[{},{%s}]`), inner.schema)
		return inner
	default:
		return r.recordType(depth-1, 5)
	}
}

func (r random) recordType(depth, mostFields int) typed {
	var fields []typed
	var properties, connectFields []string
	for i := range 1 + r.IntN(mostFields) {
		field := r.anyType(depth)
		fields = append(fields, field)
		properties = append(properties, fmt.Sprintf(`"f%d":{%s}`, i, field.schema))
		connectFields = append(connectFields, fmt.Sprintf(`{"field":"f%d",%s}`, i, field.connect))
	}
	return typed{`"properties":{` + strings.Join(properties, ",") + `}`, `"type":"struct","fields":[` + strings.Join(connectFields, ",") + `]`, func() string {
		order := r.Perm(len(fields))
		inOrder := r.IntN(2) == 0
		return "{" + r.join(len(fields), func(i int) string {
			if !inOrder {
				i = order[i]
			}
			return fmt.Sprintf(pick(r, `"f%d":%s`, `"f%d":%s`, `"\u0066%d" : %s `), i, pick(r, fields[i].value, fields[i].value, fields[i].value, func() string { return "null" })())
		}) + "}"
	}}
}

func TestPlansAgreeWithTheConventionalDecoder(t *testing.T) {
	r := random{rand.New(rand.NewPCG(1, 2))}
	for range 150 {
		typ := r.recordType(3, pick(r, 5, 5, 70))
		bySchema := withSchema(t, "{"+typ.schema+"}")
		byConnect := withConnect(t, "{"+typ.connect+"}")
		byConnect.expectSchema(t, bySchema.Schema())
		for i := range 10 {
			bySchema.tape.Eager = i%2 == 1
			record := []byte(typ.value())
			bySchema.agree(t, record)
			byConnect.agree(t, record)
		}
	}
}

// anyValue draws on few keys, so that records disagree about them, and repeat them.
func (r random) anyValue(depth int) string {
	switch kind := r.IntN(8); {
	case depth > 0 && kind < 3:
		return r.anyObject(depth - 1)
	case depth > 0 && kind == 3:
		element := pick(r, r.anyValue, r.anyObject)
		return "[" + r.join(3, func(int) string { return element(depth - 1) }) + "]"
	case kind == 4:
		return pick(r, "null", "[]", "{}", "-0", `"12"`, `"true"`, `"\ud800"`, "1e400", "1e-400", "-9223372036854775809", "18446744073709551616", "0.12345678901234567890123")
	default:
		return r.scalarType().value()
	}
}

func (r random) anyObject(depth int) string {
	return "{" + r.join(4, func(int) string {
		return `"` + pick(r, "a", "A", "b", "c", "d", "a.b", "a_b", "a[0]", "", "é", "value", "load_time", "weir_rescued", "#original") + `":` + r.anyValue(depth)
	}) + "}"
}

func TestSchemalessLosesNothingAndAsksOnce(t *testing.T) {
	r := random{rand.New(rand.NewPCG(3, 4))}
	for range 200 {
		opts := Options{MaxColumns: pick(r, 1, 4, 12, 500), AsJSON: pick(r, nil, []string{"a.b", "c"})}
		d := Schemaless(opts)
		var table []*layout.Column
		for range 12 {
			if r.IntN(5) == 0 {
				d = Schemaless(opts) // a restart, with the table as it was left
			}
			samples := []string{pick(r, r.anyObject, r.anyValue)(3), r.anyObject(2), "{"}[:1+r.IntN(3)]
			if asks(t, d, samples[0]) {
				grown := d.Learn(asBytes(samples...), table)
				if grown == d || asks(t, grown, samples[0]) {
					t.Fatalf("%s was asked about, and not learned", samples[0])
				}
				d = grown
			}
			s := bind(t, d, table, layout.Policy{MaxColumns: opts.MaxColumns})
			s.audit(t, samples[0])
			table = s.Binding.Columns
		}
	}
}

func TestDamagedRecordsAreJudgedAsEncodingJSONDoes(t *testing.T) {
	r := random{rand.New(rand.NewPCG(5, 6))}
	var tp tape.Tape
	for range 60 {
		typ := r.recordType(3, 5)
		record := []byte(typ.value())
		decoders := []*Decoder{Schemaless(Options{}), learned(t, string(record)).decoder, withSchema(t, "{"+typ.schema+"}").decoder}
		for at := range record {
			damaged := []byte(string(record))
			damaged[at] = pick[byte](r, 0, '"', '\\', ',', ':', '{', '}', '[', ']', '0', '-', '.', 'e', ' ', 0x80, 0xe2)
			for _, body := range [][]byte{record[:at], damaged} {
				for _, d := range decoders {
					err := d.Decode(&tp, body)
					if (err == nil) != isValid(body) || err != nil && fault.Of(err).Class != fault.BadRecord {
						t.Fatalf("%q: %v", body, err)
					}
				}
			}
		}
	}
}

func isValid(body []byte) bool { return stdjson.Valid(body) && utf8.Valid(body) }
