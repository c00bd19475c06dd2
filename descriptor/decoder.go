package descriptor

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/weir/weir/descriptor/internal/avro"
	"github.com/weir/weir/descriptor/internal/csv"
	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

var (
	errNoSchema = &fault.Error{
		Class: fault.BadRecord, ID: fault.Undecodable, Cause: textError("the record has no registry frame"),
		Remedy: "name the schema of such records under schema",
	}
	errNoRegistry = &fault.Error{
		Class: fault.BadRecord, ID: fault.Undecodable, Cause: textError("the record starts like a registry's frame, and there is no registry"),
		Remedy: "set registry.url if its producer uses one",
	}
	errOtherFingerprint = fault.Record(fault.Undecodable, "the record is an Avro single object of another schema than the configured one")
)

type textError string

func (e textError) Error() string { return string(e) }

// Record is a Kafka record.
type Record = raw.Record

// Origin describes where a batch of records came from. Pass it to Decoder.Begin.
type Origin struct {
	Topic     string
	Partition int32
	// Received is when the records were fetched. A schema that was read since then is fresh enough for them.
	Received time.Time
	// Key and Headers say whether any plan has columns for the record's key and for its headers.
	Key, Headers bool
	// Evidence helps to infer the types of schemaless JSON. If it is nil, they are inferred from each record alone.
	Evidence Evidence
	// LastBare, if set, holds the fingerprint of the schema by which the partition's bare Avro was last read. Decode keeps it up to date.
	LastBare *uint64
}

// Decoder decodes one record at a time, and reuses its memory. For each batch call Begin, then Decode and
// AppendRow for each record, and then End. The zero value is ready to use. It is not safe for concurrent use.
type Decoder struct {
	source *Source
	origin Origin
	common row.Origin
	// learner holds the topic's inferred schema. It is nil until a schemaless record needs it.
	learner *learner
	// sampler gives other records of the topic, to a decoder of keys too. notedRead is set after a batch's first good record.
	sampler   Evidence
	notedRead bool

	tape   tape.Tape
	writer row.Writer
	record *Record
	// schema is that of the record on the tape. Projections and Beast's plans decode the record again onto spare.
	schema *Schema
	spare  tape.Tape
	// frame names that schema, if it is the registry's.
	frame []byte
	// unmapped is working space for UnmappedPaths.
	unmapped []byte
	// metadata is the tape's frame with the record's topic, offset and so on, or 0 before the record's first row.
	metadata int
	// index is the present row's among those of its record.
	index int

	producer producer
	change   row.Change
	// eventTime is the change event's own ts_ms, as JSON, and event is what Change last returned.
	eventTime, event []byte
	unsent           []int
	// These are set for MongoDB's change events, as IsDocument, IsInDocument and LacksDocument say.
	isDocument, isInDocument, lacksDocument bool
	// keys decodes the record's key, if that is asked for.
	keys *Decoder
	// isSampling marks a decoder that only finds the schemaless JSON in records, and leaves that in sample. It asks no server.
	isSampling  bool
	sample      []byte
	lastFailure decodeFailure
	unquoter    json.Unquoter
	inflater    inflater
	// glueFrames are the last few that were found to be no bare Avro.
	glueFrames [8][glueFrameBytes]byte
	isHeader   bool
}

// decodeFailure is the last error in decoding, and the schema that gave it.
type decodeFailure struct {
	schema *Schema
	err    error
}

// Begin readies the decoder for records of one origin.
func (d *Decoder) Begin(source *Source, origin Origin) {
	d.source = source
	d.origin = origin
	d.learner = nil
	d.writer.Producer = &d.producer
	d.sampler = origin.Evidence
	d.notedRead = false
	d.common = row.Origin{Topic: origin.Topic, Partition: origin.Partition, LoadTime: time.Now().UnixMicro(), Key: origin.Key, Headers: origin.Headers}
}

// End releases the last record, and any memory that an unusually large one left behind.
func (d *Decoder) End() {
	d.source = nil
	d.origin = Origin{}
	d.learner = nil
	d.sampler = nil
	d.record = nil
	d.producer = producer{}
	d.schema = nil
	d.frame = nil
	d.lastFailure = decodeFailure{}
	d.tape.Release()
	d.spare.Release()
	d.writer.Release()
	d.unquoter.Release()
	d.inflater.release()
	if d.keys != nil {
		d.keys.End()
	}
}

// Decode parses a record, and returns its schema: nil for a tombstone. It may wait
// for a schema to be fetched. IsBadRecord says whether an error is the record's fault.
func (d *Decoder) Decode(ctx context.Context, record *Record) (*Schema, error) {
	d.record = record
	d.producer = producer{isDebezium: d.source.debezium, headers: record.Headers}
	d.schema = nil
	d.frame = nil
	d.metadata = 0
	d.change.Op = ""
	d.event = d.event[:0]
	d.unsent = d.unsent[:0]
	d.isDocument = false
	d.isInDocument = false
	d.lacksDocument = false
	d.isHeader = false
	d.unquoter.Reset()
	schema, err := d.decodeValue(ctx, record)
	if err == nil && schema != nil && !d.isSampling {
		d.noteRead()
	}
	switch {
	case err != nil:
		return schema, d.nameFrame(err)
	case schema == nil:
		d.tape.Reset(nil, nil)
		return nil, nil
	}
	if d.source.debezium && !schema.learned {
		if schema, err = d.unwrap(ctx, schema); err != nil {
			return nil, err
		}
	}
	if d.source.root != nil && !schema.learned {
		if schema, err = d.enterRoot(ctx, schema); err != nil {
			return nil, err
		}
	}
	if d.source.debezium {
		d.describeChange(schema)
	}
	return schema, nil
}

func (d *Decoder) decodeValue(ctx context.Context, record *Record) (*Schema, error) {
	value := record.Value
	switch {
	case value == nil:
		return nil, nil
	case len(value) > tape.MaxRecordBytes:
		return nil, tape.ErrTooLong
	case d.source.plain != nil:
		return d.decodeWith(d.source.plain, value)
	}
	if header := schemaHeader(record); header != nil && (d.source.registered != nil || d.source.configured == nil) {
		return d.decodeFramed(ctx, header, value, false)
	}
	switch {
	case hasGlueFrame(value) && d.source.readsGlue():
		return d.decodeGlue(ctx, value)
	case d.source.format == Avro && d.source.configured != nil:
		return d.decodeAvro(ctx, value)
	case hasFrame(value): // neither Protobuf nor JSON can start so
		return d.decodeFramed(ctx, value, nil, true)
	case d.source.format == JSON:
		return d.decodeJSON(ctx, value)
	case d.source.configured == nil:
		return nil, errNoSchema
	default:
		return d.decodeProtobuf(ctx, value)
	}
}

// AppendRow appends the row for the record that was last decoded, and reports whether
// some of its data had no column. On error, dst is as it was.
func (d *Decoder) AppendRow(dst []byte, plan *Plan) (_ []byte, unmapped bool, err error) {
	if plan.beast != nil {
		return d.appendAsBeast(dst, plan.beast)
	}
	metadata := d.metadataFor(plan)
	d.tape.Cells[metadata+layout.IndexCell] = tape.Signed(model.Int, int64(d.index))
	return d.writer.Append(dst, plan.plan, &d.tape, 0, metadata)
}

// metadataFor returns the frame that holds the record's metadata columns. Plans that withhold none of it share one.
func (d *Decoder) metadataFor(plan *Plan) int {
	isShared := plan.forward == nil && !plan.withholdsStatement
	if d.metadata != 0 && isShared {
		return d.metadata
	}
	if len(d.tape.Cells) == 0 {
		d.tape.Cells = append(d.tape.Cells, tape.Cell{}) // a record without fields leaves cell 0 free
	}
	frame := row.AddMetadata(&d.tape, &d.common, d.record, plan.forward)
	if d.change.Op != "" {
		d.change.AddTo(&d.tape, frame)
	}
	if plan.withholdsStatement {
		d.withholdStatement(frame)
	}
	if isShared {
		d.metadata = frame
	}
	return frame
}

// Values returns the tape, which always holds the record that was last decoded.
func (d *Decoder) Values() *tape.Tape { return &d.tape }

// IsBadRecord reports whether an error is the record's own fault. After any other error, try the record again later.
func IsBadRecord(err error) bool { return err != nil && fault.Of(err).Class == fault.BadRecord }

func (d *Decoder) decodeWith(schema *Schema, body []byte) (*Schema, error) {
	d.schema = nil
	switch err := schema.compiled.Decode(&d.tape, body); {
	case err == nil:
		d.schema = schema
		return schema, nil
	case isList(err):
		return d.decodeWith(schema.listed(), body)
	case errors.Is(err, csv.ErrNoRows):
		d.isHeader = true
		return nil, nil
	case errors.Is(err, avro.ErrNull):
		return nil, nil
	default:
		d.lastFailure = decodeFailure{schema, err}
		return nil, err
	}
}

// decodeFramed decodes with the schema that a registry's frame names. If isPrefix is set, the body follows the frame.
func (d *Decoder) decodeFramed(ctx context.Context, frame, body []byte, isPrefix bool) (*Schema, error) {
	if d.source.registered == nil {
		return nil, errNoRegistry
	}
	schema, rest, err := d.source.registered.lookup(ctx, frame, d)
	if err != nil {
		return nil, err
	}
	if isPrefix {
		body = rest
	}
	d.frame = frame
	if decoder, isJSON := schema.compiled.(*json.Decoder); isJSON {
		if json.IsNull(body) {
			return nil, nil
		}
		if decoder.ReadsObjects() {
			d.unquoter.Reset()
			body, _ = d.unquoter.Object(body)
		}
	}
	return d.decodeWith(schema, body)
}

// refresh returns the configured schema as it was after the record was fetched. Call it when known does not fit the record.
func (d *Decoder) refresh(ctx context.Context, known *Schema) (*Schema, error) {
	if d.isSampling {
		return known, nil
	}
	return d.source.configured.refreshFor(ctx, known, d.record, d.origin.Received)
}

// decodeProtobuf decodes with the configured schema. If the record has unknown fields, it refreshes that and tries once more.
func (d *Decoder) decodeProtobuf(ctx context.Context, value []byte) (*Schema, error) {
	schema, err := d.source.configured.current(ctx)
	if err != nil {
		return nil, err
	}
	_, refused := d.decodeWith(schema, value)
	if !d.tape.Unknown || refused != nil {
		return schema, refused
	}
	newer, err := d.refresh(ctx, schema)
	if err != nil || newer == schema {
		return newer, err
	}
	return d.decodeWith(newer, value)
}

// decodeAvro tries the configured schema first and the registry second, because bare Avro can start like a frame.
func (d *Decoder) decodeAvro(ctx context.Context, value []byte) (*Schema, error) {
	schema, err := d.source.configured.current(ctx)
	if err != nil {
		return nil, err
	}
	decoded, err := d.decodeConfiguredAvro(schema, value)
	if err == nil {
		return decoded, nil
	}
	// What follows Glue's frame is not framed again.
	if hasFrame(d.record.Value) && d.source.registered != nil {
		framed, frameErr := d.decodeFramed(ctx, value, nil, true)
		if !IsBadRecord(frameErr) {
			return framed, frameErr
		}
	}
	// The producer may use a newer schema than the one that was last read.
	newer, readErr := d.refresh(ctx, schema)
	switch {
	case readErr != nil:
		return nil, readErr
	case newer == schema:
		return nil, err
	default:
		return d.decodeConfiguredAvro(newer, value)
	}
}

func (d *Decoder) decodeConfiguredAvro(schema *Schema, value []byte) (*Schema, error) {
	const singleObjectHeader = 10
	c := d.source.configured
	if len(value) < singleObjectHeader || value[0] != 0xC3 || value[1] != 0x01 {
		decoded, err := d.decodeBare(schema, value, false)
		if err == nil && !c.sawBare.Load() {
			c.sawBare.Store(true)
		}
		return decoded, err
	}
	if known := c.byFingerprint(binary.LittleEndian.Uint64(value[2:])); known != nil {
		if !c.sawSingleObject.Load() {
			c.sawSingleObject.Store(true)
		}
		return d.decodeBare(known, value[singleObjectHeader:], true)
	}
	// Bare Avro can start with the same two bytes. A single object can also decode as bare Avro by chance,
	// so this is tried only if all records so far were bare.
	if c.sawBare.Load() && !c.sawSingleObject.Load() {
		if decoded, err := d.decodeBare(schema, value, false); !IsBadRecord(err) {
			return decoded, err
		}
	}
	return nil, errOtherFingerprint
}

func (d *Decoder) decodeJSON(ctx context.Context, value []byte) (*Schema, error) {
	d.unquoter.Reset()
	record := d.unquoter.Open(value)
	value = record.Body
	if json.IsNull(value) {
		return nil, nil
	}
	if record.Schema != nil {
		schema, err := d.source.envelopes.lookup(record.Schema)
		if err != nil {
			return nil, err
		}
		return d.decodeWith(schema, value)
	}
	if d.source.configured == nil && d.source.debezium {
		return d.decodeBareChange(ctx, value)
	}
	if d.source.configured == nil {
		d.producer.body = value
		return d.decodeSchemaless(ctx, value)
	}
	schema, err := d.source.configured.current(ctx)
	if err != nil {
		return nil, err
	}
	if decoder, isJSON := schema.compiled.(*json.Decoder); isJSON && !decoder.ReadsObjects() {
		value = record.AsSent
	}
	decoded, err := d.decodeWith(schema, value)
	if err != nil || len(d.tape.Unmapped) == 0 || d.source.configured.File == "" {
		return decoded, err
	}
	// Undeclared keys are ordinary in JSON, so the file is read again, but a failure to read it does not hold the record.
	if newer, err := d.refresh(ctx, schema); err == nil && newer != schema {
		return d.decodeWith(newer, value)
	}
	return decoded, ctx.Err()
}
