package verify

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
)

// wholeRecord is how many rows a letter stands for that names none.
const wholeRecord = 1 << 32

// letters holds the dead letters that wait for a replay or were discarded, each as a run of one offset, with the rows that it stands for.
type letters struct {
	spool    spool
	sections map[letterKey]section
	// discarded has the records whose letters were discarded, at whichever output.
	discarded map[recordKey]bool
}

type recordKey struct {
	topic         string
	partition     int32
	offset, stamp int64
}

type letterKey struct {
	output, topic string
	partition     int32
}

func standingLetters(pipeline string) deadletter.Filter {
	return deadletter.Filter{Pipeline: pipeline, Pending: true, Discarded: true}
}

func (l *letters) load(ctx context.Context, store deadletter.Store, pipeline string) error {
	l.sections = map[letterKey]section{}
	l.discarded = map[recordKey]bool{}
	// A record that was read twice can have several letters for one row. Its letters come one after the other.
	var lastKey letterKey
	var last run
	named := map[int32]bool{}
	err := store.Read(ctx, standingLetters(pipeline), func(letter deadletter.Letter) (err error) {
		if letter.Broken {
			return nil // the record cannot come back from it
		}
		key := letterKey{letter.Output, letter.Topic, letter.Partition}
		offset := letter.Record.Offset
		stamp := stampOf(letter.Record)
		if !letter.DiscardedAt.IsZero() && letter.Rows == "" {
			l.discarded[recordKey{letter.Topic, letter.Partition, offset, stamp}] = true
		}
		if key != lastKey || offset != last.first || stamp != last.earliest {
			clear(named)
		}
		lastKey = key
		last = run{first: offset, last: offset, copies: wholeRecord, earliest: stamp, latest: stamp, sum: stamp}
		if _, indexes := letter.Rows.Split(); indexes != nil {
			before := len(named)
			for _, index := range indexes {
				named[index] = true
			}
			last.copies = int64(len(named) - before)
		}
		l.sections[key], err = l.spool.add(l.sections[key], last)
		return err
	})
	if err != nil {
		return fmt.Errorf("read the dead letters: %w", err)
	}
	return nil
}

// letterHasEnded reports whether a bad record is older than the dead letters' retention, or was discarded at another
// output. Calling it missing would have a backfill bring back a letter that was meant to end.
func (a *audit) letterHasEnded(part *partition, record *raw.Record) bool {
	retention := a.Config.DeadLetters.Retention
	hasExpired := retention > 0 && record.Timestamp < a.began.Add(-retention).UnixMilli()
	return hasExpired || a.letters.discarded[recordKey{part.topic, part.number, record.Offset, stampOf(record)}]
}
