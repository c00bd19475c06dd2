package deadletter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/raw"
)

// fetchTimeout fails a read that has stalled. To end it early instead could miss a mark.
const fetchTimeout = 30 * time.Second

// Read reads the whole topic, up to where it ends now. It joins no group.
func (d *Topic) Read(ctx context.Context, filter Filter, each func(Letter) error) error {
	return read(ctx, d.scan, filter, each)
}

func (d *Topic) scan(ctx context.Context, _ Filter, add func(entry) error) error {
	client, err := cluster.NewClient(d.Cluster, kgo.RequestRetries(3), kgo.KeepControlRecords(), kgo.BrokerMaxReadBytes(1<<30),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxBytes(2<<20), kgo.MaxConcurrentFetches(1))
	if err != nil {
		return err
	}
	defer client.Close()
	starts, ends, err := d.bounds(ctx, kadm.NewClient(client))
	if err != nil || len(ends) == 0 {
		return d.Explain("look at", "Describe", err)
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{d.Topic: starts})
	for len(ends) > 0 {
		wait, cancel := context.WithTimeout(ctx, fetchTimeout)
		fetches := client.PollFetches(wait)
		cancel()
		if err := fetches.Err(); err != nil {
			return d.Explain("read", "Read", err)
		}
		for message := range fetches.RecordsAll() {
			if message.Offset+1 >= ends[message.Partition] {
				delete(ends, message.Partition)
				client.PauseFetchPartitions(map[string][]int32{d.Topic: {message.Partition}})
			}
			e, ours := entryIn(message)
			if !ours {
				continue
			}
			if err := e.check(); err != nil {
				return fmt.Errorf("topic %s/%d offset %d: %w", d.Topic, message.Partition, message.Offset, err)
			}
			if err := add(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// bounds returns where the partitions that hold messages start and end.
func (d *Topic) bounds(ctx context.Context, admin *kadm.Client) (starts map[int32]kgo.Offset, ends map[int32]int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	topics, err := admin.ListTopics(ctx, d.Topic)
	if err = errors.Join(err, topics[d.Topic].Err); cluster.IsMissingTopic(err) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	first, firstErr := admin.ListStartOffsets(ctx, d.Topic)
	last, lastErr := admin.ListEndOffsets(ctx, d.Topic)
	starts = map[int32]kgo.Offset{}
	ends = map[int32]int64{}
	for partition, end := range last[d.Topic] {
		if first[d.Topic][partition].Offset < end.Offset {
			starts[partition] = kgo.NewOffset().AtStart()
			ends[partition] = end.Offset
		}
	}
	return starts, ends, errors.Join(firstErr, lastErr, first.Error(), last.Error())
}

// entryIn passes over the messages of other programs, which may share the topic.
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
	for _, header := range headers[2:] {
		e.headers = append(e.headers, raw.Header{Key: []byte(header.Key), Value: header.Value})
	}
	return e, true
}
