package avro

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/avro"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/record/tape"
)

// fanOut is the wide record with targets of 20 of its fields each, in any order.
type fanOut struct {
	writer            *Decoder
	plans             []*Projection
	resolved, readers []*avro.Schema
	records           [][]byte
	tape, spare       tape.Tape
}

func newFanOut(t testing.TB, targets int) *fanOut {
	schema, records := wideRecords()
	f := &fanOut{records: records}
	r := newRandom(20)
	var declared struct{ Fields []json.RawMessage }
	err := json.Unmarshal([]byte(schema), &declared)
	if err == nil {
		f.writer, err = Compile(schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	library := avro.MustParse(schema)
	for range targets {
		var fields []json.RawMessage
		for _, i := range r.Perm(len(declared.Fields))[:20] {
			fields = append(fields, declared.Fields[i])
		}
		list, _ := json.Marshal(fields)
		text := fmt.Sprintf(`{"type": "record", "name": "R", "fields": %s}`, list)
		plan, _, err := f.writer.Project(compile(t, text).decoder, nil)
		if err != nil {
			t.Fatal(err)
		}
		resolved, err := avro.Resolve(library, avro.MustParse(text))
		if err != nil {
			t.Fatal(err)
		}
		f.plans = append(f.plans, plan)
		f.resolved = append(f.resolved, resolved)
		f.readers = append(f.readers, avro.MustParse(text))
	}
	return f
}

func (f *fanOut) to(targets int) rowtest.Planned {
	return func(dst, record []byte) ([]byte, error) {
		err := f.writer.Decode(&f.tape, record)
		for i := 0; i < targets && err == nil; i++ {
			dst, err = f.plans[i].Append(dst, &f.tape, &f.spare)
		}
		return dst, err
	}
}

func (f *fanOut) library(targets int, encodes bool) rowtest.Planned {
	return func(dst, record []byte) (_ []byte, err error) {
		for i := 0; i < targets && err == nil; i++ {
			var value any
			if _, err = f.resolved[i].Decode(record, &value); err == nil && encodes {
				dst, err = f.readers[i].AppendEncode(dst, value)
			}
		}
		return dst, err
	}
}

func TestProjectingAllocatesNothing(t *testing.T) {
	f := newFanOut(t, 5)
	if allocations := rowtest.Allocations(f.records, f.to(5)); allocations != 0 {
		t.Errorf("%v allocations for %d records", allocations, len(f.records))
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkFanOut700 has its contestants take turns of about equal length, so that a busy machine slows all alike.
func BenchmarkFanOut700(b *testing.B) {
	f := newFanOut(b, 20)
	contestants := []struct {
		run    rowtest.Planned
		passes int
		spent  float64
	}{{run: f.to(5), passes: 40}, {run: f.to(20), passes: 40}, {run: f.library(5, false), passes: 4}, {run: f.library(5, true), passes: 4}, {run: f.to(0), passes: 40}}
	var out []byte
	for b.Loop() {
		for i := range contestants {
			c := &contestants[i]
			start := cpuTime()
			for n := range c.passes * len(f.records) {
				var err error
				if out, err = c.run(out[:0], f.records[n%len(f.records)]); err != nil {
					b.Fatal(err)
				}
			}
			c.spent += float64(cpuTime()-start) / float64(c.passes*len(f.records))
		}
	}
	five := contestants[0].spent
	twenty := contestants[1].spent
	decodes := contestants[2].spent
	recodes := contestants[3].spent
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(five/float64(b.N), "five-cpu-ns/record")
	b.ReportMetric(contestants[4].spent/float64(b.N), "decode-cpu-ns/record")
	b.ReportMetric(decodes/float64(b.N), "library-cpu-ns/record")
	b.ReportMetric(decodes/five, "times-cheaper-than-decodes")
	b.ReportMetric(recodes/five, "times-cheaper-than-recodes")
	b.ReportMetric(twenty/five, "twenty/five")
	b.ReportMetric(rowtest.Allocations(f.records, f.to(20))/float64(len(f.records)), "allocs/record")
}
