// Package results takes what weir measures to where people look for it: the API, and the config's destinations.
package results

import (
	"encoding/json"
	"time"
)

// Kind says what a result is about.
type Kind string

// The kinds.
const (
	Profile Kind = "profile" // a window of one topic in a pipeline
	Failure Kind = "failure" // a record that failed a pipeline's rule
	Check   Kind = "check"   // a window of a check
	Miss    Kind = "miss"    // a source record that a check did not find in the target
	// Baseline is what drift has learned of one topic in a pipeline. Only a results topic gets it.
	Baseline Kind = "baseline"
	Lag      Kind = "lag" // a reading of one consumer
)

// Result is one finding.
type Result struct {
	// ID is the same each time that the same finding is made, so that a repeat replaces it.
	ID   string
	Kind Kind
	// Name is the pipeline's, the check's or the watched consumer's.
	Name string
	// Time is the window's start, or when the reading was taken.
	Time time.Time
	// Value is a JSON object.
	Value json.RawMessage
	// State is what another pod needs to merge this result with its own. Only a topic gets it.
	State []byte
}
