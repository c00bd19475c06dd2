package convert

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/constraint"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/shape"
	"github.com/weir/weir/internal/support/recycle"
	"github.com/weir/weir/quality"
)

// What a row and a dead letter cost in memory besides their data.
const (
	rowOverhead    = 64
	letterOverhead = 512
)

// Origin is what the records of one conversion have in common.
type Origin struct {
	Topic     string
	Partition int32
	// TopicID is zero where the records did not come from a consumer.
	TopicID [16]byte
	// Received is when the records were fetched.
	Received time.Time
	// Memo is about the partition's earlier records. Adding a record brings it up to date.
	Memo committer.Memo
	// FirstRead is set for a record that is replayed, to when it was dead-lettered.
	FirstRead time.Time
	// Sample returns other records of the topic, from which new keys in schemaless JSON are typed.
	Sample func(context.Context) []raw.Record
	// HasSiblings, if set, says whether other partitions may have records.
	HasSiblings func() bool
	// Scratch, if set, waits until the conversion may have so many bytes for a large record's values.
	Scratch func(bytes int) error
	// Gates narrow what is written, in order.
	Gates []Gate
}

// Gate narrows a conversion to some records or outputs, as a backfill does.
type Gate interface {
	// Admits is false for a record that every output skips, so that it need not be decoded.
	Admits(record *raw.Record) bool
	// Review may change what an output has decided for the conversion's present record.
	Review(c *Conversion, output *OutputSpec, decision Decision) Decision
}

// Outcome is a row, a skip or a dead letter. Each record has one for every output, or one for each row that is written or bad.
type Outcome struct {
	// Record counts from the conversion's first, and Output from the converter's.
	Record, Output int32
	// Row is the index among the rows of a record that is unnested, or WholeRecord.
	Row int32
	// A row is the conversion's rows from Start up to End, and goes by Route.
	Start, End int32
	Route      *Route
	Verdict    Verdict
	// Reason is why the record is bad.
	Reason error
}

// Conversion is the working memory for turning some records of one partition into rows.
type Conversion struct {
	Origin
	// Records counts those that were added, and Outcomes says what became of them, in order.
	Records  int
	Outcomes []Outcome
	// Rows holds the rows, one after the other.
	Rows []byte
	// Bytes is the memory that the rows and dead letters will take while they are delivered.
	Bytes int
	// Unreadable is why the present record could not be decoded, and FailedRules lists those that it does not meet.
	Unreadable  error
	FailedRules []FailedRule
	// Row is the index of the row that is being made of a record that is unnested, or WholeRecord.
	Row int32

	converter *Converter
	topic     *topicSchemas
	decoder   descriptor.Decoder
	evaluator expr.Evaluator
	checker   constraint.Checker
	input     expr.Input
	tally     quality.Tally
	// cursor, narrowInput and routeValues are working space for reshaping.
	cursor      shape.Cursor
	narrowInput expr.Input
	routeValues []byte
	// failedIndexes is FailedRules as the profile takes them.
	failedIndexes []int
	// schema is the present record's. It is nil for a tombstone, and for a record that is unreadable.
	schema *descriptor.Schema
	// writer is what was compiled for the last schema, which the next record most likely shares.
	writer *writerSchema
	// sampledFor lists the outputs for which a sample has been searched for a record to make a table from.
	sampledFor []int
	// rankText and rankScratch are working space for reading a time under order_by.
	rankText, rankScratch []byte
	// refused is why Scratch failed. The present record is then not at fault for what that led to.
	refused error
	// valueBytes adds up the values of the records that were added.
	valueBytes int
	// evictedAtBegin is what the cache of schemas had evicted when the conversion began.
	evictedAtBegin int64
	// bytesPerRecord is from the last use of this memory, and sizes the next buffer of rows.
	bytesPerRecord int
}

var (
	conversions = sync.Pool{New: func() any { return new(Conversion) }}
	rowBuffers  recycle.Pool[byte]
)

// Begin starts a conversion, which is for one goroutine. Call End when done with it.
func (c *Converter) Begin(origin Origin) *Conversion {
	v := conversions.Get().(*Conversion)
	v.Origin = origin
	v.converter = c
	v.Row = WholeRecord
	v.evictedAtBegin = c.source.Schemas.Cache().Evicted()
	v.topic = c.topic(origin.Topic)
	if id := v.topic.id.Load(); c.options.Live && (id == nil || *id != origin.TopicID) {
		v.topic.id.Store(new(origin.TopicID))
	}
	v.decoder.Begin(c.source.Schemas, descriptor.Origin{
		Topic: origin.Topic, Partition: origin.Partition, Received: origin.Received,
		Key: c.wantsKey, Headers: c.wantsHeaders, Evidence: evidence{v}, LastBare: &v.Memo.Schema,
	})
	v.input = expr.Input{Tape: v.decoder.Values(), Topic: origin.Topic, Partition: origin.Partition, Event: &v.decoder}
	if origin.Scratch != nil {
		v.input.Tape.Ask = v.askForScratch
	}
	return v
}

func (c *Conversion) askForScratch(bytes int) bool {
	c.refused = cmp.Or(c.refused, c.Scratch(bytes))
	return c.refused == nil
}

// Grow makes room for the rows of some records, but for little more than limit bytes.
func (c *Conversion) Grow(records, limit int) {
	if c.Rows == nil {
		c.Rows = rowBuffers.Get(min((records*17/16+1)*c.bytesPerRecord, limit+2*c.bytesPerRecord))
	}
}

// Add converts a record for every output. After an error nothing of it is kept, and it can be added again.
func (c *Conversion) Add(ctx context.Context, record *raw.Record) error {
	before := c.position()
	memo := c.Memo
	c.converter.Advance(&c.Memo, record, c.Received)
	if err := c.convert(ctx, record); err != nil || c.refused != nil {
		c.rewind(before)
		c.Memo = memo
		return cmp.Or(c.refused, err)
	}
	c.Records++
	c.valueBytes += len(record.Value)
	return nil
}

// position is how much a conversion has made at some moment.
type position struct{ rows, outcomes, bytes int }

func (c *Conversion) position() position { return position{len(c.Rows), len(c.Outcomes), c.Bytes} }

func (c *Conversion) rewind(to position) {
	c.Rows = c.Rows[:to.rows]
	c.Outcomes = c.Outcomes[:to.outcomes]
	c.Bytes = to.bytes
}

func (c *Conversion) convert(ctx context.Context, record *raw.Record) error {
	if !c.admits(record) {
		for i := range c.converter.outputs {
			c.skip(i, Filtered)
		}
		return nil
	}
	if err := c.decode(ctx, record); err != nil {
		return err
	}
	if err := c.compileSchema(ctx); err != nil {
		return err
	}
	// A delete or a truncate has no row to measure, and no rule may keep it from a mirror.
	measured := c.hasRow() && !c.isDeleteEverywhere()
	refusal := c.Unreadable
	if measured {
		refusal = c.checkRecord()
	}
	for i := range c.converter.outputs {
		if err := c.convertFor(ctx, i, refusal); err != nil {
			return err
		}
	}
	// The record is counted last, once it is certain not to be added again.
	if measured && c.writer.profile != nil {
		c.tally.Add(c.writer.profile, c.input.Tape, c.Partition, record, c.failedIndexes)
	}
	return nil
}

func (c *Conversion) admits(record *raw.Record) bool {
	return !slices.ContainsFunc(c.Gates, func(gate Gate) bool { return !gate.Admits(record) })
}

// decode makes a record the present one. If its own fault stops that, it sets Unreadable and returns nil.
func (c *Conversion) decode(ctx context.Context, record *raw.Record) error {
	c.input.Record = record
	c.input.Type = nil
	c.schema = nil
	c.Unreadable = nil
	c.FailedRules = c.FailedRules[:0]
	schema, err := c.decoder.Decode(ctx, record)
	switch {
	case descriptor.IsBadRecord(err) && c.decoder.Schemaless(err) && c.converter.source.Config.Hides():
		c.Unreadable = withoutInnerKeys(err)
	case descriptor.IsBadRecord(err):
		c.Unreadable = err
	case err != nil:
		return err
	case schema != nil:
		c.schema = schema
		c.input.Type = schema.Type()
	}
	key := &c.input.Key
	if c.converter.decodesKey && c.Unreadable == nil {
		// A bad key is the fault only of the expressions that read it.
		key.Cell, key.Type, key.Err = c.decoder.KeyOnTape(ctx)
		if !descriptor.IsBadRecord(key.Err) {
			return key.Err
		}
	}
	return nil
}

// compileSchema makes writer that of the present record, if the record has a schema.
func (c *Conversion) compileSchema(ctx context.Context) (err error) {
	key := writerKey{schema: c.schema, boxed: c.input.Tape.Boxed && c.converter.tellsBoxed, lone: c.converter.unnestsBox && c.isLone()}
	if c.schema != nil && (c.writer == nil || c.writer.writerKey != key) {
		c.writer, err = c.converter.writerSchema(ctx, c.topic, key, c.Received)
	}
	return err
}

// convertFor adds the present record's outcome at one output. A refusal makes it a dead letter there, unless it is a delete.
func (c *Conversion) convertFor(ctx context.Context, index int, refusal error) error {
	err := refusal
	switch output := c.converter.outputs[index]; {
	case err != nil && !c.isDeleteAt(output):
	case c.schema != nil && output.spec().Unnest != "":
		err = c.convertRows(ctx, index)
	default:
		err = c.decideAndWrite(ctx, index)
	}
	if !descriptor.IsBadRecord(err) {
		return err
	}
	if c.reject(index, err) == Bad {
		c.Bytes += letterBytes(c.input.Record)
	}
	return nil
}

// reject adds the outcome of a record or a row that is bad, and returns the verdict that the gates leave it with.
func (c *Conversion) reject(output int, why error) Verdict {
	decision := c.review(c.converter.outputs[output].spec(), Decision{Verdict: Bad, Reason: why})
	c.Outcomes = append(c.Outcomes, Outcome{Record: int32(c.Records), Output: int32(output), Row: c.Row, Verdict: decision.Verdict, Reason: decision.Reason})
	return decision.Verdict
}

func (c *Conversion) decideAndWrite(ctx context.Context, index int) error {
	output := c.converter.outputs[index]
	decision, err := c.decide(output)
	if err != nil {
		return err
	}
	decision = c.review(output.spec(), decision)
	if decision.Verdict != Written {
		c.skip(index, decision.Verdict)
		return nil
	}
	return output.write(ctx, c, decision)
}

// decide passes over the header of CSV, which an output would take for a tombstone.
func (c *Conversion) decide(output Output) (Decision, error) {
	if c.decoder.IsHeader() {
		return Decision{Verdict: Filtered}, nil
	}
	return output.decide(c)
}

// IsHeader reports whether the present record is CSV with no row: a header, or blank.
func (c *Conversion) IsHeader() bool { return c.decoder.IsHeader() }

func (c *Conversion) review(output *OutputSpec, decision Decision) Decision {
	for _, gate := range c.Gates {
		decision = gate.Review(c, output, decision)
	}
	return decision
}

// Decide appends what each output would decide for a record, and makes no row. It applies no
// quality rule and no gate, and readies no destination.
func (c *Conversion) Decide(ctx context.Context, decisions []Decision, record *raw.Record) ([]Decision, error) {
	if err := c.decode(ctx, record); err != nil {
		return decisions, err
	}
	for i, output := range c.converter.outputs {
		var decision Decision
		err := c.Unreadable
		switch spec := output.spec(); {
		case err != nil:
		case c.schema != nil && (spec.Unnest != "" || len(spec.route) > 0):
			if decision, err = c.decideRows(ctx, i); err != nil && !descriptor.IsBadRecord(err) {
				return decisions, err
			}
		default:
			decision, err = c.decide(output)
		}
		if err != nil {
			decision = Decision{Verdict: Bad, Reason: err}
		}
		decisions = append(decisions, decision)
	}
	return decisions, nil
}

// Record returns the present record, which is the last that was added or decided.
func (c *Conversion) Record() *raw.Record { return c.input.Record }

// Schema returns the present record's schema, or nil if it is a tombstone or unreadable.
func (c *Conversion) Schema() *descriptor.Schema { return c.schema }

// addRow adopts rows, which must be the conversion's with one more appended.
func (c *Conversion) addRow(output int, verdict Verdict, route *Route, rows []byte) {
	c.Outcomes = append(c.Outcomes, Outcome{
		Record: int32(c.Records), Output: int32(output), Row: c.Row, Start: int32(len(c.Rows)), End: int32(len(rows)), Route: route, Verdict: verdict,
	})
	c.Bytes += len(rows) - len(c.Rows) + rowOverhead
	c.Rows = rows
}

func (c *Conversion) skip(output int, why Verdict) {
	c.Outcomes = append(c.Outcomes, Outcome{Record: int32(c.Records), Output: int32(output), Row: c.Row, Verdict: why})
}

func letterBytes(record *raw.Record) int {
	bytes := len(record.Key) + len(record.Value) + letterOverhead
	for _, header := range record.Headers {
		bytes += len(header.Key) + len(header.Value)
	}
	return bytes
}

// TakeRows gives Rows away, in a buffer with little to spare. Pass that to RecycleRows once nothing can read it.
// It also hands the records' measures to the profiler, so that they are there before any offset is committed.
func (c *Conversion) TakeRows() []byte {
	c.tally.Flush()
	rows := c.Rows
	c.Rows = nil
	c.bytesPerRecord = len(rows) / max(c.Records, 1)
	if cap(rows)-len(rows) <= len(rows)/4 {
		return rows
	}
	defer RecycleRows(rows)
	return append(rowBuffers.Get(len(rows)), rows...)
}

// RecycleRows lets other conversions use a buffer from TakeRows.
func RecycleRows(rows []byte) { rowBuffers.Put(rows) }

// End gives the conversion's memory to the next one.
func (c *Conversion) End() {
	const largestKept = 4 << 20
	c.tally.Flush()
	c.decoder.End()
	c.topic.history.Converted(c.valueBytes)
	c.valueBytes = 0
	c.refused = nil
	clear(c.Outcomes)
	c.Origin = Origin{}
	c.Records = 0
	c.Outcomes = c.Outcomes[:0]
	c.Rows = c.Rows[:0]
	c.Bytes = 0
	c.Unreadable = nil
	c.FailedRules = c.FailedRules[:0]
	c.converter = nil
	c.topic = nil
	c.input = expr.Input{}
	c.narrowInput = expr.Input{}
	c.schema = nil
	c.writer = nil
	c.sampledFor = nil
	if cap(c.Rows) > largestKept {
		c.Rows = nil
	}
	conversions.Put(c)
}
