package committer

import (
	"context"
	"errors"
	"slices"
)

// Mark counts rows that were appended to a stream, where they stay invisible until
// they are published. A stream's rows must be in the order of their records.
type Mark struct {
	// Stream is the Publisher's name for it, in printable ASCII without spaces, commas or colons.
	Stream string
	Rows   int64
}

// Staged starts the name of a stream that only a reader of version 2 of the commit's metadata can publish.
const Staged = "@"

// marks holds at most one mark for each stream.
type marks []Mark

func (ms marks) rows(stream string) int64 {
	if i := slices.IndexFunc(ms, func(m Mark) bool { return m.Stream == stream }); i >= 0 {
		return ms[i].Rows
	}
	return 0
}

func (ms marks) plus(more []Mark) marks {
	for _, mark := range more {
		if i := slices.IndexFunc(ms, func(m Mark) bool { return m.Stream == mark.Stream }); i >= 0 {
			ms[i].Rows += mark.Rows
		} else if mark.Rows > 0 {
			ms = append(ms, mark)
		}
	}
	return ms
}

// beyond returns what all counts more than ms does, for each stream.
func (ms marks) beyond(all []Mark) []Mark {
	if len(ms) == 0 {
		return all
	}
	rest := marks(nil).plus(all)
	for i := range rest {
		rest[i].Rows -= ms.rows(rest[i].Stream)
	}
	return slices.DeleteFunc(rest, func(m Mark) bool { return m.Rows == 0 })
}

// Intent is a promise that is stored with a commit: once these streams are published,
// every record below Next is visible. Whoever owns the partition next must keep it.
type Intent struct {
	// From is the offset that it was committed with.
	From int64
	Next Position
	// Streams says how many of each stream's first rows to publish.
	Streams []Mark
}

// Publisher makes the rows of streams visible.
type Publisher interface {
	// Publish returns nil only if a stream's first rows are visible. It may be repeated.
	Publish(ctx context.Context, stream string, rows int64) error
	// Retire tries to end a stream, and reports no failure. Nothing can be published from the stream afterwards.
	Retire(ctx context.Context, stream string)
}

// ErrStreamLost is in a Publisher's error when the stream's rows can never be published.
var ErrStreamLost = errors.New("the stream is lost")

// ErrPending is a Publisher's answer while publishing takes its ordinary course. It is asked again later.
var ErrPending = errors.New("the rows are not visible yet")

// Errors of a Store after which this member must commit nothing more.
var (
	// ErrUnanswered marks a commit that got no answer. It may still land, and overwrite a later commit.
	ErrUnanswered = errors.New("the commit got no answer")
	// ErrFenced marks a member that is not the one to which the partition was assigned.
	ErrFenced = errors.New("this member is no longer the partition's owner")
)

// Replay asks for the records below Until to be delivered again, but only to the destinations of the Lost streams.
type Replay struct {
	Until int64
	Lost  []string
}
