package load

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/record/layout"
)

func appendNumber(row []byte, field protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(row, field, protowire.VarintType), uint64(n))
}

func appendText(row []byte, field protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(row, field, protowire.BytesType), text)
}

func TestNumbersAndTextsOfEverySizeAreEncodedInAnyOrderWithoutAllocating(t *testing.T) {
	columns := []*layout.Column{{Name: "n", Type: layout.Int64, Required: true}, {Name: "texts", Type: layout.String, Repeated: true}}
	for range 20 {
		columns = append(columns, &layout.Column{Name: "unset", Type: layout.Bool})
	}
	columns = append(columns, &layout.Column{Name: "last", Type: layout.String})
	c := &container{fields: avroFields(columns, columns, "")}
	last := strings.Repeat("z", 40)
	for size := range 64 {
		text := strings.Repeat("a", size)
		for _, n := range []int64{1<<size - 1, 1 << size, -1 << size} {
			want := binary.AppendVarint(nil, n)
			for range 2 {
				want = append(binary.AppendVarint(append(want, 2), int64(size)), text...)
			}
			want = append(append(append(want, make([]byte, 21)...), 2, 80), last...)
			texts := appendText(appendText(nil, 2, text), 2, text)
			ordered := appendText(append(appendNumber(nil, 1, n), texts...), 23, last)
			reversed := appendNumber(append(appendText(nil, 23, last), texts...), 1, n)
			for _, row := range [][]byte{ordered, reversed} {
				var e encoder
				got := bytes.Repeat([]byte{0xff}, 1024)
				var err error
				allocations := testing.AllocsPerRun(1, func() { got, err = e.appendRow(got[:0], c, row) })
				if err != nil || allocations > 0 || !bytes.Equal(got, want) {
					t.Fatalf("%d and %q became %x, want %x; %v allocations; %v", n, text, got, want, allocations, err)
				}
			}
		}
	}
	if _, err := new(encoder).appendRow(nil, c, appendText(nil, 23, last)); err == nil || !strings.Contains(err.Error(), "REQUIRED") {
		t.Errorf("a row without its required field: %v", err)
	}
}
