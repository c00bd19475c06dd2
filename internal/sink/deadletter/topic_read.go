package deadletter

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
)

// fetchTimeout fails a read that has stalled. Returning what was read so far could miss the mark of a replayed letter.
const fetchTimeout = 30 * time.Second

// Read reads the whole topic, up to where it ends now. It joins no group.
func (d *Topic) Read(ctx context.Context, filter Filter, each func(Letter) error) error {
	return read(ctx, d.scan, filter, each)
}

func (d *Topic) scan(ctx context.Context, _ Filter, add func(entry) error) error {
	return d.eachMessage(ctx, func(message *kgo.Record) error {
		e, ours := entryIn(message)
		if !ours {
			return nil
		}
		if err := e.check(); err != nil {
			return fmt.Errorf("topic %s/%d offset %d: %w", d.Topic, message.Partition, message.Offset, err)
		}
		return add(e)
	})
}

// eachMessage reads the topic up to where it ends now, each partition in order.
func (d *Topic) eachMessage(ctx context.Context, each func(*kgo.Record) error) error {
	client, err := cluster.NewClient(d.Cluster, kgo.RequestRetries(3), kgo.KeepControlRecords(), kgo.BrokerMaxReadBytes(1<<30),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxBytes(2<<20), kgo.MaxConcurrentFetches(1))
	if err != nil {
		return err
	}
	defer client.Close()
	look, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	ranges, _, err := cluster.Ranges(look, client, d.Topic, cluster.ReadUncommitted)
	if cluster.IsMissingTopic(err) && ranges == nil {
		return nil
	} else if err != nil {
		return d.Explain("look at", "Describe", err)
	}
	for message, err := range cluster.ReadRanges(ctx, client, d.Topic, ranges, func() time.Duration { return fetchTimeout }) {
		if err != nil {
			return d.Explain("read", "Read", err)
		}
		if message.Attrs.IsControl() {
			continue
		}
		if err := each(message); err != nil {
			return err
		}
	}
	return nil
}

// entryIn returns the entry in a message. ours is false for a message of another program, which may share the topic.
func entryIn(message *kgo.Record) (e entry, ours bool) {
	headers := message.Headers
	if len(headers) == 0 || headers[0].Key != labelHeader {
		return e, false
	}
	var l messageLabel
	err := json.Unmarshal(headers[0].Value, &l)
	e.label = l.label
	if l.Format > format {
		return e, true
	}
	if err != nil || l.check() != nil || len(headers) < 2 || headers[1].Key != keyHeader {
		return e, false
	}
	e.key = headers[1].Value
	if !l.NullValue {
		e.value = message.Value
	}
	e.headers = cluster.RawHeaders(headers[2:])
	return e, true
}
