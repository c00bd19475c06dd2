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
}

type letterKey struct {
	output, topic string
	partition     int32
}

func (l *letters) load(ctx context.Context, store deadletter.Store, pipeline string) error {
	l.sections = map[letterKey]section{}
	err := store.Read(ctx, deadletter.Filter{Pipeline: pipeline, Pending: true, Discarded: true}, func(letter deadletter.Letter) (err error) {
		if letter.Broken {
			return nil // the record cannot come back from it
		}
		key := letterKey{letter.Output, letter.Topic, letter.Partition}
		offset := letter.Record.Offset
		stamp := stampOf(letter.Record)
		rows := int64(wholeRecord)
		if _, indexes := letter.Rows.Split(); indexes != nil {
			rows = int64(len(indexes))
		}
		l.sections[key], err = l.spool.add(l.sections[key], run{first: offset, last: offset, copies: rows, earliest: stamp, latest: stamp, sum: stamp})
		return err
	})
	if err != nil {
		return fmt.Errorf("read the dead letters: %w", err)
	}
	return nil
}

// letterMayHaveExpired reports whether a bad record is older than the dead letters' retention. Calling
// it missing would have a backfill bring back a letter that was meant to end.
func (a *audit) letterMayHaveExpired(record *raw.Record) bool {
	retention := a.Config.DeadLetters.Retention
	return retention > 0 && record.Timestamp < a.began.Add(-retention).UnixMilli()
}
