package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic is a topic of this test's own.
type Topic struct {
	Name       string
	Partitions int

	rig      *Rig
	producer *kgo.Client
}

// Sent is an event that Kafka has taken, and where it put it.
type Sent struct {
	ID        int64
	Partition int32
	Offset    int64
}

// Producer returns a client that writes to the partition which each record names.
func (r *Rig) Producer(options ...kgo.Opt) *kgo.Client {
	r.tb.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.Broker), kgo.DisableClientMetrics(), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		// A new topic takes a moment to be known.
		kgo.MetadataMinAge(100 * time.Millisecond), kgo.UnknownTopicRetries(-1),
		kgo.ProducerLinger(0), kgo.MaxBufferedRecords(100_000),
	}, options...)...)
	r.must(err)
	r.tb.Cleanup(client.Close)
	return client
}

// Topic creates a topic.
func (r *Rig) Topic(partitions int) *Topic {
	r.tb.Helper()
	return r.Topics(1, partitions)[0]
}

// Topics creates topics in one request. Their names are the rig's, an underscore and a number.
func (r *Rig) Topics(count, partitions int) []*Topic {
	r.tb.Helper()
	topics := make([]*Topic, count)
	names := make([]string, count)
	for i := range topics {
		names[i] = fmt.Sprintf("%s_%d", r.Name, r.serial.Add(1))
		topics[i] = &Topic{Name: names[i], Partitions: partitions, rig: r, producer: r.producer}
	}
	// Kafka would otherwise delete a record with an old timestamp.
	created, err := r.Admin.CreateTopics(r.tb.Context(), int32(partitions), 1, map[string]*string{"retention.ms": new("-1")}, names...)
	r.must(errors.Join(err, created.Error()))
	for _, t := range topics {
		t.Ends() // answered once every partition has a leader
	}
	return topics
}

// Through returns the same topic, written to by another of the rig's producers.
func (t *Topic) Through(producer *kgo.Client) *Topic {
	other := *t
	other.producer = producer
	return &other
}

// Produce writes records to the partitions that they name, and fills in their offsets.
func (t *Topic) Produce(records ...*kgo.Record) {
	t.rig.tb.Helper()
	for _, record := range records {
		record.Topic = t.Name
	}
	ctx, cancel := context.WithTimeout(t.rig.tb.Context(), t.rig.Patience)
	defer cancel()
	t.rig.must(t.producer.ProduceSync(ctx, records...).FirstErr())
}

// Send writes count events, to each partition in turn. No two of a rig's events have the same ID.
func (t *Topic) Send(count int) []Sent {
	t.rig.tb.Helper()
	now := time.Now()
	return t.SendEach(count, func(id int64) *kgo.Record {
		return &kgo.Record{Value: Event{ID: id, Name: "an event", Amount: float64(id) / 4, CreatedAt: now}.Encode()}
	})
}

// SendEach is Send for records of the caller's making, each of which should carry its id.
func (t *Topic) SendEach(count int, record func(id int64) *kgo.Record) []Sent {
	t.rig.tb.Helper()
	const atOnce = 50_000
	sent := make([]Sent, 0, count)
	for len(sent) < count {
		records := make([]*kgo.Record, min(atOnce, count-len(sent)))
		first := t.rig.lastID.Add(int64(len(records))) - int64(len(records)) + 1
		for i := range records {
			id := first + int64(i)
			records[i] = record(id)
			records[i].Partition = int32(id % int64(t.Partitions))
		}
		t.Produce(records...)
		for i, r := range records {
			sent = append(sent, Sent{first + int64(i), r.Partition, r.Offset})
		}
	}
	return sent
}

// Ends returns each partition's high watermark.
func (t *Topic) Ends() []int64 {
	t.rig.tb.Helper()
	ends := make([]int64, t.Partitions)
	t.rig.Await(func() error {
		listed, err := t.rig.Admin.ListEndOffsets(t.rig.tb.Context(), t.Name)
		for i := range ends {
			end, found := listed.Lookup(t.Name, int32(i))
			ends[i] = end.Offset
			err = errors.Join(err, end.Err, Want(found, "%s/%d has no end offset", t.Name, i))
		}
		return err
	})
	return ends
}

// Committed returns the offset of the rig's group in each partition, or -1 where it has none.
func (t *Topic) Committed() []int64 {
	t.rig.tb.Helper()
	var fetched kadm.OffsetResponses
	t.rig.Await(func() (err error) {
		if fetched, err = t.rig.Admin.FetchOffsets(t.rig.tb.Context(), t.rig.Group); errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return errors.Join(err, fetched.Error())
	})
	committed := slices.Repeat([]int64{-1}, t.Partitions)
	for partition, offset := range fetched[t.Name] {
		committed[partition] = offset.At
	}
	return committed
}

// AwaitCommitted waits until the rig's group has committed all that the topic holds.
func (t *Topic) AwaitCommitted() {
	t.rig.tb.Helper()
	t.rig.Await(func() error {
		committed := t.Committed()
		ends := t.Ends()
		return Want(slices.Equal(committed, ends), "%s is committed to %v, and ends at %v", t.Name, committed, ends)
	})
}

// DeleteBefore deletes a partition's records below an offset, as retention would.
func (t *Topic) DeleteBefore(partition int32, offset int64) {
	t.rig.tb.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(t.Name, partition, offset, -1)
	deleted, err := t.rig.Admin.DeleteRecords(t.rig.tb.Context(), offsets)
	t.rig.must(errors.Join(err, deleted.Error()))
}

// Below returns the events that lie below their partition's offset.
func Below(sent []Sent, offsets []int64) []Sent {
	return slices.DeleteFunc(slices.Clone(sent), func(s Sent) bool { return s.Offset >= offsets[s.Partition] })
}
