package api

import (
	"encoding/json"

	"github.com/weir/weir/internal/monitor/check"
)

var (
	checkRatio      = define(gauge, "check_matched_ratio", "Share of the source that was found in the target, in the newest complete window that had a source. Only the owner has it.", "check")
	checkMinMatched = define(gauge, "check_min_matched", "The check's min_matched, to compare the ratio with.", "check")
	checkPassed     = define(gauge, "check_passed", "1 if the newest complete window passed, and 0 if it missed min_matched or expect, or its query erred. Only the owner has it.", "check")
	checkValue      = define(gauge, "check_value", "Each number in the result of the newest complete window, if that is one row.", "check", "column")
	checkWindows    = define(counter, "check_windows_total", "Windows that were closed. The outcome is passed, failed, incomplete or error.", "check", "outcome")
	checkMissed     = define(counter, "check_missed_total", "Source records that were not found in the target.", "check")
	checkRecords    = define(counter, "check_records_total", "Records that a check has read, and offsets that it lost. The fate is judged, filtered, tombstone, undecodable, late, future or lost.", "check", "side", "fate")
	checkOwner      = define(gauge, "check_owner", "1 in the process that runs the check.", "check")
	checkClosed     = define(gauge, "check_closed_through_timestamp_seconds", "The Unix time up to which windows are closed. It stands still while both sides are silent.", "check")
	checkLag        = define(gauge, "check_lag_records", "Offsets that the check has not read yet. Only the owner has it.", "check")
	checkScratch    = define(gauge, "check_scratch_bytes", "Scratch disk in use. Only the owner has it.", "check")
	checkFailing    = define(gauge, "check_failing", "1 while the check cannot go on.", "check")
	checkHeld       = define(gauge, "check_held", "1 while the check cannot go on without a person.", "check")
)

func (s *server) emitChecks(e emitter) {
	one := map[bool]float64{true: 1}
	for _, c := range s.service.CheckStatuses() {
		for side, fates := range c.Records {
			for fate, count := range fates {
				e.emit(checkRecords, float64(count), c.Name, side, fate)
			}
		}
		for outcome, count := range c.Windows {
			e.emit(checkWindows, float64(count), c.Name, outcome)
		}
		if c.Passed != nil {
			e.emit(checkPassed, one[*c.Passed], c.Name)
		}
		e.emit(checkOwner, one[c.Owner], c.Name)
		e.emit(checkFailing, one[c.Trouble != nil], c.Name)
		e.emit(checkHeld, one[c.Trouble != nil && c.Trouble.Held], c.Name)
		if c.Owner {
			e.emit(checkLag, float64(c.LagRecords), c.Name)
			e.emit(checkScratch, float64(c.ScratchBytes), c.Name)
		}
		if !c.ClosedThrough.IsZero() {
			e.emit(checkClosed, float64(c.ClosedThrough.UnixMilli())/1000, c.Name)
		}
		e.emitLastWindow(c)
	}
}

func (e emitter) emitLastWindow(c check.Status) {
	if c.MinMatched != nil {
		e.emit(checkMinMatched, *c.MinMatched, c.Name)
		e.emit(checkMissed, float64(c.Missed), c.Name)
	}
	if c.MatchedRatio != nil {
		e.emit(checkRatio, *c.MatchedRatio, c.Name)
	}
	var columns map[string]any
	_ = json.Unmarshal(c.Last, &columns) // it is empty before the first window
	for name, value := range columns {
		if number, isNumber := value.(float64); isNumber {
			e.emit(checkValue, number, c.Name, name)
		}
	}
}
