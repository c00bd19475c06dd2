package estimate

import (
	"math"
	"testing"

	"github.com/weir/weir/internal/client/cluster"
)

func TestARateIsMeasuredOverTheTimeThatTheTopicCovers(t *testing.T) {
	partition := func(start, end, first, second int64) recent {
		return recent{cluster.Range{Start: start, End: end}, cluster.ListedOffset{Offset: first, Timestamp: second * 1000}}
	}
	// The window is from second 100 to second 200.
	for name, c := range map[string]struct {
		partitions    []recent
		rate, seconds float64
	}{
		"older than the window":     {[]recent{partition(0, 900, 400, 150), partition(0, 100, 0, 199)}, 6, 100},
		"younger than the window":   {[]recent{partition(0, 500, 0, 150), partition(0, 50, 0, 199)}, 11, 50},
		"cut short by retention":    {[]recent{partition(700, 900, 700, 190), partition(0, 200, 100, 100)}, 21, 100},
		"silent within the window":  {[]recent{partition(0, 900, -1, 0), partition(5, 5, -1, 0)}, 0, 100},
		"stamped ahead of the time": {[]recent{partition(0, 3, 0, 500)}, 3, 1},
	} {
		rate, seconds := rateOf(c.partitions, 100_000, 200_000)
		if rate != c.rate || seconds != c.seconds {
			t.Errorf("%s: got %v a second over %v s, want %v over %v", name, rate, seconds, c.rate, c.seconds)
		}
	}
}

func TestFreeBytesCountOnceAndUpsertsStayStreamed(t *testing.T) {
	topics := []Topic{
		{Partitions: 10, EverySeconds: 3600, Tables: []Table{{Loadable: true, Rows: 1e9, Bytes: 4000 * GiB, StagedBytes: 730 * GiB}}},
		{Partitions: 10, EverySeconds: 3600, Tables: []Table{{Loadable: true, Rows: 700}, {Rows: 1e9, Bytes: 3048 * GiB}}},
	}
	streamed, loaded := ListPrices.Bills(topics)
	// Loading leaves 1,000 GiB of upserts to pay for, 2 GiB in the bucket, and 7,300 + 700 files.
	if math.Abs(streamed.Cost-125) > 1e-9 || math.Abs(loaded.Cost-(25+0.04+0.12)) > 1e-9 {
		t.Errorf("got %+v streamed and %+v loaded", streamed, loaded)
	}
}
