package deadletter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
)

const (
	// The first two headers of every message. The record's own follow.
	labelHeader, keyHeader = "weir.letter", "weir.key"

	// smallestPart is the least that a message must have room for, besides its label.
	smallestPart = 256
	// framing covers a batch's and a record's own fields, the key, and the two headers' names.
	framing = 256
)

// Topic keeps letters in a Kafka topic, which the first of them creates. It is a Store.
type Topic struct {
	packing
	cluster.Outbox
	retention time.Duration
}

// messageLabel is the first header's value.
type messageLabel struct {
	label
	// NullValue stands in for a null value, which compaction would take for a deletion.
	NullValue bool `json:"null_value,omitempty"`
}

// NewTopic returns a destination for letters, which keeps them for good if retention is 0. It does no I/O.
func NewTopic(c cluster.Config, name string, retention time.Duration) *Topic {
	settings := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1")}
	if retention > 0 {
		maps.Copy(settings, expirySettings(retention))
	}
	return &Topic{retention: retention, Outbox: cluster.Outbox{
		Cluster: c, Topic: name, Settings: settings, Holds: "a dead letter", Key: "dead_letters", Refused: fault.DeadLetterRefused,
	}}
}

// Name returns the topic's name.
func (d *Topic) Name() string { return d.Topic }

// Write cuts each letter to fit the topic, and returns once all in-sync replicas have every part.
func (d *Topic) Write(ctx context.Context, rows [][]byte) error {
	return d.Outbox.Write(ctx, func(room int) (messages []*kgo.Record, _ error) {
		for _, row := range rows {
			whole, err := unpack(row)
			if err != nil {
				return nil, err
			}
			whole.PartLimit = partLimit(whole.label, room)
			if whole.PartLimit < smallestPart {
				return nil, cluster.ErrNoRoom
			}
			for _, e := range whole.cutUp(whole.PartLimit) {
				messages = append(messages, messageOf(&e))
			}
		}
		return messages, nil
	})
}

func partLimit(l label, room int) int {
	l.Part = math.MaxInt32
	l.Parts = math.MaxInt32
	l.PartLimit = math.MaxInt32
	l.Continues = true
	return room - framing - len(l.json())
}

// messageOf begins the key with the letter's ID, so that its parts, copies and mark share a partition.
func messageOf(e *entry) *kgo.Record {
	// Only identical messages share a key, so compaction loses nothing.
	message := &kgo.Record{Key: fmt.Appendf(nil, "%s/%d/%d/%d", e.ID, e.Time.UnixMicro(), e.PartLimit, e.Part), Value: e.value}
	if e.Replayed {
		message.Key = []byte(e.ID + "/" + cmp.Or(e.Reason, "replayed"))
		e.PartLimit = 0
	}
	if e.value == nil {
		message.Value = []byte{}
	}
	text, _ := json.Marshal(messageLabel{e.label, e.value == nil && !e.Replayed}) // as in label.json
	message.Headers = []kgo.RecordHeader{{Key: labelHeader, Value: text}, {Key: keyHeader, Value: e.key}}
	for _, header := range e.headers {
		message.Headers = append(message.Headers, kgo.RecordHeader{Key: string(header.Key), Value: header.Value})
	}
	return message
}
