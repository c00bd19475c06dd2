package descriptor

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Op is what a change event says was done. It is empty for any other record.
type Op string

// The operations.
const (
	Create   Op = "create"
	Update   Op = "update"
	Delete   Op = "delete"
	Read     Op = "read" // by a snapshot
	Truncate Op = "truncate"
)

var ops = map[string]Op{"c": Create, "u": Update, "d": Delete, "r": Read, "t": Truncate}

var errNoChange = &fault.Error{
	Class: fault.BadRecord, ID: fault.Undecodable, Cause: textError("the record is no change event of a table, with a known op and a row"),
	Remedy: "leave heartbeat, message and schema topics out, and take envelope off a topic that Debezium has already flattened",
}

// Op returns the operation of the record that was last decoded.
func (d *Decoder) Op() Op { return Op(d.change.Op) }

// changeEvent holds the positions of a Debezium envelope's fields, with -1 for a field that the envelope lacks.
type changeEvent struct {
	op, before, after, source, update, time int
	// row has tags and no fields where the event has a document in a string. Its within is then set.
	row *Schema
}

// changeEvent returns the positions of the envelope's fields, or nil if the schema is not a Debezium envelope.
func (s *Schema) changeEvent() *changeEvent {
	s.unwrapping.Do(func() {
		fields := s.Type().Fields
		at := func(name string) int {
			return slices.IndexFunc(fields, func(f *model.Field) bool { return f.Name == name && !f.Repeated })
		}
		e := &changeEvent{op: at("op"), before: at("before"), after: at("after"), source: at("source"), update: at("updateDescription"), time: at("ts_ms")}
		if e.op < 0 || e.after < 0 {
			return
		}
		after := fields[e.after].Type
		if after.Kind == model.String || after.Kind == model.JSON {
			images := []*model.Field{fields[e.after]}
			if e.before >= 0 {
				images = append(images, fields[e.before])
			}
			e.row = s.below(&model.Type{Kind: model.Record}, images...)
			e.row.within = &rootField{schema: e.row, isText: true}
			s.event = e
		}
		if after.Kind != model.Record {
			return
		}
		if e.before >= 0 && !slices.EqualFunc(fields[e.before].Type.Fields, after.Fields, func(a, b *model.Field) bool { return a.Name == b.Name }) {
			e.before = -1
		}
		e.row = s.below(after, fields[e.after])
		s.event = e
	})
	return s.event
}

// withFields returns a schema for a record that is assembled on the tape from the given fields, any of which may be null.
func (s *Schema) withFields(like *model.Type, fields []*model.Field) *Schema {
	record := *like
	record.Fields = nil
	record.Origin = cmp.Or(like.Origin, like)
	for _, f := range fields {
		nullable := *f
		nullable.Nullable = true
		record.Fields = append(record.Fields, &nullable)
	}
	return &Schema{compiled: s.compiled, learned: s.learned, record: &record, entry: s.entry, key: s.key}
}

// unwrap replaces the event on the tape with its row: as it is after the change, or as it was before a delete.
func (d *Decoder) unwrap(ctx context.Context, envelope *Schema) (*Schema, error) {
	t := &d.tape
	e := envelope.changeEvent()
	if e == nil || t.Cells[e.op].Kind != model.String {
		return nil, errNoChange
	}
	op := ops[string(t.Bytes(t.Cells[e.op]))]
	image := tape.Cell{}
	switch {
	case op == Delete && e.before >= 0:
		image = t.Cells[e.before]
	case op == Delete, op == Truncate:
	case op == "" || t.Cells[e.after].Kind != model.Record && e.row.within == nil:
		return nil, errNoChange
	default:
		image = t.Cells[e.after]
	}
	d.change.Op = string(op)
	d.change.Source = d.change.Source[:0]
	if e.source >= 0 && t.Cells[e.source].Kind != model.Null {
		d.change.Source = t.AppendJSON(d.change.Source, t.Cells[e.source], envelope.Type().Fields[e.source].Type, row.MaxBytes)
	}
	d.eventTime = d.eventTime[:0]
	if e.time >= 0 && t.Cells[e.time].Kind != model.Null {
		d.eventTime = t.AppendJSON(d.eventTime, t.Cells[e.time], envelope.Type().Fields[e.time].Type, row.MaxBytes)
	}
	if e.row.within != nil {
		return d.decodeDocument(ctx, d.documentIn(envelope, e, image))
	}
	t.Reroot(image, len(e.row.Type().Fields))
	return e.row, nil
}

// decodeBareChange cuts the row out of a schemaless event's text, so that its keys are inferred like those of any record.
func (d *Decoder) decodeBareChange(ctx context.Context, event []byte) (*Schema, error) {
	op, image, source, update, time := splitChange(event)
	if op == "" || !jsontext.Value(event).IsValid() {
		return nil, errNoChange
	}
	d.change.Op = string(op)
	d.change.Source = append(d.change.Source[:0], source...)
	d.eventTime = append(d.eventTime[:0], time...)
	switch {
	case bytes.HasPrefix(image, []byte("{")):
		return d.decodeSchemaless(ctx, image)
	case bytes.HasPrefix(image, []byte(`"`)):
		return d.decodeDocument(ctx, documentChange{document: image})
	case isFromMongoDB(source):
		return d.decodeDocument(ctx, documentChange{update: update})
	case op == Delete, op == Truncate:
		return d.decodeSchemaless(ctx, emptyObject)
	default:
		return nil, errNoChange
	}
}

// splitChange returns an event's parts, with the one of before and after that is its row. The operation is empty if it is not known.
func splitChange(event []byte) (op Op, image, source, update, time []byte) {
	var before []byte
	for name, value := range json.Members(event) {
		switch string(name) {
		case "op":
			op = ops[string(bytes.Trim(value, `"`))]
		case "before":
			before = value
		case "after":
			image = value
		case "source":
			source = value
		case "updateDescription":
			update = value
		case "ts_ms":
			time = value
		}
	}
	if op == Delete {
		image = before
	}
	return op, image, source, update, time
}

// positionParts are the members of `source` that place a change in its database's log, in order of weight.
var positionParts = [...]string{"lsn", "commit_lsn", "change_lsn", "event_serial_no", "scn", "file", "pos", "row", "vgtid"}

// describeChange fills in the change's metadata from the event's source, and sets the values that were not sent to null.
func (d *Decoder) describeChange(schema *Schema) {
	var parts [len(positionParts)][]byte
	change := &d.change
	change.Time = tape.Cell{}
	change.Position = change.Position[:0]
	change.Unsent = change.Unsent[:0]
	if d.lacksDocument {
		change.Unsent = append(change.Unsent, "*")
	}
	for name, value := range json.Members(change.Source) {
		if string(name) == "ts_ms" {
			if millis, err := strconv.ParseInt(string(value), 10, 48); err == nil && millis > 0 {
				change.Time = tape.Signed(model.Timestamp, millis*1000)
			}
		} else if at := slices.Index(positionParts[:], string(name)); at >= 0 && string(value) != "null" {
			parts[at] = bytes.Trim(value, `"`)
		}
	}
	for _, part := range parts {
		if len(part) > 0 && len(change.Position) > 0 {
			change.Position = append(change.Position, '/')
		}
		change.Position = append(change.Position, part...)
	}
	for cell, f := range schema.Type().Fields {
		if isUnsent(&d.tape, d.tape.Cells[cell]) {
			d.tape.Cells[cell] = tape.ExplicitNull
			d.unsent = append(d.unsent, cell)
			change.Unsent = append(change.Unsent, f.Name)
		}
	}
}

// LogPosition returns the place of the last change event in its database's log, as a number that rises along the
// log. It is found for PostgreSQL's LSN, Oracle's SCN, MySQL's file and position, and SQL Server's LSN.
func (d *Decoder) LogPosition() (position uint64, found bool) {
	if d.change.Op == "" {
		return 0, false
	}
	first, rest, _ := strings.Cut(string(d.change.Position), "/")
	pair := func(high, low string, base int) (uint64, bool) {
		upper, upperErr := strconv.ParseUint(high, base, 32)
		lower, lowerErr := strconv.ParseUint(low, base, 32)
		return upper<<32 | lower, upperErr == nil && lowerErr == nil
	}
	if dot := strings.LastIndexByte(first, '.'); dot >= 0 { // mysql-bin.000003/154/0
		offset, _, _ := strings.Cut(rest, "/")
		return pair(first[dot+1:], offset, 10)
	}
	if parts := strings.Split(first, ":"); len(parts) == 3 { // 00000027:00000758:0005
		return pair(parts[0], parts[1], 16)
	}
	position, err := strconv.ParseUint(first, 10, 64)
	return position, err == nil
}
