// Package fault classes an error once, where most is known about it.
package fault

import (
	"errors"
	"fmt"
)

// Class decides what weir does about an error.
type Class uint8

// The classes. An error that nobody classed is Passing: when in doubt, weir waits.
const (
	// Passing errors are retried with backoff for as long as it takes.
	Passing Class = iota
	// BadRecord errors send one record to the dead letters.
	BadRecord
	// NeedsPerson errors hold what they affect, say so, and are retried too.
	NeedsPerson
)

func (c Class) String() string { return [...]string{"passing", "bad-record", "needs-person"}[c] }

// ID names a kind of error for good. Metrics, logs and dead letters carry it.
type ID string

// Faults of one record.
const (
	Undecodable    ID = "undecodable"
	InvalidValue   ID = "invalid-value"
	OverLimit      ID = "over-limit"
	Unmapped       ID = "unmapped"
	RowRefused     ID = "row-refused"
	NoKey          ID = "no-key"
	Unordered      ID = "unordered-change"
	Unsent         ID = "unsent-value"
	MessageRefused ID = "message-refused"
	FilterFailed   ID = "filter-failed"
	Unroutable     ID = "unroutable"
	RuleFailed     ID = "rule-failed"
)

// Errors that pass.
const (
	Unavailable ID = "unavailable"
	Quota       ID = "quota"
	Propagating ID = "propagating"
)

// Events that weir gets over by itself, and counts among the passing errors.
const (
	TableChanged  ID = "table-changed"
	Truncated     ID = "log-truncated"
	Recreated     ID = "topic-recreated"
	TableReplaced ID = "table-dropped"
	StreamLost    ID = "stream-lost"
	Rejoined      ID = "rejoined"
	FreshStart    ID = "fresh-start"
)

// Errors that need a person.
const (
	PermissionDenied  ID = "permission-denied"
	NotFound          ID = "not-found"
	SchemaConflict    ID = "schema-conflict"
	TableTruncated    ID = "source-truncated"
	UnknownField      ID = "unknown-field"
	ForbiddenField    ID = "forbidden-field"
	BadSchema         ID = "bad-schema"
	RequestRefused    ID = "request-refused"
	DeadLetterRefused ID = "dead-letter-refused"
	ResultRefused     ID = "result-refused"
	NoOffset          ID = "no-offset"
	OffsetsLost       ID = "offsets-lost"
	StagingLost       ID = "staging-lost"
	OrderChanged      ID = "order-changed"
	SchemaChanged     ID = "schema-changed"
	NewerFormat       ID = "newer-format"
	Gap               ID = "gap"
	WrongTable        ID = "wrong-table"
	BadLog            ID = "bad-log"
	BadInput          ID = "bad-input"
	Scratch           ID = "scratch"
)

// Error is a classed error. Its text never quotes a record's values.
type Error struct {
	Class Class
	ID    ID
	// Field is the dotted path of the field at fault, if one is.
	Field  string
	Cause  error
	Remedy string
}

func (e *Error) Error() string {
	text := e.Cause.Error()
	if e.Field != "" {
		text = "field " + e.Field + ": " + text
	}
	if e.Remedy != "" {
		text += "; " + e.Remedy
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// Record blames the record.
func Record(id ID, format string, args ...any) *Error {
	return &Error{Class: BadRecord, ID: id, Cause: fmt.Errorf(format, args...)}
}

// Wait marks an error that should pass.
func Wait(id ID, cause error) *Error { return &Error{Class: Passing, ID: id, Cause: cause} }

// Hold marks an error that will last until someone applies the remedy.
func Hold(id ID, cause error, remedy string) *Error {
	return &Error{Class: NeedsPerson, ID: id, Cause: cause, Remedy: remedy}
}

// SetOffsets is the remedy that moves a pipeline's group. It names the pipeline, since the command will not guess among several.
func SetOffsets(pipeline, flags string) string {
	return fmt.Sprintf("stop weir and run `weir offsets set --pipeline %s %s`", pipeline, flags)
}

// SetOffset is SetOffsets for one partition.
func SetOffset(pipeline, topic string, partition int32, offset int64) string {
	return SetOffsets(pipeline, fmt.Sprintf("--to-offset %s/%d@%d", topic, partition, offset))
}

// Misuse is a mistake in what a command was given.
type Misuse struct{ Err error }

func (m Misuse) Error() string { return m.Err.Error() }

// Of returns err's class and details.
func Of(err error) *Error {
	if classed, ok := errors.AsType[*Error](err); ok {
		return classed
	}
	return Wait(Unavailable, err)
}

// Within returns err with name put before its field's path. Decoders call it while unwinding.
func Within(name string, err error) error {
	within := *Of(err)
	if within.Field != "" {
		name += "." + within.Field
	}
	within.Field = name
	return &within
}
