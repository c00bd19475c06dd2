package results

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
)

const (
	labelHeader = "weir.result"
	// framing covers a batch's and a record's own fields, the key, and the header's name.
	framing      = 256
	smallestPart = 256
)

// label is a message's header. It lets a reader pass over what it does not want, unparsed.
type label struct {
	Format int    `json:"format"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Group  string `json:"group,omitempty"`
	// Part counts from 1. The values of the Parts messages with one Copy join to a document.
	Part  int    `json:"part,omitempty"`
	Parts int    `json:"parts,omitempty"`
	Copy  string `json:"copy,omitempty"`
}

func (l label) json() []byte {
	text, _ := json.Marshal(l) // text and numbers cannot fail
	return text
}

type topic struct{ cluster.Outbox }

// NewTopic returns a destination that a hub also reads back. retention is for a topic that it creates.
func NewTopic(c cluster.Config, name string, retention time.Duration) Destination {
	// Kafka deletes and compacts only closed segments, and by default closes one a week.
	segment := min(max(retention/4, 10*time.Minute), 24*time.Hour)
	settings := map[string]*string{
		"cleanup.policy": new("compact,delete"),
		"retention.ms":   new(strconv.FormatInt(retention.Milliseconds(), 10)),
		"segment.ms":     new(strconv.FormatInt(segment.Milliseconds(), 10)),
	}
	return &topic{cluster.Outbox{Cluster: c, Topic: name, Settings: settings, Holds: "a result", Key: "results", Refused: fault.ResultRefused}}
}

func (t *topic) Name() string { return "topic " + t.Topic }

func (*topic) linger() time.Duration { return 0 }

func (t *topic) write(ctx context.Context, items []*item) ([]error, error) {
	return nil, t.Write(ctx, func(room int) (messages []*kgo.Record, err error) {
		for _, it := range items {
			if messages, err = appendMessages(messages, it, room); err != nil {
				return nil, err
			}
		}
		return messages, nil
	})
}

func appendMessages(messages []*kgo.Record, it *item, room int) ([]*kgo.Record, error) {
	text := it.line
	if len(it.State) > 0 {
		text = slices.Concat(text[:len(text)-1], []byte(`,"state":"`))
		text = append(base64.StdEncoding.AppendEncode(text, it.State), `"}`...)
	}
	l := label{Format: format, Kind: it.Kind, Name: it.Name, Group: it.group}
	add := func(key string, value []byte) {
		messages = append(messages, &kgo.Record{Key: []byte(key), Value: value, Headers: []kgo.RecordHeader{{Key: labelHeader, Value: l.json()}}})
	}
	if len(text)+len(l.json())+framing <= room {
		add(it.key, text)
		return messages, nil
	}
	l.Part = math.MaxInt32
	l.Parts = math.MaxInt32
	l.Copy = rand.Text()
	room -= framing + len(l.json())
	if room < smallestPart {
		return nil, cluster.ErrNoRoom
	}
	l.Part = 0
	l.Parts = (len(text) + room - 1) / room
	for part := range slices.Chunk(text, room) {
		// Compaction keeps each part, until a repeat replaces it.
		l.Part++
		add(fmt.Sprintf("%s/%d", it.key, l.Part), part)
	}
	return messages, nil
}
