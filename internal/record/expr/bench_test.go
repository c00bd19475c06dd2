package expr

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/raw"
)

func wideOrder() *Input {
	var record fields
	for i := range 35 {
		record = append(record, fmt.Sprint("field_", i), i)
	}
	in := inputOf(append(record,
		"region", "EU", "total", dec("19.99"), "at", time.Unix(1e9, 0), "items", list{fields{"n", 1}, fields{"n", 2}}, "extra", rawJSON(`{"a":[1],"b":"x"}`)))
	in.Record.Headers = []raw.Header{{Key: []byte("type"), Value: []byte("created")}}
	return in
}

func TestOrdinaryFiltersAllocateNothing(t *testing.T) {
	in := wideOrder()
	var ev Evaluator
	for _, source := range []string{
		`record.region == "EU"`, `record.region in ["UK", "EU"] && !has(record.absent)`, `record.total > 0 && record.at < timestamp`,
		`record.items.exists(i, i.n == 2)`, `record.extra.b == "x" && headers.type.startsWith("cre")`,
	} {
		e := mustCompile(t, source)
		if allocations := testing.AllocsPerRun(20, func() {
			if ok, err := ev.Bool(e, in); !ok {
				t.Fatalf("%s gave false, %v", source, err)
			}
		}); allocations > 0 {
			t.Errorf("%s allocates %v times", source, allocations)
		}
	}
}

// BenchmarkRegion sets the filter beside cel-go's interpreter, which is given its map for free.
func BenchmarkRegion(b *testing.B) {
	const source = `record.region == "EU"`
	b.Run("tape", func(b *testing.B) {
		e := mustCompile(b, source)
		in := wideOrder()
		var ev Evaluator
		b.ReportAllocs()
		for b.Loop() {
			if ok, err := ev.Bool(e, in); !ok {
				b.Fatal(err)
			}
		}
	})
	b.Run("cel-go", func(b *testing.B) {
		env, _ := environment()
		checked, _ := env.Compile(source)
		program, err := env.Program(checked)
		if err != nil {
			b.Fatal(err)
		}
		objects := map[string]any{"record": map[string]any{"region": "EU"}}
		b.ReportAllocs()
		for b.Loop() {
			if _, _, err := program.Eval(objects); err != nil {
				b.Fatal(err)
			}
		}
	})
}
