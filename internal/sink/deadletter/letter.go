// Package deadletter keeps the records that cannot become rows, byte for byte.
package deadletter

import (
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
)

// Letter is a record that one output could not take, and why.
type Letter struct {
	Pipeline, Output string
	// Identity tells the output from others of its table or topic, whatever their order. A letter may lack it.
	Identity  string
	Topic     string
	Partition int32
	Record    *raw.Record
	// Clock is its partition's at the record, for an output that ranks changes by it. Otherwise it is zero.
	Clock int64
	// Rows is set where only some of the record's rows are missing.
	Rows    Rows
	ErrorID fault.ID
	Reason  string
	Time    time.Time
	// Stored is zero in a letter that was not read from a store.
	Stored
}

// part is a piece of a letter. Joining the parts' keys, values and headers, in order, gives the record.
type part struct {
	key, value []byte
	headers    []raw.Header
	// continues says that the first header is more of the last one of the part before.
	continues bool
}

// headerOverhead is the most that any store spends on a header besides its bytes. A key counts four times,
// since a table stores one that is not UTF-8 both as it is and with replacement characters.
const headerOverhead, headerKeyWeight = 16, 4

// split cuts a record into parts of at most limit bytes, which must be more than an empty header takes.
func split(record *raw.Record, limit int) []part {
	var parts []part
	key := record.Key
	value := record.Value
	headers := record.Headers
	var begun *raw.Header // what is left of a header that is too big for one part
	for {
		p := part{continues: begun != nil}
		room := limit
		if begun == nil && len(headers) > 0 && headerSize(headers[0]) > limit {
			begun = new(headers[0])
			headers = headers[1:]
		}
		if begun != nil {
			var piece raw.Header
			piece.Key, begun.Key = cut(begun.Key, (room-headerOverhead)/headerKeyWeight)
			piece.Value, begun.Value = cut(begun.Value, room-headerSize(piece))
			p.headers = append(p.headers, piece)
			room -= headerSize(piece)
			if len(begun.Key)+len(begun.Value) == 0 {
				begun = nil
			}
		}
		for begun == nil && len(headers) > 0 && headerSize(headers[0]) <= room {
			p.headers = append(p.headers, headers[0])
			room -= headerSize(headers[0])
			headers = headers[1:]
		}
		p.key, key = cut(key, room)
		p.value, value = cut(value, room-len(p.key))
		parts = append(parts, p)
		if begun == nil && len(key)+len(value)+len(headers) == 0 {
			return parts
		}
	}
}

func headerSize(h raw.Header) int {
	return headerKeyWeight*len(h.Key) + len(h.Value) + headerOverhead
}

// extend appends the next part to p. It appends in place, so nothing else may use the spare capacity of p's slices.
func (p *part) extend(next part) {
	p.key = append(p.key, next.key...)
	p.value = append(p.value, next.value...)
	if next.continues && len(p.headers) > 0 && len(next.headers) > 0 {
		last := &p.headers[len(p.headers)-1]
		more := next.headers[0]
		last.Key = append(last.Key, more.Key...)
		last.Value = append(last.Value, more.Value...)
		next.headers = next.headers[1:]
	}
	p.headers = append(p.headers, next.headers...)
}

// cut splits bytes in two, and keeps nil as nil.
func cut(data []byte, n int) (head, tail []byte) {
	n = min(n, len(data))
	return data[:n], data[n:]
}
