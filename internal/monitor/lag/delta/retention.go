package delta

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The table properties that decide how long a stream may stay behind.
const (
	logRetention  = "delta.logRetentionDuration"
	logCleanup    = "delta.enableExpiredLogCleanup"
	fileRetention = "delta.deletedFileRetentionDuration"
)

type retention struct {
	property string
	// seconds is not a Duration, which tables that are to be kept for ever overflow.
	seconds float64
}

func retentionsOf(properties map[string]string) (retentions []retention, err error) {
	for _, r := range []struct{ property, standard string }{{fileRetention, "interval 1 week"}, {logRetention, "interval 30 days"}} {
		if r.property == logRetention && strings.EqualFold(properties[logCleanup], "false") {
			continue
		}
		seconds, ok := parseInterval(cmp.Or(properties[r.property], r.standard))
		if !ok {
			return nil, fmt.Errorf("retention unknown: %s is not an interval such as \"interval 7 days\"", r.property)
		}
		retentions = append(retentions, retention{r.property, seconds})
	}
	return retentions, nil
}

var unitSeconds = map[string]float64{
	"week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1, "millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9,
}

// parseInterval reads Spark's "interval 1 day 12 hours". Delta refuses months and years here.
func parseInterval(text string) (seconds float64, ok bool) {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return 0, false
	}
	for i := 0; i < len(words); i += 2 {
		n, err := strconv.ParseFloat(words[i], 64)
		unit, known := unitSeconds[strings.TrimSuffix(words[i+1], "s")]
		if err != nil || !known {
			return 0, false
		}
		seconds += n * unit
	}
	return seconds, seconds >= 0 && seconds < 1e18
}

// headroom is the time left under the retention that runs out first, given the ages
// of the oldest unread commit and of the oldest unread data.
func (s settings) headroom(logAge, dataAge time.Duration) (seconds *float64, property string) {
	for _, r := range s.retentions {
		age := max(dataAge, 0)
		if r.property == logRetention {
			age = max(age, logAge)
		}
		if left := r.seconds - age.Round(time.Millisecond).Seconds(); seconds == nil || left < *seconds {
			seconds = &left
			property = r.property
		}
	}
	if seconds != nil {
		*seconds = max(*seconds, 0)
	}
	return seconds, property
}
