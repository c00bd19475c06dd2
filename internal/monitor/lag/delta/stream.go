// Package delta measures how far a Spark stream is behind the Delta tables that it reads.
//
// It reads the stream's checkpoint and each table's _delta_log, and writes to neither.
// A reading looks only at the log's newest files and at the stream's place in it,
// so it costs about the same however long the log is.
package delta

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

// Stream is a Spark stream's checkpoint, and the Delta tables that it reads. It is safe for concurrent use.
type Stream struct {
	checkpoint place
	tables     []place
	now        func() time.Time
}

// place is an open folder, with its name for messages.
type place struct {
	bucket.Bucket
	name string
}

// Open does no I/O. The tables may come in any order, and a stream that reads only Kafka has none.
func Open(checkpoint bucket.Location, tables ...bucket.Location) *Stream {
	s := &Stream{checkpoint: open(checkpoint), now: time.Now}
	for _, table := range tables {
		if path.Base(table.Prefix) == logFolder {
			table.Prefix = path.Dir(table.Prefix)
			if table.Prefix == "." {
				table.Prefix = ""
			}
		}
		if !slices.ContainsFunc(s.tables, func(p place) bool { return p.name == nameOf(table) }) {
			s.tables = append(s.tables, open(table))
		}
	}
	return s
}

func open(l bucket.Location) place { return place{bucket.Open(l), nameOf(l)} }

func nameOf(l bucket.Location) string {
	if l.Scheme == "file" {
		return l.Prefix
	}
	return l.String()
}

// Close lets go of the connections.
func (s *Stream) Close() error {
	err := s.checkpoint.Close()
	for _, table := range s.tables {
		err = errors.Join(err, table.Close())
	}
	return err
}

// Read takes one reading. Its error is classed, and includes each source's Err;
// the reading then still holds what is known of the other sources.
func (s *Stream) Read(ctx context.Context) (Reading, error) {
	reading := Reading{Checkpoint: s.checkpoint.name, Sources: []Source{}}
	// The checkpoint comes first, so that a commit in between cannot put the stream ahead of its table.
	progress, err := readProgress(ctx, s.checkpoint)
	if err != nil {
		return reading, err
	}
	reading.Batch = progress.committed
	reading.BatchPending = progress.pending
	started := progress.committed != nil
	if started && !progress.planned.IsZero() {
		reading.ConsumerIdleSeconds = secondsSince(progress.planned, s.now())
	}

	var tables []*table
	var unreadable error
	for _, place := range s.tables {
		if t, err := openTable(ctx, place); err != nil {
			unreadable = errors.Join(unreadable, err)
		} else {
			tables = append(tables, t)
		}
	}
	byID, spare := match(progress.offsets, tables)

	problems := []error{unreadable}
	for _, offset := range progress.offsets {
		source := Source{Kind: offset.kind, State: Unknown, TableID: offset.delta.TableID}
		if !started || offset.absent {
			source.State = NotStarted
		}
		switch t := byID[offset.delta.TableID]; {
		case offset.kind == Kafka && started:
			source.Offsets = offset.kafka
		case offset.kind == Kafka:
			source.Planned = offset.kafka
		case offset.absent:
			source.note("the source has no offset yet")
		case offset.kind == Other:
			source.note("only Delta and Kafka sources are measured")
		case t != nil:
			t.measure(ctx, &source, offset.delta, s.now())
		case unreadable != nil:
			source.fail(Unreadable, unreadable)
		default:
			source.fail(OtherTable, s.noTableFor(source.TableID, spare))
		}
		reading.Sources = append(reading.Sources, source)
		if !slices.ContainsFunc(problems, func(known error) bool { return errors.Is(known, source.Err) }) {
			problems = append(problems, source.Err)
		}
	}
	// A source without an offset may yet turn out to read a spare table.
	open := len(progress.offsets) == 0 || slices.ContainsFunc(progress.offsets, func(o offset) bool { return o.absent })
	if err := errors.Join(problems...); err != nil || len(spare) == 0 || open {
		return reading, err
	}
	return reading, fault.Hold(fault.WrongTable,
		fmt.Errorf("checkpoint %s belongs to another table: none of its sources reads %s", s.checkpoint.name, spare[0]),
		"name only the tables that the stream reads")
}

// match pairs tables with sources by id, and returns the tables that no source reads.
func match(offsets []offset, tables []*table) (byID map[string]*table, spare []*table) {
	byID = map[string]*table{}
	for _, o := range offsets {
		if o.kind == Delta {
			byID[o.delta.TableID] = nil
		}
	}
	for _, t := range tables {
		if paired, read := byID[t.settings.id]; read && paired == nil {
			byID[t.settings.id] = t
		} else {
			spare = append(spare, t)
		}
	}
	var unpaired []string
	for id, t := range byID {
		if t == nil {
			unpaired = append(unpaired, id)
		}
	}
	// A table whose id is lost is paired only where there is no choice.
	if len(unpaired) == 1 && len(spare) == 1 && spare[0].settings.id == "" {
		byID[unpaired[0]] = spare[0]
		spare = nil
	}
	return byID, spare
}

func (s *Stream) noTableFor(id string, spare []*table) error {
	if len(spare) == 0 {
		return fault.Hold(fault.WrongTable, fmt.Errorf("checkpoint %s reads a Delta table that was not named, of id %q", s.checkpoint.name, id),
			"name every table that the stream reads, since a checkpoint does not hold their paths")
	}
	return fault.Hold(fault.WrongTable, fmt.Errorf("checkpoint %s belongs to another table: it reads id %q, not %s", s.checkpoint.name, id, spare[0]),
		"name the table that the stream reads; if the table was dropped and made again, the stream needs a new checkpoint")
}

// malformed is the error for a file that Spark or Delta would not have written.
func (p place) malformed(key string, why error) error {
	return fault.Hold(fault.BadLog, fmt.Errorf("%s/%s: %w", p.name, key, why), "check the path, and that the file was copied whole")
}
