package deadletter

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
)

// expirySettings make Kafka delete a topic's messages. It deletes only whole segments, so each spans a day at most.
func expirySettings(retention time.Duration) map[string]*string {
	return map[string]*string{
		"retention.ms": new(strconv.FormatInt(retention.Milliseconds(), 10)),
		"segment.ms":   new(strconv.FormatInt((24 * time.Hour).Milliseconds(), 10)),
	}
}

// Expire sets the topic's retention.
func (d *Topic) Expire(ctx context.Context) error {
	if d.retention == 0 {
		return nil
	}
	return d.SetRetention(ctx, expirySettings(d.retention), d.requireOnlyLetters)
}

func (d *Topic) requireOnlyLetters(ctx context.Context) error {
	return d.eachMessage(ctx, func(message *kgo.Record) error {
		if _, ours := entryIn(message); ours {
			return nil
		}
		return fmt.Errorf("topic %s/%d has another program's message at offset %d, which would expire too; "+
			"name another topic under dead_letters, or give it that retention.ms and a segment.ms of one day yourself", d.Topic, message.Partition, message.Offset)
	})
}

// Erase works around Kafka, which can delete only from the start of a log. In each partition it
// writes the other messages up to the last erased one again, and then deletes all up to there.
func (d *Topic) Erase(ctx context.Context, _ string, ids map[string]bool) error {
	erases := func(message *kgo.Record) bool {
		e, ours := entryIn(message)
		return ours && !e.Replayed && ids[e.ID]
	}
	var cuts kadm.Offsets
	firstForeign := map[int32]int64{}
	err := d.eachMessage(ctx, func(message *kgo.Record) error {
		_, ours := entryIn(message)
		foreign, hasForeign := firstForeign[message.Partition]
		switch {
		case !ours && !hasForeign:
			firstForeign[message.Partition] = message.Offset
		case erases(message) && hasForeign:
			return fmt.Errorf("topic %s/%d has another program's message at offset %d, which erasing would delete too; "+
				"delete the records with Kafka's own tools", d.Topic, message.Partition, foreign)
		case erases(message):
			cuts.AddOffset(d.Topic, message.Partition, message.Offset+1, -1)
		}
		return nil
	})
	if err != nil || len(cuts) == 0 {
		return err
	}
	err = d.writeAgain(ctx, func(message *kgo.Record) bool {
		cut, found := cuts.Lookup(d.Topic, message.Partition)
		return found && message.Offset < cut.At && !erases(message)
	})
	if err != nil {
		return err
	}
	client, err := cluster.NewClient(d.Cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	deleted, err := kadm.NewClient(client).DeleteRecords(ctx, cuts)
	return d.Explain("delete from", "Delete", cmp.Or(err, deleted.Error()))
}

// writeAgain appends a copy of the wanted messages. A reader takes identical messages for one.
func (d *Topic) writeAgain(ctx context.Context, wanted func(*kgo.Record) bool) error {
	const batchBytes = 4 << 20
	var batch []*kgo.Record
	size := 0
	flush := func() error {
		err := d.Outbox.Write(ctx, func(int) ([]*kgo.Record, error) { return batch, nil })
		batch = nil
		size = 0
		return err
	}
	err := d.eachMessage(ctx, func(message *kgo.Record) error {
		if !wanted(message) {
			return nil
		}
		batch = append(batch, &kgo.Record{Key: message.Key, Value: message.Value, Headers: message.Headers, Timestamp: message.Timestamp})
		size += len(message.Value)
		for _, header := range message.Headers {
			size += len(header.Value)
		}
		if size < batchBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
