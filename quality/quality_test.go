package quality_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/quality"
)

// feed decodes records by a schema, and tallies them. Records of many schemas can share a tally.
type feed struct {
	source *descriptor.Source
	plan   *quality.Plan
}

func newFeed(t *testing.T, profiler *quality.Profiler, topic string, format descriptor.Format, schemaText string) feed {
	t.Helper()
	source, err := descriptor.Open(t.Context(), descriptor.Config{Format: format, Location: &descriptor.Location{Text: schemaText}})
	if err != nil {
		t.Fatal(err)
	}
	schema, err := source.Located(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return feed{source, profiler.Plan(topic, schema.Type(), nil)}
}

func (f feed) add(t *testing.T, tally *quality.Tally, partition int32, offset int, value []byte) {
	var d descriptor.Decoder
	d.Begin(f.source, descriptor.Origin{})
	record := &descriptor.Record{Offset: int64(offset), Timestamp: epoch.UnixMilli() + int64(offset)*400, Value: value}
	if _, err := d.Decode(t.Context(), record); err != nil {
		t.Error(err)
		return
	}
	tally.Add(f.plan, d.Values(), partition, record, nil)
}

// Each version of the schema has these fields, and one of its own.
const commonFields = `"n":{"type":"integer"}, "x":{"type":"number"}, "ok":{"type":"boolean"}, "name":{"type":"string"},
	"at":{"type":"string","format":"date-time"}, "tags":{"type":"array","items":{"type":"string"}},
	"buyer":{"properties":{"age":{"type":"integer"}}},
	"items":{"type":"array","items":{"properties":{"price":{"type":"number"},"sizes":{"type":"array","items":{"type":"integer"}}}}}`

type object = map[string]any

func randomRecord(r *rand.Rand, version int) object {
	sparse := func(o object) object {
		for _, name := range slices.Sorted(maps.Keys(o)) {
			switch r.IntN(8) {
			case 0:
				delete(o, name)
			case 1:
				o[name] = nil
			}
		}
		return o
	}
	some := func(element func() any) []any {
		list := make([]any, r.IntN(4))
		for i := range list {
			list[i] = element()
		}
		return list
	}
	return sparse(object{
		"n": int64(r.Uint64()), "x": r.NormFloat64() * 1e3, "ok": r.IntN(3) == 0, "name": strings.Repeat("é", r.IntN(9)),
		"at":    time.UnixMicro(r.Int64N(2e15) - 1e15).UTC(),
		"tags":  some(func() any { return strings.Repeat("t", r.IntN(5)) }),
		"buyer": sparse(object{"age": r.Int64N(100)}),
		"items": some(func() any {
			return sparse(object{"price": r.Float64(), "sizes": some(func() any { return -1 - r.Int64N(50) })})
		}),
		fmt.Sprint("own", version): r.Int64N(10),
	})
}

// places returns what stands at a path in each record, or in each element of the lists on the way.
func places(parents []any, path string) []any {
	name, rest, deeper := strings.Cut(path, ".")
	var found []any
	for _, parent := range parents {
		fields, _ := parent.(object)
		list, _ := fields[name].([]any)
		if slices.Contains([]string{"tags", "items", "sizes"}, name) {
			found = append(found, list...)
		} else {
			found = append(found, fields[name])
		}
	}
	if deeper {
		return places(found, rest)
	}
	return found
}

// exact reads a value, or a measure of some, as a number.
func exact(t *testing.T, value any) *big.Rat {
	switch v := value.(type) {
	case int64:
		return big.NewRat(v, 1)
	case float64:
		return new(big.Rat).SetFloat64(v)
	case bool:
		return big.NewRat(map[bool]int64{true: 1}[v], 1)
	case time.Time:
		return big.NewRat(v.UnixMicro(), 1)
	case string:
		if at, err := time.Parse(time.RFC3339, v); err == nil {
			return exact(t, at)
		}
		return big.NewRat(int64(len(v)), 1)
	}
	t.Fatalf("%v is no measure", value)
	return nil
}

func compare(t *testing.T, got quality.Column, all []any) {
	values := slices.DeleteFunc(slices.Clone(all), func(value any) bool { return value == nil })
	if got.Count != int64(len(values)) || got.Nulls != int64(len(all)-len(values)) {
		t.Errorf("%+v: want %d values in %d places", got, len(values), len(all))
	}
	if got.Type == "record" {
		return
	}
	var numbers []*big.Rat
	sum := new(big.Rat)
	for _, value := range values {
		numbers = append(numbers, exact(t, value))
		sum.Add(sum, exact(t, value))
	}
	if got.Type == "string" {
		if got.Min != nil || got.Max != nil || got.Mean != nil {
			t.Errorf("%+v shows text", got)
		}
		got.Min = got.Length.Min
		got.Max = got.Length.Max
		got.Mean = got.Length.Mean
	}
	least := slices.MinFunc(numbers, (*big.Rat).Cmp)
	most := slices.MaxFunc(numbers, (*big.Rat).Cmp)
	if exact(t, got.Min).Cmp(least) != 0 || exact(t, got.Max).Cmp(most) != 0 {
		t.Errorf("%+v: want %s to %s", got, least.RatString(), most.RatString())
	}
	mean, _ := sum.Quo(sum, big.NewRat(int64(len(numbers)), 1)).Float64()
	spread, _ := new(big.Rat).Sub(most, least).Float64()
	if gotMean, _ := exact(t, got.Mean).Float64(); math.Abs(gotMean-mean) > 1e-12*spread {
		t.Errorf("%+v: want a mean of %v", got, mean)
	}
	if got.Type == "string" {
		if empties := len(values) - len(slices.DeleteFunc(values, func(value any) bool { return value == "" })); got.Empties != int64(empties) {
			t.Errorf("%+v: want %d empties", got, empties)
		}
		return
	}
	squares := 0.0
	for _, number := range numbers {
		distance, _ := new(big.Rat).Sub(number, sum).Float64()
		squares += distance * distance
	}
	deviation := math.Sqrt(squares / float64(len(numbers)-1))
	if got.Type == "timestamp" {
		deviation /= 1e6
	}
	if math.Abs(*got.Deviation/deviation-1) > 1e-9 {
		t.Errorf("%+v: the deviation is %v, want %v", got, *got.Deviation, deviation)
	}
}

func TestProfilesAgreeWithAPlainComputation(t *testing.T) {
	t.Run("as this processor does it", agreeWithAPlainComputation)
	t.Run("without vectors", func(t *testing.T) {
		defer quality.WithoutVectors()()
		agreeWithAPlainComputation(t)
	})
}

func agreeWithAPlainComputation(t *testing.T) {
	const versions, tallies, recordsEach = 12, 4, 500
	topics := []string{"a", "b"}
	profiler := quality.NewProfiler(quality.Config{Now: func() time.Time { return epoch }})
	feeds := map[string][]feed{}
	for _, topic := range topics {
		for version := range versions {
			schema := fmt.Sprintf(`{"properties":{"own%d":{"type":"integer"},%s}}`, version, commonFields)
			feeds[topic] = append(feeds[topic], newFeed(t, profiler, topic, descriptor.JSON, schema))
		}
	}

	var mu sync.Mutex
	var running sync.WaitGroup
	records := map[string][]any{}
	for seed := range uint64(tallies) {
		running.Go(func() {
			var tally quality.Tally
			defer tally.Flush()
			r := rand.New(rand.NewPCG(2026, seed))
			for offset := range recordsEach {
				topic := topics[r.IntN(len(topics))]
				version := r.IntN(versions)
				record := randomRecord(r, version)
				value, _ := json.Marshal(record)
				feeds[topic][version].add(t, &tally, int32(seed), offset, value)
				if r.IntN(200) == 0 {
					tally.Flush()
					profiler.Profiles(quality.Query{})
				}
				mu.Lock()
				records[topic] = append(records[topic], record)
				mu.Unlock()
			}
		})
	}
	running.Wait()

	profiles, _ := profiler.Profiles(quality.Query{Total: true})
	for i, topic := range topics {
		const commonColumns = 11
		profile := profiles[i]
		if profile.Topic != topic || profile.Records != int64(len(records[topic])) || len(profile.Columns) != commonColumns+versions {
			t.Fatalf("%+v", profile)
		}
		for _, column := range profile.Columns {
			compare(t, column, places(records[topic], column.Name))
		}
	}
}

func TestValuesThatDefyAPlainMeanStillGiveJSON(t *testing.T) {
	const number = `{"properties":{"v":{"type":"number"}}}`
	for _, c := range []struct {
		name   string
		format descriptor.Format
		schema string
		values []string
		want   string
	}{
		{"none", descriptor.JSON, number, []string{`{}`}, `"count":0,"nulls":1}`},
		{"zero", descriptor.JSON, number, []string{`{"v":0}`}, `"count":1,"nulls":0,"min":0,"max":0,"mean":0}`},
		{"not finite", descriptor.JSON, number, []string{`{"v":NaN}`, `{"v":1.5}`, `{"v":-Infinity}`, `{"v":1e999}`}, `"count":4,"nulls":0,"min":1.5,"max":1.5,"mean":1.5,"non_finite":3}`},
		{"a sum past the floats", descriptor.JSON, number, []string{`{"v":-1e308}`, `{"v":1.5e308}`}, `"min":-1e+308,"max":1.5e+308}`},
		{"dates", descriptor.Avro, `{"type":"int","logicalType":"date"}`, []string{"\x05", "\x02"}, `"min":"1969-12-29","max":"1970-01-02","mean":"1969-12-31","deviation":244376.10357807082}`},
		{"decimals", descriptor.Avro, `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, []string{"\x02\x19", "\x02\xb5"}, `"min":-0.75,"max":0.25,"mean":-0.25,"deviation":0.7071067811865476}`},
		{
			"past int64", descriptor.Protobuf, `syntax = "proto3"; message M { fixed64 v = 1; }`,
			[]string{"", "\x09\x00\x00\x00\x00\x00\x00\x00\x80"}, `"min":0,"max":9223372036854776000,"mean":4611686018427388000,"deviation":6521908912666392000}`,
		},
	} {
		p := newPod(t, quality.Config{}).useSchema(c.format, c.schema)
		p.readAt(epoch, c.values...)
		if got := asJSON(t, p.total().Columns[0]); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestDeviationSurvivesLargeValues(t *testing.T) {
	all := newPod(t, quality.Config{})
	for partition := range int32(7) {
		p := newPod(t, quality.Config{})
		for offset := range int64(300) {
			n := (int64(partition)*300 + offset) % 3 // 0, 1 and 2 alike
			value := fmt.Sprintf(`{"whole":%d,"huge":%d,"fraction":%d.25}`, 1e12+n, 1<<60+n, 1e12+n)
			p.read(message{partition: partition, offset: offset, at: epoch, value: value})
		}
		all.absorb(p.parts()...)
	}
	want := math.Sqrt(1400.0 / 2099)
	for _, c := range all.total().Columns {
		if math.Abs(*c.Deviation-want) > 1e-12 {
			t.Errorf("%s: the deviation is %v, want %v", c.Name, *c.Deviation, want)
		}
	}
}

func TestSchemalessValuesCountWhateverTheirKind(t *testing.T) {
	numbersFirst := newPod(t, quality.Config{})
	textFirst := newPod(t, quality.Config{})
	values := []string{`{"total":4}`, `{"total":1.5,"late":true}`, `{"total":{"a":1}}`, `{"total":null}`, `{"total":"n/a"}`, `{"total":""}`}
	numbersFirst.readAt(epoch, values...)
	slices.Reverse(values)
	textFirst.offset = 100
	textFirst.readAt(epoch, values...)
	expectJSON(t, numbersFirst.total().Columns, `[{"name":"total","type":"integer","count":5,"nulls":1,"empties":1,"min":1.5,"max":4,"mean":2.75,`+
		`"deviation":1.7677669529663689,"length":{"count":2,"min":0,"max":3,"mean":1.5}},`+
		`{"name":"late","type":"boolean","count":1,"nulls":5,"min":1,"max":1,"mean":1}]`)
	textFirst.absorb(numbersFirst.parts()...)
	if c := textFirst.total().Columns[0]; c.Type != "integer" || c.Count != 10 || c.Empties != 2 || c.Mean != 2.75 {
		t.Errorf("two pods that learned different types give %+v", c)
	}
}

func TestATimeOutOfRangeCountsAndIsNeitherLeastNorGreatest(t *testing.T) {
	p := newPod(t, quality.Config{})
	const schema = `{"type":"struct","fields":[{"field":"took","type":"int64","name":"io.debezium.time.MicroTime"}]}`
	for _, micros := range []string{"90000000000", "1000000", "-1", "2000000"} {
		p.readAt(epoch, `{"schema":`+schema+`,"payload":{"took":`+micros+`}}`)
	}
	expectJSON(t, p.total().Columns, `[{"name":"took","type":"time","count":4,"nulls":0,"min":"00:00:01","max":"00:00:02",`+
		`"mean":"00:00:01.5","deviation":0.7071067811865475,"length":{"count":2,"min":8,"max":16,"mean":12}}]`)
}

func TestVectorsAgreeWithSlotsAtTheEdges(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"x","type":"double"},{"name":"s","type":["null","string"]},
		{"name":"d","type":{"type":"int","logicalType":"date"}},{"name":"b","type":"boolean"}]}`
	integers := []int64{0, -1, 7, 1 << 50, -1 << 50, 1 << 51, 1<<52 + 1, 1 << 62, math.MaxInt64, math.MinInt64}
	floats := []float64{0, -1.5, 1e-300, 1e15, -1e18, math.NaN(), math.Inf(1), math.Inf(-1)}
	r := rand.New(rand.NewPCG(13, 14))
	for range 200 {
		values := make([]string, 1+r.IntN(5))
		for i := range values {
			value := binary.AppendVarint(nil, integers[r.IntN(len(integers))])
			value = binary.LittleEndian.AppendUint64(value, math.Float64bits(floats[r.IntN(len(floats))]))
			value = append(value, []string{"\x00", "\x02\x00", "\x02\x04ab"}[r.IntN(3)]...)
			values[i] = string(append(binary.AppendVarint(value, r.Int64N(2000)-1000), byte(r.IntN(2))))
		}
		profile := func() []quality.Column {
			p := newPod(t, quality.Config{}).useSchema(descriptor.Avro, schema)
			p.readAt(epoch, values...)
			return p.total().Columns
		}
		got := profile()
		restore := quality.WithoutVectors()
		want := profile()
		restore()
		for i := range got {
			if got[i].Deviation != nil && math.Abs(*got[i].Deviation-*want[i].Deviation) <= 1e-9**want[i].Deviation {
				got[i].Deviation = want[i].Deviation
				if mean, ok := got[i].Mean.(float64); ok && math.Abs(mean-want[i].Mean.(float64)) <= 1e-9*(math.Abs(mean)+*want[i].Deviation) {
					got[i].Mean = want[i].Mean
				}
			}
		}
		expectJSON(t, got, asJSON(t, want))
	}
}

func TestALongListCounts(t *testing.T) {
	p := newPod(t, quality.Config{Distinct: []string{"list"}})
	p.readAt(epoch, `{"list":[1.5]}`, `{"list":[`+strings.Repeat("1.5,", 99_999)+`2.5]}`, `{"list":[0.5],"list":[3.5]}`)
	if c := p.total().Columns[0]; c.Count != 100_002 || c.Min != 1.5 || c.Max != 3.5 || *c.Distinct != 3 {
		t.Errorf("%+v", c)
	}
}
