package convert

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/timetext"
	"github.com/weir/weir/internal/sink/table"
)

// This file ranks the changes to an upsert table. BigQuery keeps the change with the highest
// sequence number, whatever the order of arrival, and compares its four parts from the left:
//
//	by the log:   era / clock / partition / offset
//	by order_by:  era / value / clock     / offset
//
// A partition's clock is the latest timestamp among its records so far. It never goes back, so within a
// partition the order is that of the offsets, whatever the timestamps. Between partitions and
// topics, where offsets mean nothing, it is that of the time. The last part is twice the offset,
// and one more outside a backfill, so that a backfill loses every tie.

// furthestAhead is how far in the future a timestamp can be, and still be taken for one in milliseconds.
const furthestAhead = 365 * 24 * time.Hour

// Advance moves a partition's clock on to a record that was fetched at some time, if any output ranks changes.
func (c *Converter) Advance(memo *committer.Memo, record *raw.Record, fetched time.Time) {
	if c.keepsClock {
		advance(memo, record, fetched)
	}
}

// Stamp returns a record's timestamp in milliseconds.
func Stamp(record *raw.Record, fetched time.Time) int64 {
	stamp := record.Timestamp
	limit := max(fetched.Add(furthestAhead).UnixMilli(), 0)
	// The Kafka client keeps 58 bits of a stamp, which in nanoseconds are nine years. The latest such years are meant.
	if micros := limit * 1e3; stamp > micros || stamp < -micros {
		nanos := limit * 1e6
		stamp = nanos - (nanos-stamp)&(1<<58-1)
	}
	// A stamp in microseconds or nanoseconds would put the clock past every later one.
	for stamp > limit {
		stamp /= 1000
	}
	return stamp
}

func advance(memo *committer.Memo, record *raw.Record, fetched time.Time) {
	memo.Clock = max(memo.Clock, Stamp(record, fetched), 1)
	if memo.Floor.Clock > 0 && record.Offset >= memo.Floor.Offset {
		memo.Clock = max(memo.Clock, memo.Floor.Clock)
		memo.Floor = committer.Floor{}
	}
}

// ordersByField reports that order_by names one of the record's fields.
func (o *OutputSpec) ordersByField() bool { return o.orderField != nil }

func (o *OutputSpec) ordersByLog() bool {
	return !o.ordersByField() && o.OrderBy != config.OrderByPosition
}

// orderKind names the way of ranking in the table's label.
func (o *OutputSpec) orderKind() string {
	if o.ordersByLog() {
		return table.LogOrder
	}
	way := o.OrderBy
	// Such a field ranks by its microseconds, which are not comparable with its bare numbers, or with those of another zone.
	if o.policy.Times[o.OrderBy] != nil {
		way += " as a time in " + o.Columns.Types[o.OrderBy].Zone
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(way)))
}

// compileOrder compiles an order_by that is a field's path.
func compileOrder(o *config.Output) (*expr.Selector, error) {
	if !o.OrdersByField() {
		return nil, nil
	}
	text := []byte("record")
	for name := range strings.SplitSeq(o.OrderBy, ".") {
		text = fmt.Appendf(text, "[%q]", name)
	}
	return expr.CompileSelector(string(text))
}

// rank returns the present record's value under order_by, or nothing where the log's order counts.
func (o *upsertOutput) rank(c *Conversion, deletes bool) (uint64, error) {
	if o.ordersByLog() {
		return 0, nil
	}
	rank, found := c.decoder.LogPosition()
	if o.ordersByField() {
		rank, found = o.fieldRank(c, deletes)
	}
	switch {
	case found:
		return rank, nil
	case !deletes:
		return 0, &fault.Error{
			Class: fault.BadRecord, ID: fault.Unordered, Field: o.OrderBy,
			Cause: errors.New("order_by needs a whole number or a time here, so the row was not changed"), Remedy: "have the producer send one",
		}
	}
	passOver := "to leave the row in the table and keep the delete from every output, " +
		fault.SetOffset(o.converter.source.Name(), c.Topic, c.Partition, c.Record().Offset+1)
	if o.converter.options.Backfill { // that command would move the live group
		passOver = "load the ranges before and after the delete"
	}
	return 0, &OutputError{Output: o.OutputSpec, Err: fault.Hold(fault.Unordered,
		fmt.Errorf("the delete at offset %d of %s/%d has no %s, so it cannot be put in order with its row's other changes", c.Record().Offset, c.Topic, c.Partition, o.OrderBy),
		fmt.Sprintf("set order_by: %s, which every record has, and weir then says what to do about the table's rows; or, %s", config.OrderByTimestamp, passOver))}
}

func (o *upsertOutput) fieldRank(c *Conversion, deletes bool) (rank uint64, found bool) {
	if c.schema == nil {
		return 0, false
	}
	value, err := c.evaluator.Scalar(o.orderField, &c.input)
	if err != nil {
		return 0, false
	}
	number := value.Int
	switch spelling := o.policy.Times[o.OrderBy]; {
	case value.Kind == model.Timestamp, value.Kind == model.Int && spelling == nil:
		found = true
	case value.Kind != model.Int && value.Kind != model.Decimal && value.Kind != model.String:
	case spelling != nil:
		number, found = c.spelledRank(spelling, value)
	default:
		number, found = numberOrTime(value.Text)
	}
	// A database that sends only a deleted row's key fills the other fields with zeros.
	if deletes && (number == 0 || value.Kind == model.Int && value.Int == 0) {
		return 0, false
	}
	return uint64(number) ^ 1<<63, found // which puts negative numbers first
}

// spelledRank reads a value by its field's own unit, format and zone. A count ranks as its instant, since a wall clock can go back.
func (c *Conversion) spelledRank(spelling *timetext.Spelling, value expr.Scalar) (int64, bool) {
	const longestTime = 256
	if len(value.Text) > longestTime {
		return 0, false
	}
	ranking := *spelling
	if ranking.Kind != model.Timestamp {
		ranking.Zone = nil
	}
	c.rankText = append(c.rankText[:0], value.Text...)
	if value.Kind == model.Int {
		c.rankText = strconv.AppendInt(c.rankText, value.Int, 10)
	}
	micros, err := ranking.FromText(c.rankText, value.Kind != model.String, &c.rankScratch)
	return micros, err == nil && ranking.Kind != model.Time
}

func numberOrTime(text string) (int64, bool) {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number, true
	}
	micros, kind := timetext.Parse([]byte(text))
	return micros, kind != model.Null && kind != model.Time
}

// appendChange writes the present record as an upsert or a delete, with its sequence number.
func (o *upsertOutput) appendChange(ctx context.Context, c *Conversion, keyed *descriptor.Keyed, route *Route, rank uint64) (rows []byte, unmapped bool, err error) {
	order := route.order.Load()
	if order == nil {
		t := route.Table.Stream.Table()
		found, err := t.Order(ctx, o.orderKind(), c.Topic)
		if err != nil {
			return nil, false, &OutputError{o.OutputSpec, t.Name().String(), err}
		}
		order = new(found)
		route.order.Store(order)
	}
	o.boundClock(ctx, c, route)
	offset := uint64(c.Record().Offset)
	clock := uint64(c.Memo.Clock)
	live := uint64(1)
	firstRead := c.FirstRead
	if o.converter.options.Backfill {
		live = 0
		firstRead = time.UnixMilli(c.Memo.Clock)
	}
	switch {
	case !firstRead.IsZero() && firstRead.UnixMilli() < order.Since:
		// A newer change of this row may have been written before the era began. This is how version 1 ranked it.
		return c.decoder.AppendChange(c.Rows, route.plan, keyed, order.OffsetEra, offset, live)
	case o.ordersByLog():
		return c.decoder.AppendChange(c.Rows, route.plan, keyed, order.Era, clock, uint64(c.Partition), 2*offset+live)
	default:
		return c.decoder.AppendChange(c.Rows, route.plan, keyed, order.Era, rank, clock, 2*offset+live)
	}
}
