package deadletter

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/worker"
)

// Store is where a pipeline's letters go, and come back from.
type Store interface {
	// Destination writes the rows that Encode and EncodeMark make. It never rejects
	// one: what the store will not take is a hold.
	worker.Destination
	// Name is the table, the topic or the URL.
	Name() string
	// Encode appends a letter's rows. It does no I/O.
	Encode(rows [][]byte, letter Letter) [][]byte
	// EncodeMark appends the row which says that a letter, as Read gave it, was replayed.
	// If the letter's DiscardedAt is set, the row says that it was discarded.
	EncodeMark(rows [][]byte, letter Letter, at time.Time) [][]byte
	// Prepare creates what is missing. The first Write does so too.
	Prepare(ctx context.Context) error
	// Check says why the store could not take letters, as far as that shows without changing it.
	Check(ctx context.Context) error
	// Read calls each once for every letter that the filter takes, however often it was
	// stored, in order of output, topic, partition and offset. It stops at each's first error.
	//
	// The store is read to its end before the first call, so each may write to it. A
	// store that does not exist yet is empty. Memory holds one record at a time, and the
	// rest waits in a temporary file.
	Read(ctx context.Context, filter Filter, each func(Letter) error) error
	// Expire applies the retention, if there is one, to a store that exists.
	Expire(ctx context.Context) error
	// Erase deletes every copy of some of a pipeline's letters, by their IDs. It keeps their marks.
	Erase(ctx context.Context, pipeline string, ids map[string]bool) error
	// Close lets go of connections.
	Close() error
}

// Filter chooses letters. Except for Pipeline, a field that is zero matches every letter.
type Filter struct {
	Pipeline, Output, Topic string
	ErrorID                 fault.ID
	// From and To bound when a letter was made, and To is left out. Marks count whenever they were made.
	From, To time.Time
	// IDs are those of Stored.
	IDs []string
	// Containing is looked for in each record's key, value and headers. A broken letter cannot be ruled out, so it matches.
	Containing string
	// Pending leaves out the letters that were replayed or discarded.
	Pending bool
	// Discarded adds every letter that was discarded, even with Pending. One that has been erased has no bytes.
	Discarded bool
	// Bytes asks for each record's key, value and headers. Without it a record has only its offset and timestamp.
	Bytes bool
	// Rename, if set, returns what a letter's output is called now. Output, the order and the letters that are read then go by that name.
	Rename func(output, identity string) string
}

func (f Filter) outputOf(l *label) string {
	if f.Rename == nil {
		return l.Output
	}
	return f.Rename(l.Output, l.Identity)
}

func (f Filter) takes(l *label) bool {
	switch {
	case l.Pipeline != f.Pipeline, f.Topic != "" && l.Topic != f.Topic:
		return false
	case l.Replayed: // its output may have had another name when it was made
		return true
	case f.Output != "" && f.outputOf(l) != f.Output, len(f.IDs) > 0 && !slices.Contains(f.IDs, l.ID):
		return false
	}
	return (f.ErrorID == "" || l.ErrorID == f.ErrorID) && !l.Time.Before(f.From) && (f.To.IsZero() || l.Time.Before(f.To))
}

// finds reports whether a letter that was read with its bytes has what the filter looks for.
func (f Filter) finds(letter Letter) bool {
	if f.Containing == "" || letter.Broken {
		return true
	}
	whole := part{key: letter.Record.Key, value: letter.Record.Value, headers: letter.Record.Headers}
	for field := range whole.fields {
		if bytes.Contains(field, []byte(f.Containing)) {
			return true
		}
	}
	return false
}

// Stored is what Read adds to a letter. The letter's reason and time are those of its newest copy.
type Stored struct {
	// ID is the same for every copy, and differs for another record at the same offset.
	ID string
	// Copies counts the times that the record was dead-lettered, within the filter.
	Copies int
	// Size counts the bytes of the key, the value and the headers.
	Size int64
	// ReplayedAt and DiscardedAt are zero until the letter has a mark of that kind.
	ReplayedAt, DiscardedAt time.Time
	// Broken says that no copy has all of its parts or, with Filter.Bytes, that none joins
	// to the record that ID names. The store does not hold that record, and gives no bytes.
	Broken bool
}
