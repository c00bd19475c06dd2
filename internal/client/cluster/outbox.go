package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/fault"
)

const produceTimeout = time.Minute

// Outbox writes to a topic of weir's own, which the first write creates. Messages whose
// keys agree up to the first slash share a partition. It is safe for concurrent use.
type Outbox struct {
	Cluster Config
	Topic   string
	// Settings are those of a topic that it creates.
	Settings map[string]*string
	// Like, if set, lists topics. One that it creates gets as many partitions as the largest of them.
	Like func(context.Context) ([]string, error)
	// Holds and Key word its errors: what the topic is for, and the config's key that names it.
	Holds, Key string
	// Refused is the ID of the error when the topic's settings are in the way.
	Refused fault.ID

	mu       sync.Mutex
	producer *producer
}

// producer is a client for a topic's max.message.bytes as it was when the client was made.
type producer struct {
	*kgo.Client
	batchBytes int
}

// ErrNoRoom is what a Write's cut returns when its messages cannot be made small enough.
var ErrNoRoom = errors.New("no room in a message")

// Close fails the writes in flight.
func (o *Outbox) Close() error {
	o.mu.Lock()
	p := o.producer
	o.mu.Unlock()
	o.discard(p)
	return nil
}

// Write returns once all in-sync replicas have the messages, which cut makes for batches of at most room bytes.
func (o *Outbox) Write(ctx context.Context, cut func(room int) ([]*kgo.Record, error)) error {
	ctx, cancel := context.WithTimeout(ctx, produceTimeout)
	defer cancel()
	p, err := o.connect(ctx)
	if err != nil {
		return err
	}
	messages, err := cut(roomIn(p.batchBytes))
	if errors.Is(err, ErrNoRoom) {
		o.discard(p)
		return o.tooSmall(p.batchBytes)
	} else if err != nil {
		return err
	}
	if err = p.ProduceSync(ctx, messages...).FirstErr(); err == nil {
		return nil
	}
	// The next write looks at the topic again: it may be gone, or have another limit.
	o.discard(p)
	if errors.Is(err, kerr.MessageTooLarge) {
		if fresh, err := o.connect(ctx); err == nil && fresh.batchBytes < p.batchBytes {
			return fault.Wait(fault.Propagating, fmt.Errorf("max.message.bytes of topic %s was lowered", o.Topic))
		}
	}
	return o.Explain("write to", "Write", err)
}

// roomIn leaves a 64th free, since a broker that compresses again can make a batch a little larger.
func roomIn(batchBytes int) int { return batchBytes - batchBytes/64 }

func byKeyPrefix(key []byte, partitions int) int {
	prefix, _, _ := bytes.Cut(key, []byte("/"))
	return int(crc32.ChecksumIEEE(prefix)>>1) % partitions
}

func (o *Outbox) connect(ctx context.Context) (*producer, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.producer != nil {
		return o.producer, nil
	}
	batchBytes, err := o.Look(ctx, true)
	if err != nil {
		return nil, err
	}
	// Messages are at least once anyway. Without idempotence a write can be given up, and needs no right on the cluster.
	client, err := NewClient(o.Cluster, kgo.DefaultProduceTopic(o.Topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.DisableIdempotentWrite(), kgo.RecordRetries(4), kgo.MetadataMinAge(100*time.Millisecond), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(int32(roomIn(batchBytes))), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(byKeyPrefix)))
	if err != nil {
		return nil, err
	}
	o.producer = &producer{client, batchBytes}
	return o.producer, nil
}

func (o *Outbox) discard(p *producer) {
	o.mu.Lock()
	current := p != nil && o.producer == p
	if current {
		o.producer = nil
	}
	o.mu.Unlock()
	if current {
		p.Close()
	}
}
