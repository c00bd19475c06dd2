package timetext

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the image has no files of time zones

	"github.com/weir/weir/internal/record/model"
)

// ErrNoOneInstant is for a local time that its zone skipped or went through twice. Either choice would be a guess.
var ErrNoOneInstant = errors.New("the clocks of its zone changed then, so this local time names no instant, or two")

// LoadZone reads a zone's name, such as Europe/Paris, or a fixed offset, such as +05:30.
func LoadZone(name string) (*time.Location, error) {
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(name, seconds), nil
	}
	// The database has EST too, which knows no summer, and Local would differ between machines.
	zone, err := time.LoadLocation(name)
	if err != nil || name != "UTC" && !strings.Contains(name, "/") {
		return nil, fmt.Errorf(`%q is not a zone; use a name such as Europe/Paris, an offset such as "+05:30", or UTC`, name)
	}
	return zone, nil
}

// offsetAt returns how many microseconds a zone is ahead of UTC at an instant.
func offsetAt(zone *time.Location, instant int64) int64 {
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * model.MicrosPerSecond
}

// instantOf returns the one instant at which a zone's clocks showed a time.
func instantOf(zone *time.Location, wall int64) (int64, error) {
	before := offsetAt(zone, wall-model.MicrosPerDay)
	after := offsetAt(zone, wall+model.MicrosPerDay)
	isBefore := offsetAt(zone, wall-before) == before
	isAfter := after != before && offsetAt(zone, wall-after) == after
	switch {
	case isBefore == isAfter:
		return 0, ErrNoOneInstant
	case isBefore:
		return wall - before, nil
	default:
		return wall - after, nil
	}
}
