// Package baseline learns what is normal for a measure, and says when the measure has broken away from that.
//
// A value is a break at once if it is well beyond all that came before. It is also a break if it stays
// outside the range of its hour of the week for some time. A break teaches nothing until it has ended,
// so it stays flagged while it lasts. The package reads no clock, and all its times are in milliseconds.
package baseline

import "math"

const (
	hour = 3_600_000
	// minHistory is how many values are learned before any is judged.
	minHistory = 10
	// The extremes are widened by a share of their distance. Every range is wider while there are few values.
	extremeMargin, youthMargin = 0.1, 30
	// The extremes close in on the values over about this time, so that an old spike is forgotten.
	fadeTime = 10 * hoursPerWeek * hour
	// An hour's range is widened by a share of its width, and by multiples of the series' Step and Miss.
	hourMargin, stepMargin, missMargin = 0.5, 3, 3
	// A value must be outside its hour's range for this many windows, or for an hour if that is shorter.
	patience = 12
)

// Range is from Low to High, with both.
type Range struct{ Low, High float64 }

func (r Range) holds(value float64) bool { return value >= r.Low && value <= r.High }

func (r Range) distance(value float64) float64 { return max(r.Low-value, value-r.High, 0) }

// Point is a measure's value in one window.
type Point struct {
	Start, Width int64
	Value        float64
	// Chance, if set, widens a range to the values that sampling could explain, or that are too near to matter.
	Chance func(Range) Range
}

// Series is what has been learned of one measure. The zero value has learned nothing.
type Series struct {
	state
	// seasons is nil until AddSeasons. Without it all hours are alike.
	seasons *seasons
}

// state has a fixed size. Its fields are exported for encoding/binary, and their order is a stored format.
type state struct {
	// Origin is the first value. Spans count from it, so that they keep small changes in a large value.
	Origin float64
	// BrokeAt is the start of the window in which the current break began. Outside has that of the
	// first window in a row to be outside its hour's range. Each is 0 without any.
	BrokeAt, Outside int64
	// Count counts the values that were learned.
	Count uint32
	// Extremes has all values, also those of breaks that have ended. Usual leaves out those that stood out.
	Extremes, Usual span
	// Break has the values of the current break.
	Break span
	// Last is the latest value. Step is the mean distance between neighbours, and Rises the share of steps that went up.
	Last, Step, Rises float32
	// Miss is the mean distance by which values were outside what was learned for their hours.
	Miss float32
}

// BrokenSince returns the start of the window in which the current break began, if there is one.
func (s *Series) BrokenSince() (start int64, isBroken bool) { return s.BrokeAt, s.BrokeAt != 0 }

// IsJudging reports whether enough values have been learned to judge the next.
func (s *Series) IsJudging() bool { return s.Count >= minHistory }

// IsCounter reports whether the measure all but always rises, as the mean of a serial number does.
func (s *Series) IsCounter() bool { return s.Rises > 0.95 }

// Expect returns the range that is normal at the point's hour. It is not known before the tenth value.
func (s *Series) Expect(p Point) (expected Range, isKnown bool) {
	if !s.IsJudging() {
		return Range{}, false
	}
	usual, extreme := s.ranges(p)
	return Range{max(usual.Low, extreme.Low), min(usual.High, extreme.High)}, true
}

// ranges returns the range that a value may leave for a while, and the one that it may not leave at all.
func (s *Series) ranges(p Point) (usual, extreme Range) {
	youth := youthMargin / float64(s.Count)
	learned := s.learnedFor(p.Start)
	usual = s.widen(learned, (hourMargin+youth)*learned.width()+stepMargin*float64(s.Step)+missMargin*float64(s.Miss), p)
	learned.include(s.Extremes)
	extreme = s.widen(learned, (extremeMargin+youth)*learned.width(), p)
	return usual, extreme
}

func (s *Series) learnedFor(start int64) span {
	if s.seasons == nil {
		return s.Usual
	}
	return s.seasons.at(start/hour, s.Usual)
}

func (s *Series) widen(learned span, margin float64, p Point) Range {
	const rounding = 1e-6 // of a float32
	margin += rounding * float64(max(-learned.Low, learned.High))
	r := Range{s.Origin + float64(learned.Low), s.Origin + float64(learned.High)}
	wide := Range{r.Low - margin, r.High + margin}
	if p.Chance != nil {
		chance := p.Chance(r)
		wide = Range{min(wide.Low, chance.Low), max(wide.High, chance.High)}
	}
	return wide
}

// Judge says whether a point is a break, and if so which range it has left. It learns nothing.
// The measure is taken to have had the point's value since the window that starts at since.
func (s *Series) Judge(p Point, since int64) (left Range, isBreak bool) {
	if !s.IsJudging() {
		return Range{}, false
	}
	usual, extreme := s.ranges(p)
	return s.judge(p, since, usual, extreme)
}

func (s *Series) judge(p Point, since int64, usual, extreme Range) (left Range, isBreak bool) {
	if s.Outside != 0 {
		since = min(since, s.Outside)
	}
	hasLasted := s.BrokeAt != 0 || p.Start+p.Width-since >= min(patience*p.Width, hour)
	if hasLasted && !usual.holds(p.Value) {
		return usual, true
	}
	if !extreme.holds(p.Value) {
		return extreme, true
	}
	if s.BrokeAt == 0 || p.Chance == nil {
		return Range{}, false
	}
	// A thin window can explain any value by chance. It ends a break only if the value has moved back.
	p.Chance = nil
	usual, _ = s.ranges(p)
	return usual, usual.distance(p.Value) > math.Abs(p.Value-s.Origin-float64(s.Last))
}

// Observe judges a point as Judge does, and learns from it. Points must come in order of time.
func (s *Series) Observe(p Point) (left Range, isBreak bool) {
	if s.Count == 0 {
		s.Origin = p.Value
	}
	const largest = 1e30 // which leaves a float32 room for sums
	if !(math.Abs(p.Value-s.Origin) < largest) {
		return Range{}, false
	}
	value := float32(p.Value - s.Origin)
	standsOut := false
	if s.IsJudging() {
		usual, extreme := s.ranges(p)
		left, isBreak = s.judge(p, p.Start, usual, extreme)
		standsOut = isBreak || !usual.holds(p.Value)
	}
	if !standsOut {
		s.Outside = 0
	} else if s.Outside == 0 {
		s.Outside = p.Start
	}
	if s.seasons != nil {
		s.seasons.add(p.Start/hour, value, standsOut, s.BrokeAt != 0, s.Usual)
	}
	if isBreak {
		s.holdBack(p.Start, value)
	} else {
		s.learn(p, value, standsOut)
	}
	s.Last = value
	return left, isBreak
}

func (s *Series) holdBack(start int64, value float32) {
	if s.BrokeAt == 0 {
		s.BrokeAt = start
		s.Break = span{value, value}
	}
	s.Break.include(span{value, value})
}

func (s *Series) learn(p Point, value float32, standsOut bool) {
	fading := float32(p.Width) / fadeTime
	point := span{value, value}
	wasBroken := s.BrokeAt != 0
	if wasBroken {
		s.Extremes.include(s.Break)
		s.BrokeAt = 0
	}
	s.Extremes.follow(point, 1, fading)
	if standsOut {
		return
	}
	if s.Count > 0 && !wasBroken {
		const memory = 500 // values
		weight := 1 / float32(min(s.Count, memory))
		learned := s.learnedFor(p.Start)
		s.Miss += weight * (max(learned.Low-value, value-learned.High, 0) - s.Miss)
		s.Step += weight * (max(value-s.Last, s.Last-value) - s.Step)
		s.Rises -= weight * s.Rises
		if value > s.Last {
			s.Rises += weight
		}
	}
	s.Usual.follow(point, 1, fading)
	s.Count = min(s.Count+1, math.MaxInt32)
}

// span is a range of values, as distances from a series' origin. It is empty while Low is above High.
type span struct{ Low, High float32 }

var emptySpan = span{math.MaxFloat32, -math.MaxFloat32}

func (s span) isEmpty() bool { return s.Low > s.High }

func (s span) width() float64 { return float64(s.High - s.Low) }

func (s *span) include(other span) {
	s.Low = min(s.Low, other.Low)
	s.High = max(s.High, other.High)
}

// follow moves each end towards that of another span, by one share of the way if that is outward, and by another if it is inward.
func (s *span) follow(other span, outward, inward float32) {
	low := other.Low - s.Low
	high := other.High - s.High
	s.Low += outward*min(low, 0) + inward*max(low, 0)
	s.High += outward*max(high, 0) + inward*min(high, 0)
	s.Low = min(s.Low, s.High) // which rounding could undo
}
