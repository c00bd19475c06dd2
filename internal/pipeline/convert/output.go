package convert

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// Output is what one kind of output does with records. To add a kind, write a type with these
// methods, and have newOutput choose it. Everything after a Route is the same for all kinds.
type Output interface {
	spec() *OutputSpec
	// decide says what should become of the record that was just decoded. It changes nothing.
	decide(c *Conversion) (Decision, error)
	// write carries out a decision to write. It adds the record's rows with addRow, each for
	// whichever route it likes, or else calls skip.
	write(ctx context.Context, c *Conversion, decision Decision) error
	// prepare readies the destination for a schema, with no record at hand.
	prepare(ctx context.Context, schema *outputSchema) error
}

func newOutput(base outputBase) Output {
	switch {
	case base.Topic != "":
		return &topicOutput{outputBase: base, producer: base.converter.source.Producer(base.OutputSpec)}
	case base.Mode == config.Upsert:
		return &upsertOutput{tableOutput{base}}
	default:
		return &tableOutput{base}
	}
}

// outputBase is what every kind of output has.
type outputBase struct {
	converter *Converter
	*OutputSpec
	// index is the output's place in the converter.
	index int
}

func (o *outputBase) spec() *OutputSpec { return o.OutputSpec }

// decide is the usual decision: a tombstone is skipped, and so is what the filter leaves out.
func (o *outputBase) decide(c *Conversion) (Decision, error) {
	switch {
	case c.schema == nil:
		return Decision{Verdict: Tombstone}, nil
	case o.filter == nil, o.filtersRows && c.decoder.Op() == descriptor.Truncate: // a truncate has no row to judge
		return Decision{Verdict: Written}, nil
	}
	wanted, err := c.evaluator.Bool(o.filter, &c.input)
	if !wanted {
		return Decision{Verdict: Filtered}, err
	}
	return Decision{Verdict: Written}, nil
}

// Verdict is what becomes of one record at one output.
type Verdict uint8

// The verdicts.
const (
	Written Verdict = iota
	// Partial is written, with data that had no column.
	Partial
	Filtered
	Tombstone
	// Visible is skipped, because an earlier owner of the partition has stored the row.
	Visible
	// Bad is a dead letter.
	Bad
)

// Decision is a verdict before it is carried out.
type Decision struct {
	Verdict Verdict
	// Deletes says that what is to be written takes a row out of an upsert table.
	Deletes bool
	// Reason is why the record is bad.
	Reason error
	// Rows is set by Conversion.Decide, where the output unnests or routes by value.
	Rows []RowDecision
}

// Route takes the rows of one schema to one destination.
type Route struct {
	// To is where the rows go, unless they are written exactly once.
	To     worker.Destination
	Output *OutputSpec
	// bytes estimates the route's memory.
	bytes int64

	// Table and the fields below it are set in a route to a table.
	Table *table.Prepared
	// WhyNotLoaded is set where the pipeline uses load jobs, and one could not fill the table.
	WhyNotLoaded string
	plan         *descriptor.Plan
	madeAt       time.Time
	reported     reportedPaths
	order        atomic.Pointer[table.Order]
	// clockBound is a clock that the table's bound is known to cover. boundAgainAt follows a failure to raise that, in Unix milliseconds.
	clockBound, boundAgainAt atomic.Int64
	traced                   atomic.Pointer[traceAttempt]

	// These are set in a route to a topic, unless it is for tombstones.
	target     *descriptor.Target
	projection *descriptor.Projection
}

// JSON renders one of the route's rows for people. It returns nil for a tombstone.
func (r *Route) JSON(row []byte) ([]byte, error) {
	switch {
	case r.Table != nil && r.Output.Hiding != nil && r.Output.ordersByField():
		// The sequence number spells out that field, which may be hidden.
		return r.plan.AppendJSON(nil, row, layout.ChangeSequence), nil
	case r.Table != nil:
		return r.plan.AppendJSON(nil, row), nil
	case r.target != nil:
		return r.target.AppendJSON(nil, produce.Value(row))
	}
	return nil, nil
}

// OutputError is an error that stops one output, and so the partitions that feed it.
type OutputError struct {
	Output *OutputSpec
	// Table is empty unless the error is about one of the output's tables.
	Table string
	Err   error
}

func (e *OutputError) Error() string { return e.Err.Error() }
func (e *OutputError) Unwrap() error { return e.Err }

// Culprit returns the names of the output and the table that an error is about. Either may be empty.
func Culprit(err error) (output, table string) {
	if stopped, ok := errors.AsType[*OutputError](err); ok {
		return stopped.Output.Name, stopped.Table
	}
	return "", ""
}
