package deadletter

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
)

const (
	// format is the version of what every store holds. A reader stops at a later one.
	format         = 1
	maxReasonBytes = 2048
	// discardedReason is the reason in the mark of a letter that was discarded. To a reader that
	// does not know it the letter looks replayed, so it is not sent again either.
	discardedReason = "discarded"
)

// entry is one row, message or line of a store. It is a part of a letter, or a mark that says that a letter was replayed or discarded.
type entry struct {
	label
	part
}

// label is all that an entry holds besides the record's bytes. Its JSON is a stored format.
type label struct {
	Format    int    `json:"format"`
	ID        string `json:"letter_id"`
	Replayed  bool   `json:"replayed,omitempty"`
	Pipeline  string `json:"pipeline"`
	Output    string `json:"output"`
	Identity  string `json:"output_identity,omitempty"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Timestamp is the record's, in milliseconds, or -1.
	Timestamp int64     `json:"timestamp_ms"`
	Clock     int64     `json:"clock_ms,omitempty"`
	Rows      Rows      `json:"rows,omitempty"`
	Time      time.Time `json:"time"`
	ErrorID   fault.ID  `json:"error_id,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Size      int64     `json:"size,omitempty"`
	Part      int       `json:"part,omitempty"`
	Parts     int       `json:"parts,omitempty"`
	// PartLimit is set where the limit can change. Parts fit together only if it is the same.
	PartLimit int  `json:"part_limit,omitempty"`
	Continues bool `json:"continues_header,omitempty"`
}

func labelOf(letter Letter, at time.Time) label {
	l := label{
		Format: format, Pipeline: letter.Pipeline, Output: letter.Output, Topic: letter.Topic, Partition: letter.Partition,
		Offset: letter.Record.Offset, Timestamp: -1, Time: at.UTC().Truncate(time.Microsecond),
	}
	if letter.Record.HasTimestamp() {
		l.Timestamp = letter.Record.Timestamp
	}
	return l
}

// entryOf returns a letter in one part, whatever its size.
func entryOf(letter Letter) entry {
	record := letter.Record
	e := entry{labelOf(letter, letter.Time), part{key: record.Key, value: record.Value, headers: record.Headers}}
	e.Identity = letter.Identity
	e.Clock = letter.Clock
	e.Rows = letter.Rows
	e.ErrorID = letter.ErrorID
	e.Reason = strings.ToValidUTF8(letter.Reason[:min(len(letter.Reason), maxReasonBytes)], "?")
	e.ID = e.identify()
	e.Part = 1
	e.Parts = 1
	for field := range e.fields {
		e.Size += int64(len(field))
	}
	return e
}

func markOf(letter Letter, at time.Time) entry {
	e := entry{label: labelOf(letter, at)}
	e.ID = letter.ID
	e.Replayed = true
	if !letter.DiscardedAt.IsZero() {
		e.Reason = discardedReason
		e.Identity = letter.Identity
		e.Rows = letter.Rows
	}
	return e
}

func (l *label) discards() bool { return l.Replayed && l.Reason == discardedReason }

// cutUp returns a whole entry in parts of at most limit bytes. A mark stays as it is.
func (e entry) cutUp(limit int) []entry {
	if e.Replayed {
		return []entry{e}
	}
	parts := split(&raw.Record{Key: e.key, Value: e.value, Headers: e.headers}, limit)
	entries := make([]entry, len(parts))
	for i, p := range parts {
		entries[i] = entry{e.label, p}
		entries[i].Part = i + 1
		entries[i].Parts = len(parts)
		entries[i].Continues = p.continues
	}
	return entries
}

// identify hashes the record together with its topic, partition and offset. The offset alone is not
// enough, because a topic that was recreated or truncated uses an offset twice.
func (e *entry) identify() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\n%s\n%s\n%d\n%d\n%d\n", e.Pipeline, e.lastingName(), e.Topic, e.Partition, e.Offset, e.Timestamp)
	// So a reader that knows nothing of rows finds such a letter broken, and does not replay the whole record.
	hash.Write([]byte(e.Rows))
	var length []byte
	for field := range e.fields {
		length = appendLength(length[:0], field)
		hash.Write(length)
		hash.Write(field)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// lastingName names the output without its place among others of its table or topic, so that
// one output's mark never covers the letter of another that has since taken that place.
func (l *label) lastingName() string {
	own, _, hasTwins := strings.Cut(l.Identity, ",")
	if !hasTwins {
		return l.Output
	}
	destination, _, _ := strings.Cut(l.Output, "#")
	return destination + "#" + own
}

// fields yields the key, the value, and each header's key and value.
func (p *part) fields(yield func([]byte) bool) {
	if !yield(p.key) || !yield(p.value) {
		return
	}
	for _, header := range p.headers {
		key := header.Key
		if key == nil {
			key = []byte{} // Kafka has no null there
		}
		if !yield(key) || !yield(header.Value) {
			return
		}
	}
}

// appendLength appends 0 for null and otherwise the length plus one, so that null differs from empty.
func appendLength(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0)
	}
	return binary.AppendUvarint(dst, uint64(len(field))+1)
}

func (l *label) json() []byte {
	text, _ := json.Marshal(l) // only a time past the year 9999 could fail
	return text
}

// pack returns an entry as bytes, for this process alone to unpack.
func (e *entry) pack() []byte {
	text := e.json()
	size := len(text) + binary.MaxVarintLen32
	for field := range e.fields {
		size += len(field) + binary.MaxVarintLen32
	}
	packed := append(appendLength(make([]byte, 0, size), text), text...)
	for field := range e.fields {
		packed = append(appendLength(packed, field), field...)
	}
	return packed
}

// unpack returns an entry that shares packed's memory.
func unpack(packed []byte) (e entry, err error) {
	next := func() (field []byte) {
		length, n := binary.Uvarint(packed)
		packed = packed[n:]
		if length > 0 {
			field = packed[: length-1 : length-1]
			packed = packed[length-1:]
		}
		return field
	}
	err = json.Unmarshal(next(), &e.label)
	e.key = next()
	e.value = next()
	e.continues = e.Continues
	for len(packed) > 0 {
		e.headers = append(e.headers, raw.Header{Key: next(), Value: next()})
	}
	return e, err
}

// packing implements Encode and EncodeMark for the stores that convert entries to their stored form only as they write them.
type packing struct{}

// Encode appends a letter as one row.
func (packing) Encode(rows [][]byte, letter Letter) [][]byte {
	e := entryOf(letter)
	return append(rows, e.pack())
}

// EncodeMark appends a mark.
func (packing) EncodeMark(rows [][]byte, letter Letter, at time.Time) [][]byte {
	e := markOf(letter, at)
	return append(rows, e.pack())
}

// check refuses a label that this version could misread.
func (l *label) check() error {
	switch {
	case l.Format > format:
		return fmt.Errorf("it has format %d, and this version of weir reads only %d; use a newer one", l.Format, format)
	case l.Format < 1, l.ID == "", !l.Replayed && (l.Part < 1 || l.Part > l.Parts):
		return fmt.Errorf("it is not a dead letter of format %d; move it away", format)
	}
	return nil
}
