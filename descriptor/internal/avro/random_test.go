package avro

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// randomType is a random type, and a way to write random values of it. Depth is that
// of the value, so that those of a recursive type come to an end.
type randomType struct {
	text  string
	label string // what no two branches of a union may share
	write func(depth int) []byte
}

type random struct {
	*rand.Rand
	defined   []randomType // named types that are complete
	enclosing []randomType
	names     int
}

func newRandom(seed uint64) *random { return &random{Rand: rand.New(rand.NewPCG(seed, 1))} }

func pick[T any](r *random, choices ...T) T { return choices[r.IntN(len(choices))] }

// between favours the ends of the range, and small numbers.
func (r *random) between(least, most int) int {
	uniform := least + int(r.Uint64N(uint64(most-least)))
	return pick(r, least, most, uniform, uniform>>r.IntN(63), uniform>>r.IntN(63))
}

func (r *random) bytes(size int) []byte {
	out := make([]byte, size)
	for i := range out {
		out[i] = pick(r, 0, 0xff, byte(r.Uint32()), byte(r.Uint32()))
	}
	return out
}

func (r *random) text() string {
	return pick(r, "", "a", "b", "naïve", "日本語", "\"\\\n\x00", "🙂", strings.Repeat("long ", 30))
}

func (r *random) float() float64 {
	return pick(r, 0, r.NormFloat64(), math.Float64frombits(r.Uint64()), math.Inf(1), math.Inf(-1), math.NaN())
}

func (r *random) name() string {
	r.names++
	return fmt.Sprintf("%s.T%d", pick(r, "a", "a.b"), r.names)
}

func (r *random) scalar() randomType {
	of := func(label, text string, value func() any) randomType {
		return randomType{text, label, func(int) []byte { return wire(value()) }}
	}
	plain := func(label string, value func() any) randomType { return of(label, `"`+label+`"`, value) }
	count := func(typ, name string, least, most int) randomType {
		return of(typ, logical(typ, name), func() any { return r.between(least, most) })
	}
	zone := pick(r, "", "local-")
	return pick(r,
		plain("null", func() any { return raw("") }),
		plain("boolean", func() any { return pick[raw](r, "\x00", "\x01") }),
		plain("int", func() any { return r.between(math.MinInt32, math.MaxInt32) }),
		plain("long", func() any { return r.between(math.MinInt64, math.MaxInt64) }),
		plain("float", func() any { return float32(r.float()) }),
		plain("double", func() any { return r.float() }),
		plain("string", func() any { return r.text() }),
		plain("bytes", func() any { return r.bytes(r.IntN(5)) }),
		count("int", "date", model.MinDay, model.MaxDay),
		count("int", "time-millis", 0, model.MicrosPerDay/1000-1),
		count("long", "time-micros", 0, model.MicrosPerDay-1),
		count("long", zone+"timestamp-millis", model.MinMicros/1000, model.MaxMicros/1000),
		count("long", zone+"timestamp-micros", model.MinMicros, model.MaxMicros),
		count("long", zone+"timestamp-nanos", math.MinInt64, math.MaxInt64),
		of("long", connectNamed("long", "io.debezium.time.MicroTimestamp"), func() any { return r.between(model.MinMicros, model.MaxMicros) }),
		of("bytes", decimalOf(pick(r, 25, 50), r.IntN(20)), func() any { return r.bytes(1 + r.IntN(10)) }),
		of("bytes", logical("bytes", "big-decimal"), func() any { return wire(r.bytes(1+r.IntN(10)), r.between(-10, 38)) }),
	)
}

func (r *random) namedScalar() randomType {
	name := r.name()
	fixed := func(size int, attributes string) randomType {
		return randomType{fmt.Sprintf(`{"type": "fixed", "name": %q, "size": %d%s}`, name, size, attributes), name, func(int) []byte { return r.bytes(size) }}
	}
	return r.define(pick(r,
		fixed(r.IntN(4), ""), fixed(16, `, "logicalType": "uuid"`), fixed(12, `, "logicalType": "duration"`),
		fixed(5, `, "logicalType": "decimal", "precision": 11, "scale": 3`),
		randomType{fmt.Sprintf(`{"type": "enum", "name": %q, "symbols": ["A", "BB", "C"]}`, name), name, func(int) []byte { return wire(r.IntN(3)) }},
	))
}

func (r *random) define(s randomType) randomType {
	r.defined = append(r.defined, randomType{`"` + s.label + `"`, s.label, s.write})
	return s
}

func (r *random) randomType(levels int) randomType {
	switch choice := r.IntN(12); {
	case choice == 0 && len(r.defined) > 0:
		return pick(r, r.defined...)
	case choice == 1:
		return r.namedScalar()
	case choice == 2 && len(r.enclosing) > 0:
		return r.recursion()
	case levels == 0 || choice < 6:
		return r.scalar()
	case choice < 8:
		return r.list(r.randomType(levels - 1))
	case choice < 9:
		return r.record(levels, r.IntN(5))
	}
	return r.union(levels)
}

func (r *random) record(levels, size int) randomType {
	var fields []randomType
	self := randomType{label: r.name(), write: func(depth int) (out []byte) {
		for _, field := range fields {
			out = append(out, field.write(depth+1)...)
		}
		return out
	}}
	r.enclosing = append(r.enclosing, randomType{`"` + self.label + `"`, self.label, self.write})
	var namesAndTypes []string
	for i := range size {
		fields = append(fields, r.randomType(levels-1))
		namesAndTypes = append(namesAndTypes, fmt.Sprint("f", i), fields[i].text)
	}
	r.enclosing = r.enclosing[:len(r.enclosing)-1]
	self.text = namedSchemaOf(self.label, namesAndTypes...)
	return r.define(self)
}

const deepestValue = 6

func (r *random) recursion() randomType {
	target := pick(r, r.enclosing...)
	if r.IntN(2) == 0 {
		return r.list(target)
	}
	return randomType{`["null", ` + target.text + `]`, "union", func(depth int) []byte {
		if depth > deepestValue || r.IntN(2) == 0 {
			return wire(0)
		}
		return append(wire(1), target.write(depth+1)...)
	}}
}

func (r *random) list(element randomType) randomType {
	s := pick(r, randomType{text: arrayOf(element.text), label: "array"}, randomType{text: mapOf(element.text), label: "map"})
	s.write = func(depth int) (out []byte) {
		for depth <= deepestValue && r.IntN(2) == 0 {
			count := 1 + r.IntN(3)
			var block []byte
			for range count {
				if s.label == "map" {
					block = append(block, wire(r.text())...)
				}
				block = append(block, element.write(depth+1)...)
			}
			out = append(out, pick(r, wire(count, raw(block)), wire(-count, block))...)
		}
		return append(out, 0)
	}
	return s
}

func (r *random) union(levels int) randomType {
	var branches []randomType
	for want := pick(r, 1, 1, 2, 4); len(branches) < want; {
		defined := len(r.defined)
		branch := r.randomType(levels - 1)
		if branch.label == "union" || branch.label == "null" || slices.ContainsFunc(branches, func(b randomType) bool { return b.label == branch.label }) {
			r.defined = r.defined[:defined]
			continue
		}
		branches = append(branches, branch)
	}
	if r.IntN(4) > 0 {
		branches = slices.Insert(branches, r.IntN(len(branches)+1), randomType{`"null"`, "null", func(int) []byte { return nil }})
	}
	var texts []string
	for _, branch := range branches {
		texts = append(texts, branch.text)
	}
	return randomType{"[" + strings.Join(texts, ", ") + "]", "union", func(depth int) []byte {
		index := r.IntN(len(branches))
		return append(wire(index), branches[index].write(depth)...)
	}}
}

// schema is most often a record.
func (r *random) schema() randomType {
	if r.IntN(5) == 0 {
		return r.randomType(3)
	}
	return r.record(4, 1+r.IntN(8))
}

func (r *random) damage(record []byte) []byte {
	at := r.IntN(len(record) + 1)
	return slices.Concat(record[:at], r.bytes(r.IntN(2)), record[min(len(record), at+r.IntN(2)):])
}
