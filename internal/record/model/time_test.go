package model

import (
	"testing"
	"time"
)

func TestCivilDayAgreesWithTheCalendarOnEveryDay(t *testing.T) {
	for want := int64(MinDay); want <= MaxDay; want++ {
		year, month, day := time.Unix(want*86_400, 0).UTC().Date()
		if got, ok := CivilDay(int64(year), int64(month), int64(day)); !ok || got != want {
			t.Fatalf("%d-%d-%d = %d, %v; want %d", year, month, day, got, ok, want)
		}
	}
	for _, date := range [][3]int64{{1900, 2, 29}, {2023, 4, 31}, {0, 1, 1}, {10000, 1, 1}, {2024, 0, 1}, {2024, 13, 1}, {2024, 1, 0}} {
		if _, ok := CivilDay(date[0], date[1], date[2]); ok {
			t.Errorf("%v is a date", date)
		}
	}
}
