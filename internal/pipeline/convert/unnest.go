package convert

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/sink/table"
)

// This file makes several rows of one record.

// Limits on one record at one output. Each row repeats what is outside the list, so a small record could else come to gigabytes.
const (
	MaxRows     = 100_000
	maxRowBytes = 32 << 20
	// MaxBadRows is how many rows one dead letter can name. With more, the whole record is one.
	MaxBadRows = 1000
)

// WholeRecord stands in place of a row's index where an outcome is that of the whole record.
const WholeRecord = -1

var errTooManyRows = &fault.Error{
	Class: fault.BadRecord, ID: fault.OverLimit, Remedy: "drop the large fields that are outside the list, or send smaller records",
	Cause: fmt.Errorf("the record would unnest to more than %d rows, or to more than %d MiB of them", MaxRows, maxRowBytes>>20),
}

// AtRow names the row that a reason is about, unless that is the whole record.
func AtRow(row int32, reason error) error {
	if row == WholeRecord {
		return reason
	}
	return fmt.Errorf("the row with message_index %d: %w", row, reason)
}

// eachRow calls see for each row that the present record has at an output which reshapes it. c.Row is that row's index.
func (c *Conversion) eachRow(output int, see func() error) error {
	s := c.writer.outputs[output].shaping
	defer func() {
		c.Row = WholeRecord
		c.input.Type = c.schema.Type()
		c.input.Root = tape.Cell{}
		c.input.Unboxed = false
	}()
	c.decoder.KeepMetadata()
	return c.cursor.Each(s.unnest, c.input.Tape, func() error {
		c.Row++
		if c.Row >= MaxRows {
			return errTooManyRows
		}
		c.decoder.SetIndex(int(c.Row))
		s.read(&c.input, s.unnest.Type, 0)
		return see()
	})
}

// convertRows adds an outcome for each row that is written or bad. A record with no such row has one, which says why.
func (c *Conversion) convertRows(ctx context.Context, output int) error {
	before := c.position()
	var rows, bad int
	var skipped Verdict
	var firstFault error
	err := c.eachRow(output, func() error {
		rows++
		err := c.decideAndWrite(ctx, output)
		if descriptor.IsBadRecord(err) {
			firstFault = cmp.Or(firstFault, err)
			c.reject(output, err)
		} else if err != nil {
			return err
		}
		switch last := len(c.Outcomes) - 1; c.Outcomes[last].Verdict {
		case Bad:
			bad++
		case Filtered, Visible:
			skipped = max(skipped, c.Outcomes[last].Verdict)
			c.Outcomes = c.Outcomes[:last]
		}
		if bad > MaxBadRows {
			return firstFault
		}
		return c.makeRoomForRows(len(c.Rows) - before.rows)
	})
	// The caller makes a dead letter of the whole record, which needs no list of rows.
	if err == nil && bad == rows {
		err = firstFault
	}
	switch {
	case err != nil:
		c.rewind(before)
	case len(c.Outcomes) == before.outcomes:
		c.skip(output, skipped)
	case bad > 0:
		c.Bytes += letterBytes(c.input.Record)
	}
	return err
}

// makeRoomForRows waits for the memory that a record's rows have come to, as a large record's values do.
func (c *Conversion) makeRoomForRows(bytes int) error {
	const unasked = 1 << 20
	switch {
	case bytes > maxRowBytes:
		return errTooManyRows
	case bytes > unasked && c.Scratch != nil && !c.askForScratch(bytes):
		return c.refused
	}
	return nil
}

// RowDecision says that one of a record's rows is due in a table. The name is zero if the row is bad, so that none can be told.
type RowDecision struct {
	Index int32
	Table table.Name
}

// decideRows is what an output that reshapes decides for the present record. It is Filtered only if every row is.
func (c *Conversion) decideRows(ctx context.Context, output int) (Decision, error) {
	if err := c.compileSchema(ctx); err != nil {
		return Decision{}, err
	}
	whole := Decision{Verdict: Filtered}
	o := c.converter.outputs[output].(*tableOutput)
	err := c.eachRow(output, func() error {
		decision, err := o.decide(c)
		if err == nil && decision.Verdict != Written {
			return nil
		}
		row := RowDecision{Index: c.Row}
		if err == nil && len(o.route) > 0 {
			row.Table, err = o.decideTable(c)
		}
		if err != nil && !descriptor.IsBadRecord(err) {
			return err
		}
		whole.Verdict = Written
		whole.Rows = append(whole.Rows, row)
		return nil
	})
	return whole, err
}
