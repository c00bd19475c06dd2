package check

import (
	"bytes"
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// sortableTime has one width, so that times compare as text.
const sortableTime = "2006-01-02T15:04:05.000000Z"

var errLargeValue = fault.Record(fault.OverLimit, "the fields that the query reads come to more than %d MiB", maxValueBytes>>20)

func (q *query) bind(ctx context.Context, typ *model.Type) (columns []int, err error) {
	columns = q.bindings[typ]
	if columns != nil {
		return columns, nil
	}
	columns = make([]int, len(typ.Fields))
	for i, field := range typ.Fields {
		if columns[i], err = q.columnOf(ctx, field.Name); err != nil {
			return nil, err
		}
	}
	if len(q.bindings) == maxBindings {
		clear(q.bindings)
	}
	q.bindings[typ] = columns
	return columns, nil
}

func (q *query) fillFromTape(ctx context.Context, r *record) error {
	columns, err := q.bind(ctx, r.Type)
	for i, column := range columns {
		if column >= 0 && q.row[column] == nil {
			cell := r.Tape.Cells[i]
			if cell.Kind == model.Number && r.side.Decoding.Format == formatCSV && bytes.ContainsAny(r.Tape.Bytes(cell), ".eE") {
				cell.Kind = model.String // 1.10 keeps its spelling, in case the column turns out to be text
			}
			q.row[column] = cellValue(r.Tape, cell, r.Type.Fields[i])
		}
	}
	return err
}

func cellValue(t *tape.Tape, cell tape.Cell, field *model.Field) any {
	switch cell.Kind {
	case model.Null:
		if field.Repeated && !field.Type.MapEntry {
			return "[]"
		}
		return nil
	case model.Bool, model.Int:
		return cell.Int()
	case model.Float:
		return cell.Float()
	case model.Uint, model.Decimal, model.Number:
		return numberValue(string(t.AppendText(nil, cell)))
	case model.Timestamp, model.DateTime:
		return time.UnixMicro(cell.Int()).UTC().Format(sortableTime)
	case model.Bytes:
		return append([]byte{}, t.Bytes(cell)...)
	case model.JSON:
		return jsonValue(bytes.TrimSpace(t.Bytes(cell)))
	case model.Record, model.List:
		return string(t.AppendJSON(nil, cell, field.Type, maxValueBytes))
	default:
		return string(t.AppendText(nil, cell))
	}
}

// numberValue keeps a whole number that is too large for SQLite as text, where it stays distinct.
func numberValue(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	f, _ := strconv.ParseFloat(text, 64)
	if !strings.ContainsAny(text, ".eE") || math.IsInf(f, 0) {
		return text
	}
	return f
}

// jsonValue converts JSON, which must be valid, to a value for SQLite.
func jsonValue(text []byte) any {
	switch text[0] {
	case 'n':
		return nil
	case 't':
		return int64(1)
	case 'f':
		return int64(0)
	case '"':
		if bytes.IndexByte(text, '\\') < 0 {
			return string(text[1 : len(text)-1])
		}
		unquoted, _ := jsontext.AppendUnquote(nil, text) // it mends a lone surrogate, the only possible error
		return string(unquoted)
	case '{', '[':
		return string(text)
	default:
		return numberValue(string(text))
	}
}

// jsonKey is the column of a key, or -1. Of two keys that differ in case only, the first to be seen owns the column.
type jsonKey struct {
	column int
	owns   bool
}

var (
	errNotJSON  = fault.Record(fault.Undecodable, "the record is not valid JSON")
	lenientJSON = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

func (q *query) keyOf(ctx context.Context, quoted []byte) (key jsonKey, err error) {
	key, known := q.keys[string(quoted)]
	if known {
		return key, nil
	}
	name := jsonValue(quoted).(string)
	if key.column, err = q.columnOf(ctx, name); err != nil {
		return key, err
	}
	key.owns = key.column >= 0 && name == q.db.names[key.column]
	if len(q.keys) < maxBindings && len(quoted) < 100 {
		q.keys[string(quoted)] = key
	}
	return key, nil
}

// fillFromJSON reads the record's own text and not its inferred type, so what a query sees does not depend on earlier records.
func (q *query) fillFromJSON(ctx context.Context, r *record) error {
	text := bytes.TrimSpace(bytes.TrimPrefix(r.Tape.Buffers[tape.InRecord], []byte("\uFEFF")))
	if text[0] != '{' {
		column, err := q.columnOf(ctx, "value")
		if err == nil && column >= 0 {
			q.row[column] = jsonValue(text)
		}
		return err
	}
	q.json = *bytes.NewBuffer(text)
	q.members.Reset(&q.json, lenientJSON...)
	_, _ = q.members.ReadToken() // it is the brace
	for q.members.PeekKind() == '"' {
		name, err := q.members.ReadValue()
		if err != nil {
			return errNotJSON
		}
		key, err := q.keyOf(ctx, name)
		if err != nil {
			return err
		}
		value, err := q.members.ReadValue()
		if err != nil {
			return errNotJSON
		}
		if key.owns || key.column >= 0 && q.row[key.column] == nil {
			q.row[key.column] = jsonValue(value)
		}
	}
	if _, err := q.members.ReadToken(); err != nil || q.members.InputOffset() != int64(len(text)) {
		return errNotJSON
	}
	return nil
}

func coordinate(r *record, index int) any {
	switch {
	case index == 0:
		return int64(r.Partition)
	case index == 1:
		return r.Record.Offset
	case r.Record.HasTimestamp():
		return time.UnixMilli(r.Record.Timestamp).UTC().Format(sortableTime)
	default:
		return nil
	}
}
