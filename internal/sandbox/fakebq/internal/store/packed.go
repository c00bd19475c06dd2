package store

import (
	"encoding/binary"
	"errors"
	"math"
)

// Unflushed rows wait as a blob: each value is a kind, a varint and, for text and bytes, that many bytes.
const (
	packedNull = iota
	packedBool
	packedInt
	packedFloat
	packedText
	packedBytes
	packedRowEnd
)

var errPacked = errors.New("the stream's unflushed rows are damaged in the file")

func packRows(rows [][]any) (out []byte) {
	head := func(kind byte, n uint64) []byte { return binary.AppendUvarint(append(out, kind), n) }
	for _, values := range rows {
		for _, v := range values {
			switch v := v.(type) {
			case bool:
				var n uint64
				if v {
					n = 1
				}
				out = head(packedBool, n)
			case int64:
				out = head(packedInt, uint64(v))
			case float64:
				out = head(packedFloat, math.Float64bits(v))
			case string:
				out = append(head(packedText, uint64(len(v))), v...)
			case []byte:
				out = append(head(packedBytes, uint64(len(v))), v...)
			default:
				out = head(packedNull, 0)
			}
		}
		out = head(packedRowEnd, 0)
	}
	return out
}

func unpackRows(data []byte) (rows [][]any, err error) {
	var values []any
	for len(data) > 0 {
		kind := data[0]
		n, size := binary.Uvarint(data[1:])
		if size <= 0 {
			return nil, errPacked
		}
		data = data[1+size:]
		if (kind == packedText || kind == packedBytes) && n > uint64(len(data)) {
			return nil, errPacked
		}
		switch kind {
		case packedNull:
			values = append(values, nil)
		case packedBool:
			values = append(values, n != 0)
		case packedInt:
			values = append(values, int64(n))
		case packedFloat:
			values = append(values, math.Float64frombits(n))
		case packedText:
			values = append(values, string(data[:n]))
			data = data[n:]
		case packedBytes:
			values = append(values, data[:n])
			data = data[n:]
		case packedRowEnd:
			if len(values) == 0 {
				rows = append(rows, nil)
			} else {
				rows = append(rows, values)
				values = make([]any, 0, len(values))
			}
		default:
			return nil, errPacked
		}
	}
	return rows, nil
}
