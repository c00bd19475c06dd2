package deadletter

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/weir/weir/internal/record/raw"
)

// A record may be dead-lettered several times, and cut into parts differently each time.
// Each of those is a copy, and only parts of the same copy are joined.
const (
	spoolSchema = `
create table parts (
	output, topic, partition_, offset_, id, made, part_limit, part, parts, packed,
	primary key (output, topic, partition_, offset_, id, made, part_limit, parts, part));
create table marks (id, discards, made, primary key (id, discards)) without rowid`
	addPart   = `insert or ignore into parts values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`
	addMark   = `insert into marks values (?, ?, ?) on conflict do update set made = min(made, excluded.made)`
	listParts = `select p.rowid, p.id, p.made, p.part_limit, p.parts, r.made, d.made from parts p
	left join marks r on r.id = p.id and r.discards = 0 left join marks d on d.id = p.id and d.discards = 1
	order by output, topic, partition_, offset_, p.id, p.made, part_limit, parts, part`
	fetchEntry = `select packed from parts where rowid = ?`
)

// scan gives add a store's entries, in any order and any number of times, but one at a time.
// It may leave out those that the filter does not take, and the bytes unless it asks for them.
type scan func(ctx context.Context, filter Filter, add func(entry) error) error

// spool sorts entries into letters, in a database that SQLite moves to an unnamed file once it outgrows its cache.
type spool struct {
	filter Filter
	tx     *sql.Tx
}

// copyOfLetter lists the parts that were found of one copy, in order.
type copyOfLetter struct {
	made, partLimit int64
	parts           int
	rows            []int64
}

// read implements Read for every store.
func read(ctx context.Context, scan scan, filter Filter, each func(Letter) error) error {
	db, err := sql.Open("sqlite", "")
	if err != nil {
		return spoolError(err)
	}
	defer db.Close()
	filter.Bytes = filter.Bytes || filter.Containing != ""
	s := &spool{filter: filter}
	// One transaction is one connection, and each connection has a database of its own.
	if s.tx, err = db.BeginTx(context.WithoutCancel(ctx), nil); err != nil {
		return spoolError(err)
	}
	defer s.tx.Rollback() //nolint:errcheck // nothing is kept
	if _, err := s.tx.Exec(spoolSchema); err != nil {
		return spoolError(err)
	}
	if err := scan(ctx, filter, s.add); err != nil {
		return err
	}
	return s.deliver(ctx, each)
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sort dead letters in a temporary file: %w; set TMPDIR to a folder with room, or ask for fewer", err)
}

func (s *spool) add(e entry) (err error) {
	switch {
	case !s.filter.takes(&e.label):
	case e.Replayed:
		_, err = s.tx.Exec(addMark, e.ID, e.discards(), e.Time.UnixMicro())
		if err == nil && e.discards() && s.filter.Discarded {
			// The mark stands in for the letter as its oldest copy, since the letter may have been erased.
			_, err = s.tx.Exec(addPart, s.filter.outputOf(&e.label), e.Topic, e.Partition, e.Offset, e.ID, 0, 0, 1, 1, e.pack())
		}
	default:
		if !s.filter.Bytes {
			e.part = part{}
		}
		_, err = s.tx.Exec(addPart, s.filter.outputOf(&e.label), e.Topic, e.Partition, e.Offset, e.ID, e.Time.UnixMicro(), e.PartLimit, e.Part, e.Parts, e.pack())
	}
	return spoolError(err)
}

func (s *spool) deliver(ctx context.Context, each func(Letter) error) error {
	rows, err := s.tx.Query(listParts)
	if err != nil {
		return spoolError(err)
	}
	defer rows.Close()
	var stored Stored
	var copies []copyOfLetter
	flush := func() error {
		discarded := !stored.DiscardedAt.IsZero()
		pending := !discarded && stored.ReplayedAt.IsZero()
		wanted := pending || !s.filter.Pending || discarded && s.filter.Discarded
		if len(copies) == 0 || !wanted {
			return ctx.Err()
		}
		letter, err := s.assemble(stored, copies)
		if err = errors.Join(spoolError(err), ctx.Err()); err != nil || !s.filter.finds(letter) {
			return err
		}
		return each(letter)
	}
	for rows.Next() {
		var row int64
		var id string
		var found copyOfLetter
		var replayed, discarded sql.NullInt64
		if err := rows.Scan(&row, &id, &found.made, &found.partLimit, &found.parts, &replayed, &discarded); err != nil {
			return spoolError(err)
		}
		if id != stored.ID {
			if err := flush(); err != nil {
				return err
			}
			stored = Stored{ID: id, ReplayedAt: timeOfMark(replayed), DiscardedAt: timeOfMark(discarded)}
			copies = nil
		}
		switch last := len(copies) - 1; {
		case last < 0 || copies[last].made != found.made:
			stored.Copies++
			fallthrough
		case copies[last].partLimit != found.partLimit || copies[last].parts != found.parts:
			copies = append(copies, found)
		}
		newest := &copies[len(copies)-1]
		newest.rows = append(newest.rows, row)
	}
	if err := rows.Err(); err != nil {
		return spoolError(err)
	}
	return flush()
}

func timeOfMark(micros sql.NullInt64) time.Time {
	if !micros.Valid {
		return time.Time{}
	}
	return time.UnixMicro(micros.Int64).UTC()
}

// assemble makes a letter of the newest copy that is whole.
func (s *spool) assemble(stored Stored, copies []copyOfLetter) (Letter, error) {
	for _, found := range slices.Backward(copies) {
		rows := found.rows
		if len(rows) != found.parts {
			continue
		}
		if !s.filter.Bytes {
			rows = rows[:1]
		}
		whole, err := s.join(rows)
		if err != nil || !s.filter.Bytes || whole.identify() == stored.ID {
			return s.letterOf(&whole, stored), err
		}
	}
	some, err := s.join(copies[len(copies)-1].rows[:1])
	some.part = part{}
	stored.Broken = true
	return s.letterOf(&some, stored), err
}

func (s *spool) join(rows []int64) (whole entry, err error) {
	for i, row := range rows {
		var packed []byte
		if err := s.tx.QueryRow(fetchEntry, row).Scan(&packed); err != nil {
			return whole, err
		}
		e, err := unpack(packed)
		if err != nil {
			return whole, err
		}
		if i == 0 {
			whole = e
		} else {
			whole.extend(e.part)
		}
	}
	return whole, nil
}

func (s *spool) letterOf(e *entry, stored Stored) Letter {
	stored.Size = e.Size
	return Letter{
		Pipeline: e.Pipeline, Output: s.filter.outputOf(&e.label), Identity: e.Identity, Topic: e.Topic, Partition: e.Partition,
		Record: &raw.Record{Offset: e.Offset, Timestamp: e.Timestamp, Key: e.key, Value: e.value, Headers: e.headers, LeaderEpoch: -1},
		Clock:  e.Clock, Rows: e.Rows, ErrorID: e.ErrorID, Reason: e.Reason, Time: e.Time, Stored: stored,
	}
}
