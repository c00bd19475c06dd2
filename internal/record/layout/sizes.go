package layout

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Sizes yields the column and the size of each top-level value in a row. A repeated column may come more than once.
func (l *Layout) Sizes(row []byte) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		_, rest := Stated(row)
		for len(rest) > 0 {
			number, _, size := protowire.ConsumeField(rest)
			if size < 0 || int(number) > len(l.Columns) || !yield(l.Columns[number-1].Name, size) {
				return
			}
			rest = rest[size:]
		}
	}
}
