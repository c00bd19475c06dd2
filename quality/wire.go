package quality

import (
	"encoding/binary"
	"math"
)

// wire writes or reads a state. The same calls do both, so the two cannot drift apart.
type wire struct {
	data    []byte
	reading bool
	// broken is set once something could not be read. From then on all reads give zero.
	broken bool
}

func (w *wire) fail() {
	w.data = nil
	w.broken = true
}

func (w *wire) integers(values ...*int64) {
	for _, value := range values {
		if !w.reading {
			w.data = binary.AppendVarint(w.data, *value)
			continue
		}
		var n int
		if *value, n = binary.Varint(w.data); n > 0 {
			w.data = w.data[n:]
		} else {
			w.fail()
		}
	}
}

func (w *wire) floats(values ...*float64) {
	for _, value := range values {
		switch {
		case !w.reading:
			w.data = binary.LittleEndian.AppendUint64(w.data, math.Float64bits(*value))
		case len(w.data) < 8:
			w.fail()
		default:
			*value = math.Float64frombits(binary.LittleEndian.Uint64(w.data))
			w.data = w.data[8:]
		}
	}
}

// number writes n or, when reading, returns the stored number, which must be from 0 to most.
func (w *wire) number(n, most int) int {
	value := int64(n)
	w.integers(&value)
	if w.reading && (value < 0 || value > int64(most)) {
		w.fail()
		return 0
	}
	return int(value)
}

func (w *wire) flag(yes bool) bool { return w.number(int(one(yes)), 1) == 1 }

func (w *wire) bytes(value []byte) []byte {
	n := w.number(len(value), max(len(w.data)-1, 0))
	switch {
	case !w.reading:
		w.data = append(w.data, value...)
	case n > len(w.data):
		w.fail()
	default:
		value = w.data[:n]
		w.data = w.data[n:]
	}
	return value
}

func (w *wire) text(value *string) {
	if w.reading {
		*value = string(w.bytes(nil))
	} else {
		w.data = append(binary.AppendVarint(w.data, int64(len(*value))), *value...)
	}
}

func each[T any](w *wire, list *[]T, most int, element func(*T)) {
	n := w.number(len(*list), min(most, len(w.data)))
	if w.reading {
		*list = make([]T, n)
	}
	for i := range *list {
		element(&(*list)[i])
	}
}
