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
			q.row[column] = cellValue(r.Tape, r.Tape.Cells[i], r.Type.Fields[i])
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
		unquoted, _ := jsontext.AppendUnquote(nil, text) // it mends a lone surrogate, the only possible error
		return string(unquoted)
	case '{', '[':
		return string(text)
	default:
		return numberValue(string(text))
	}
}

// fillFromJSON reads the record's own text and not its inferred type, so what a query sees does not depend on earlier records.
func (q *query) fillFromJSON(ctx context.Context, r *record) error {
	text := bytes.TrimSpace(bytes.TrimPrefix(r.Tape.Buffers[tape.InRecord], []byte("\uFEFF")))
	set := func(name string, value []byte) error {
		column, err := q.columnOf(ctx, name)
		// Of two keys that differ in case only, the first to be seen has the column.
		if err == nil && column >= 0 && (q.row[column] == nil || name == q.db.names[column]) {
			q.row[column] = jsonValue(value)
		}
		return err
	}
	if text[0] != '{' {
		return set("value", text)
	}
	q.members.Reset(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := q.members.ReadToken()
	for err == nil && q.members.PeekKind() == '"' {
		var token jsontext.Token
		if token, err = q.members.ReadToken(); err != nil {
			break
		}
		name := token.String()
		var value []byte
		if value, err = q.members.ReadValue(); err == nil {
			if err := set(name, value); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return fault.Record(fault.Undecodable, "the record is not valid JSON")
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
