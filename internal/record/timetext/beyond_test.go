package timetext

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/record/model"
)

func TestAnInstantOfAnyYearIsReadAsItWasSpelled(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		seconds := (random.Int64N(2*MaxSeconds) - MaxSeconds) >> random.IntN(30)
		micros := random.Int64N(model.MicrosPerSecond)
		text := AppendInstant(nil, model.Timestamp, seconds, micros)
		if gotSeconds, gotMicros, kind := ParseBeyond(text); gotSeconds != seconds || gotMicros != micros || kind != model.Timestamp {
			t.Fatalf("%s: got the %s %d.%06d, want %d.%06d", text, kind, gotSeconds, gotMicros, seconds, micros)
		}
	}
}

func TestTimesBeyondTheDayAndTheCalendarAreRead(t *testing.T) {
	type reading struct {
		seconds, micros int64
		kind            model.Kind
	}
	for text, want := range map[string]reading{
		"838:59:59": {3_020_399, 0, model.Time}, "-00:00:00.25": {-1, 750_000, model.Time}, "+10000-01-01": {253_402_300_800, 0, model.Date},
		"infinity": {math.MaxInt64, 0, model.Timestamp}, "-infinity": {-math.MaxInt64, 0, model.Timestamp},
		"": {}, "-": {}, "25:61:00": {}, "0000-00-00": {}, "12345": {}, "1234567:00:00": {}, "123456789012-01-01": {},
	} {
		seconds, micros, kind := ParseBeyond([]byte(text))
		if got := (reading{seconds, micros, kind}); kind != want.kind || kind != model.Null && got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
