package pipeline

import (
	"testing"

	"github.com/weir/weir/worker"
)

func TestOnlyAReceiptsStoredRowsCountAsBytesWritten(t *testing.T) {
	d := new(delivery)
	for _, size := range []int{1, 10, 100, 1000, 1000} {
		d.Rows = append(d.Rows, make([]byte, size))
	}
	b := new(takenBatch)
	for _, step := range []struct {
		receipt worker.Receipt
		want    int64
	}{
		{worker.Receipt{Stored: 1}, 1},
		{worker.Receipt{Stored: 1, Refused: []worker.Refusal{{Row: 1}}}, 100},
		{worker.Receipt{Stored: 1, Abandoned: 1}, 1000},
	} {
		if got := b.storedBytes(d, step.receipt); got != step.want {
			t.Errorf("%+v counted %d bytes, want %d", step.receipt, got, step.want)
		}
		b.account(d, step.receipt)
	}
}
