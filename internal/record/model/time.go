package model

// Units and the range of BigQuery's time types: the years 1 to 9999.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerDay    = 86_400 * MicrosPerSecond

	MinDay    = -719_162
	MaxDay    = 2_932_896
	MinMicros = MinDay * MicrosPerDay
	MaxMicros = (MaxDay+1)*MicrosPerDay - 1
)

// FloorDiv divides toward negative infinity, so that times before 1970 split
// into a quotient and a remainder that is never negative.
func FloorDiv(n, by int64) (quotient, remainder int64) {
	quotient = n / by
	remainder = n % by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// CivilDay returns the days since the epoch of a calendar date, if there is such a date.
func CivilDay(year, month, day int64) (int64, bool) {
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > daysIn(year, month) {
		return 0, false
	}
	// Counting years from March puts the leap day last.
	if month <= 2 {
		year--
		month += 12
	}
	const daysToEpoch = 719_468
	return 365*year + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 1 - daysToEpoch, true
}

// ClockMicros returns the microseconds since midnight of a time of day, flooring nanoseconds.
func ClockMicros(hour, minute, second, nanos int64) (int64, bool) {
	if uint64(hour) > 23 || uint64(minute) > 59 || uint64(second) > 59 || uint64(nanos) > 999_999_999 {
		return 0, false
	}
	return (hour*3600+minute*60+second)*MicrosPerSecond + nanos/1000, true
}

func daysIn(year, month int64) int64 {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int64{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}
