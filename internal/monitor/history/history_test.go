package history

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/weir/weir/internal/monitor/lag"
)

var start = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// fill adds n samples of 10 records a second.
func fill(n int, figures func(i int) lag.Figures) *History {
	h := &History{}
	for i := range n {
		h.Add(start.Add(time.Duration(i)*Every), Totals{int64(i) * 20, int64(i) * 18, int64(i) * 2}, figures(i))
	}
	return h
}

func expect(t *testing.T, samples []Sample, want string) {
	t.Helper()
	if got, _ := json.Marshal(samples); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhatIsUnknownStaysUnknown(t *testing.T) {
	h := fill(1, func(int) lag.Figures { return Unknown })
	const want = `[{"time":"2026-03-01T10:00:00Z","consumed_per_second":null,"written_per_second":null,"dead_letters_per_second":null,` +
		`"lag_records":null,"lag_seconds":null,"headroom_seconds":null}]`
	expect(t, h.Minutes(), want)
	expect(t, h.Hours(), want)
}

func TestAMinuteHasTheMeanRatesAndTheWorstLagThatIsKnown(t *testing.T) {
	h := fill(30, func(i int) lag.Figures {
		switch i {
		case 0, 20, 29:
			return Unknown
		case 7:
			return lag.Figures{LagRecords: 500, LagSeconds: 40, Headroom: 60, Limit: lag.BySize}
		}
		return lag.Figures{Headroom: 100, Limit: lag.ByTime}
	})
	expect(t, h.Hours(), `[{"time":"2026-03-01T10:00:58Z","consumed_per_second":10,"written_per_second":9,"dead_letters_per_second":1,`+
		`"lag_records":500,"lag_seconds":40,"headroom_seconds":60,"headroom_limit":"size"}]`)
}

func TestOnlyTheNewestAreKept(t *testing.T) {
	const aDay = 43200
	h := fill(aDay, func(int) lag.Figures { return lag.Figures{} })
	for span, samples := range map[time.Duration][]Sample{5*time.Minute - Every: h.Minutes(), 6*time.Hour - time.Minute: h.Hours()} {
		first := samples[0].Time
		last := samples[len(samples)-1].Time
		if last != start.Add((aDay-1)*Every) || last.Sub(first) != span {
			t.Errorf("the samples run from %v to %v, want the last %v", first, last, span)
		}
	}
}
