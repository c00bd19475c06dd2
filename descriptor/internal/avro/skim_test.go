package avro

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/internal/record/tape"
)

func TestSkimmingGivesTheSameTapeAndErrors(t *testing.T) {
	t.Parallel()
	skimmed := 0
	refused := 0
	for seed := range uint64(20) {
		r := newRandom(seed)
		var fields []randomType
		var namesAndTypes []string
		for i := range 120 {
			field := r.scalar()
			value := r.IntN(3)
			if r.IntN(3) == 0 {
				field = randomType{text: `"string"`, write: func(int) []byte { return wire(pick(r, r.text(), "sixteen bytes: é"[1:], "sixteen bytes ..é")) }}
			}
			write := field.write
			if value < 2 && field.label != "null" {
				field.text = fmt.Sprintf([]string{`[%s, "null"]`, `["null", %s]`}[value], field.text)
				field.write = func(depth int) []byte { return pick(r, wire(1-value), wire(value, raw(write(depth)))) }
			}
			fields = append(fields, field)
			namesAndTypes = append(namesAndTypes, fmt.Sprint("f", i), field.text)
		}
		wide, err := Compile(schemaOf(namesAndTypes...))
		if err != nil {
			t.Fatal(err)
		}
		plain := *wide
		plain.root = new(*wide.root)
		plain.root.skimmed = nil
		if wide.root.skimmed != nil {
			skimmed++
		}
		wide.projected.Store(true)
		var got, want tape.Tape
		for n := range 60 {
			var record []byte
			for _, field := range fields {
				record = append(record, field.write(0)...)
			}
			if n%4 > 0 {
				record = r.damage(record)
			}
			err := wide.Decode(&got, record)
			wantErr := plain.Decode(&want, record)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("seed %d: got %v, want %v", seed, err, wantErr)
			}
			if err != nil {
				refused++
			} else if !slices.Equal(got.Cells, want.Cells) || !slices.Equal(got.Notes[:len(fields)], want.Notes[:len(fields)]) {
				t.Fatalf("seed %d: the tapes of %x differ", seed, record)
			}
		}
	}
	if skimmed < 15 || refused < 300 {
		t.Errorf("only %d schemas were skimmed, and %d records refused", skimmed, refused)
	}
}
