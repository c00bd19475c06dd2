package baseline

import "time"

// LearningTime is how long a series needs to have learned every hour of the week. Until then a break may be part of a pattern.
const LearningTime = (hoursPerWeek + maxWaiting) * time.Hour

const (
	hoursPerDay  = 24
	hoursPerWeek = 7 * hoursPerDay
	// maxWaiting is the longest break, in hours, that can be part of a pattern. It has room for a weekend.
	maxWaiting = 3 * hoursPerDay
	// At each visit, an hour's range closes in on what was seen by this share of the way.
	narrowing = 0.4
	// It moves out to values that stood out by only this share, so that they must come again to be normal.
	doubt = 0.5
)

// seasons has the range of a measure in each hour of the day and of the week, in UTC.
// Its fields are exported for encoding/binary, and their order is a stored format.
type seasons struct {
	Day  [hoursPerDay]span
	Week [hoursPerWeek]span
	// Waiting has the hours from First on that are not learned yet: the current one, and those of a break that has not ended.
	Waiting [maxWaiting]span
	First   int64
	// StoodOut says that some of the waiting values were outside their hours' ranges.
	StoodOut bool
}

// WantsSeasons reports whether the measure has ever changed, and has no seasons yet. One that is constant needs none.
func (s *Series) WantsSeasons() bool {
	return s.seasons == nil && (s.Extremes.Low < s.Extremes.High || s.BrokeAt != 0)
}

// AddSeasons has the series learn each hour of the day and of the week from now on, which takes SeasonBytes.
func (s *Series) AddSeasons() {
	s.seasons = new(seasons)
	empty(s.seasons.Day[:])
	empty(s.seasons.Week[:])
	empty(s.seasons.Waiting[:])
}

// DropSeasons forgets the hours, to save memory.
func (s *Series) DropSeasons() { s.seasons = nil }

// HasSeasons reports whether the series learns the hours.
func (s *Series) HasSeasons() bool { return s.seasons != nil }

func empty(spans []span) {
	for i := range spans {
		spans[i] = emptySpan
	}
}

// at returns the range of an hour since the epoch. It falls back from the week to the day, and from that to usual.
func (s *seasons) at(hour int64, usual span) span {
	if learned := s.Week[uint64(hour)%hoursPerWeek]; !learned.isEmpty() {
		return learned
	}
	if learned := s.Day[uint64(hour)%hoursPerDay]; !learned.isEmpty() {
		return learned
	}
	return usual
}

// add notes a value. When a new hour begins outside a break, it first learns the hours that have waited.
func (s *seasons) add(hour int64, value float32, standsOut, isBroken bool, usual span) {
	if s.First == 0 {
		s.First = hour
	}
	if hour != s.First && !isBroken {
		for i, seen := range s.Waiting {
			if !seen.isEmpty() {
				s.learn(s.First+int64(i), seen, usual)
			}
		}
		empty(s.Waiting[:])
		s.First = hour
		s.StoodOut = false
	}
	s.StoodOut = s.StoodOut || standsOut
	if waited := uint64(hour - s.First); waited < maxWaiting {
		s.Waiting[waited].include(span{value, value})
	} else if isBroken {
		empty(s.Waiting[:])
	}
}

func (s *seasons) learn(hour int64, seen, usual span) {
	before := s.at(hour, usual)
	for _, learned := range []*span{&s.Day[uint64(hour)%hoursPerDay], &s.Week[uint64(hour)%hoursPerWeek]} {
		switch {
		case learned.isEmpty():
			// One visit cannot tell a pattern from a fault, so the hour allows both what it saw and what was expected.
			*learned = before
			learned.include(seen)
		case s.StoodOut:
			learned.follow(seen, doubt, 0)
		default:
			learned.follow(seen, 1, narrowing)
		}
	}
}
