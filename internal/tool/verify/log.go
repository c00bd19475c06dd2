package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	// fetchBytes is small because compressed records can take a hundred times as much once they are parsed.
	fetchBytes   = 128 << 10
	fetchTimeout = 30 * time.Second
	fetchTries   = 8
)

var decompressor = kgo.DefaultDecompressor()

type recordKind uint8

const (
	committedRecord recordKind = iota
	abortedRecord
	marker
)

// page is all that a log holds from one offset up to next.
type page struct {
	records []raw.Record
	kinds   []recordKind
	next    int64
	// deleted says that the log now starts at next.
	deleted bool
}

// read fills a page with what the log holds at from. On success, the page's next offset is past from.
//
// It uses bare fetches. A consumer would skip aborted records and compacted offsets
// alike, but verify must tell them apart: a compacted offset may once have held a record.
func (a *audit) read(ctx context.Context, p *partition, from int64, into *page) error {
	for tries := 1; ; tries++ {
		clear(into.records)
		*into = page{records: into.records[:0], kinds: into.kinds[:0]}
		err := cluster.Classify(a.fetch(ctx, p, from, into))
		if err == nil {
			return nil
		}
		if fault.Of(err).Class != fault.Passing || tries == fetchTries || backoff.Sleep(ctx, backoff.Delay(tries)) != nil {
			return fmt.Errorf("read %s/%d at offset %d: %w", p.topic, p.number, from, err)
		}
		if topics, err := kadm.NewClient(a.client).ListTopics(ctx, p.topic); err == nil && topics[p.topic].Err == nil {
			p.leader = topics[p.topic].Partitions[p.number].Leader
		}
	}
}

func (a *audit) fetch(ctx context.Context, p *partition, from int64, into *page) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	fetch := cluster.Fetch{Isolation: cluster.ReadCommitted, MaxBytes: fetchBytes, PartitionBytes: fetchBytes}
	answer, err := fetch.SendOne(ctx, a.client.Broker(int(p.leader)), cluster.Position{Topic: p.topic, TopicID: p.topicID, Partition: p.number, Offset: from})
	if err != nil {
		return err
	}
	err = into.fill(answer)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		starts, _ := kadm.NewClient(a.client).ListStartOffsets(ctx, p.topic) // without them the first error stands
		if start, found := starts.Lookup(p.topic, p.number); found && start.Err == nil && start.Offset > from {
			into.next = start.Offset
			into.deleted = true
			return nil
		}
	}
	if err == nil && into.next <= from {
		return errors.New("the broker has no record there yet")
	}
	return err
}

func (g *page) fill(answer *cluster.Fetched) error {
	all, next := answer.Parse(cluster.ReadUncommitted, decompressor)
	committed := all
	if len(answer.AbortedTransactions) > 0 {
		committed, _ = answer.Parse(cluster.ReadCommitted, decompressor)
	}
	if err := cmp.Or(all.Err, committed.Err); err != nil {
		return err
	}
	g.next = next
	for _, r := range all.Records {
		kind := abortedRecord
		if len(committed.Records) > 0 && committed.Records[0].Offset == r.Offset {
			kind = committedRecord
			committed.Records = committed.Records[1:]
		}
		if r.Attrs.IsControl() {
			kind = marker
		}
		g.records = append(g.records, cluster.RawRecord(r))
		g.kinds = append(g.kinds, kind)
	}
	return nil
}
