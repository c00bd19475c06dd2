package verify

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
)

// letters holds the dead letters that wait for a replay or were discarded, each as a run of one.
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
		l.sections[key], err = l.spool.add(l.sections[key], run{first: offset, last: offset, copies: 1, earliest: stamp, latest: stamp, sum: stamp})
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
