package lag

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/raw"
)

const (
	// fetchBudget is the bytes that a reading holds at once. A broker may add one batch to its share.
	fetchBudget = 16 << 20
	// recheckAfter is how long an age is trusted, since compaction may remove its record.
	recheckAfter = 5 * time.Minute
)

// fetchSizes are each round's bytes per partition. A broker fills them, and leaves out a batch that does not fit.
var fetchSizes = []int{17 << 10, 256 << 10, 1<<20 + 1<<10}

// oldest is the state of the search for a consumer's first unread record. The offsets from `from` up to
// `at` hold no record: they are transaction markers, aborted, or compacted away.
type oldest struct {
	from, at int64
	// foundAt is zero until the record at `at` has been seen or estimated. Its time is zero if it has none.
	foundAt, time time.Time
	estimated     bool
	// open says that the record was seen in a transaction that may yet abort.
	open bool
}

func (o oldest) found() bool { return !o.foundAt.IsZero() }

// needs returns the first offset that the consumer still needs, as far as is known.
func (l *log) needs() int64 {
	if l.oldest.from <= l.position && l.position <= l.oldest.at {
		return l.oldest.at
	}
	return l.position
}

// resume keeps what earlier readings found, so that a consumer that stands still costs no fetch.
func (l *log) resume(now time.Time) {
	o := &l.oldest
	next := max(l.needs(), l.start)
	switch {
	case next < o.from || next > o.at:
		*o = oldest{from: next, at: next}
	case now.Sub(o.foundAt) > recheckAfter || (o.open && o.at < l.stable):
		*o = oldest{from: o.from, at: o.at}
	}
}

// findOldest finds the time of each log's first unread record.
func (b *leader) findOldest(ctx context.Context, logs []*log) {
	logs = those(logs, (*log).placed)
	for _, l := range logs {
		l.resume(b.now())
	}
	unfound := func(l *log) bool { return !l.oldest.found() && l.oldest.at < l.high && !l.trustsConsumer() }
	for round, size := range fetchSizes {
		// The first round shares the budget so that every log is fetched. That finds transaction
		// markers, which are small and which an estimate would mistake for records.
		if round == 0 {
			size = min(size, b.budget/max(len(those(logs, unfound)), 1))
		}
		for _, isolation := range []cluster.Isolation{cluster.ReadCommitted, cluster.ReadUncommitted} {
			wanted := those(logs, func(l *log) bool {
				return unfound(l) && l.oldestErr == nil && (l.oldest.at < l.stable) == (isolation == cluster.ReadCommitted)
			})
			b.fetch(ctx, wanted, isolation, size, func(l *log) int64 { return l.oldest.at }, b.advance)
		}
	}
	b.estimate(ctx, those(logs, unfound))

	// If the size on disk is unknown, the newest batch shows how many bytes an offset takes.
	unweighed := those(logs, func(l *log) bool { return l.sizeErr != nil && !l.offsetBytes.Known() && l.start < l.high })
	b.fetch(ctx, unweighed, cluster.ReadUncommitted, fetchSizes[1], func(l *log) int64 { return l.high - 1 }, func(*log, cluster.Isolation, *cluster.Fetched) {})
}

// trustsConsumer reports whether to use the record's time as the consumer gave it. That time
// can be a guess, which is good enough only while the consumer is moving.
func (l *log) trustsConsumer() bool {
	return !l.told.IsZero() && l.position != l.last.position && l.position >= l.start
}

// fetch reads a little of each log in one request, outside any fetch session.
func (b *leader) fetch(ctx context.Context, logs []*log, isolation cluster.Isolation, size int, from func(*log) int64, take func(*log, cluster.Isolation, *cluster.Fetched)) {
	if len(logs) == 0 {
		return
	}
	positions := make([]cluster.Position, len(logs))
	for i, l := range logs {
		positions[i] = cluster.Position{Topic: l.topic, TopicID: l.topicID, Partition: l.number, Offset: from(l)}
	}
	fetch := cluster.Fetch{Isolation: isolation, MaxBytes: int32(b.budget), PartitionBytes: int32(size)}
	answers, err := fetch.Send(ctx, b, positions)
	for i, l := range logs {
		if err != nil {
			l.failOldest(err)
		} else if answers[i] != nil {
			l.weigh(firstBatch(answers[i].RecordBatches))
			take(l, isolation, answers[i])
		}
	}
}

func (l *log) failOldest(err error) {
	l.oldestErr = classify(fmt.Errorf("find the oldest unread record of %s: %w", l.key, err), "Read on the topic")
}

// parsing lets two batches be decompressed at a time, though hundreds of pipelines may be surveyed at once.
var parsing = make(chan struct{}, 2)

// advance goes through a fetch's batches to the first record, and decompresses no more of them than it must.
func (b *leader) advance(l *log, isolation cluster.Isolation, partition *cluster.Fetched) {
	parsing <- struct{}{}
	defer func() { <-parsing }()
	all := partition.RecordBatches
	// Parsing always starts at the first batch, because earlier markers decide which records are aborted.
	for take := len(firstBatch(all)); ; take = min(2*take, len(all)) {
		partition.RecordBatches = all[:take]
		fetched, next := partition.Parse(isolation, b.decompressor)
		if at := slices.IndexFunc(fetched.Records, func(r *kgo.Record) bool { return !r.Attrs.IsControl() }); at >= 0 {
			record := fetched.Records[at]
			l.oldest = oldest{from: l.oldest.from, at: record.Offset, foundAt: b.now(), open: isolation == cluster.ReadUncommitted}
			if millis := cluster.Timestamp(record); raw.IsTimestamp(millis) {
				l.oldest.time = time.UnixMilli(millis)
			}
			return
		}
		if fetched.Err != nil {
			l.failOldest(fetched.Err)
			return
		}
		if take == len(all) {
			l.oldest.at = max(l.oldest.at, next)
			return
		}
	}
}

// These are the positions of fields in a record batch's header.
const (
	lengthAt, lengthEnd = 8, 12
	magicAt             = 16
	attributesEnd       = 23
	lastDeltaEnd        = 27
	controlBit          = 1 << 5
)

func firstBatch(batches []byte) []byte {
	if len(batches) < lengthEnd {
		return batches
	}
	return batches[:min(lengthEnd+int64(binary.BigEndian.Uint32(batches[lengthAt:])), int64(len(batches)))]
}

// weigh learns from a batch's header how many bytes an offset takes.
func (l *log) weigh(batch []byte) {
	if l.size.Known() || len(batch) < lastDeltaEnd || batch[magicAt] != 2 || batch[attributesEnd-1]&controlBit != 0 {
		return
	}
	bytes := lengthEnd + Figure(binary.BigEndian.Uint32(batch[lengthAt:]))
	offsets := 1 + Figure(binary.BigEndian.Uint32(batch[attributesEnd:]))
	l.offsetBytes = bytes / offsets
}
