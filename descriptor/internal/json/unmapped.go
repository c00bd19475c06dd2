package json

import (
	"bytes"
	"strconv"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var errMuchUnmapped = fault.Record(fault.OverLimit, "the record's data with no field comes to more than %d MiB", tape.MaxRecordBytes>>20)

// place is where a value is in its object or array: at a field, or else a key, or
// else an index. The tape's Path leads to that object or array.
type place struct {
	field *field
	key   tape.Cell
	index int
	// inRoot says that nothing comes before it in a path. An empty Path does not: a key may be empty.
	inRoot bool
}

func (p *place) appendTo(dst []byte, t *tape.Tape) []byte {
	if p.field == nil && p.key.Kind == model.Null {
		return append(strconv.AppendInt(append(dst, '['), int64(p.index), 10), ']')
	}
	if !p.inRoot {
		dst = append(dst, '.')
	}
	if p.field != nil {
		return model.AppendPathName(dst, p.field.name)
	}
	return model.AppendPathName(dst, t.Bytes(p.key))
}

// unknownKey reads the value of a key that is not a field of the object. It skips a null or an empty
// array, which give no column a type and leave nothing to rescue.
func (s *scanner) unknownKey(n *node, at *place) error {
	t := s.tape
	cell, err := s.whole()
	if err != nil {
		return err
	}
	if !t.Unknown && s.learner != nil {
		name := t.Bytes(at.key)
		t.Unknown = s.sawScalar && s.learner.wants(n, name) || n.awaits(name, t)
	}
	value := t.Bytes(cell)
	if value[0] == 'n' || value[0] == '[' && len(bytes.TrimSpace(value[1:])) == 1 {
		return nil
	}
	return s.rescue(at, value)
}

func (s *scanner) rescue(at *place, value []byte) error {
	t := s.tape
	path := at.appendTo(t.Path, t)
	t.Path = path[:len(t.Path)]
	t.BeginUnmapped(path)
	// Each member repeats its path, so a small record can come to a great deal.
	t.Unmapped = append(t.Unmapped, value...)
	if len(t.Unmapped) > tape.MaxRecordBytes {
		return errMuchUnmapped
	}
	return nil
}
