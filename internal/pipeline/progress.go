package pipeline

import (
	"slices"
	"sync"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// progress follows how many of a batch's first records are finished for every output.
//
// A batch usually finishes whole. But a row that BigQuery refuses without naming it waits until the table has
// stored another, which can take any time. In exactly-once the rows before it would stay invisible meanwhile,
// so their records are finished ahead of the rest.
type progress struct {
	mu sync.Mutex
	// stalled is set once a row of the batch waits in that way.
	stalled bool
	// postponed counts the reasons for which no record may finish yet: the batch is still being submitted, or a dead letter is not stored.
	postponed int
}

func (b *takenBatch) stall() {
	b.progress.mu.Lock()
	defer b.progress.mu.Unlock()
	b.progress.stalled = true
}

// postpone keeps the batch's records from finishing until resume is called.
func (b *takenBatch) postpone() {
	b.progress.mu.Lock()
	defer b.progress.mu.Unlock()
	b.progress.postponed++
}

func (b *takenBatch) resume() {
	b.progress.mu.Lock()
	defer b.progress.mu.Unlock()
	b.progress.postponed--
	b.advance()
}

// account notes a receipt. Call it after the receipt's dead letters are submitted, and its other failures are handed back.
func (b *takenBatch) account(d *delivery, receipt worker.Receipt) {
	b.progress.mu.Lock()
	defer b.progress.mu.Unlock()
	d.accounted += receipt.Stored + len(receipt.Refused) + receipt.Abandoned
	d.refused = append(d.refused, receipt.Refused...)
	b.advance()
}

// advance finishes the records before the first that any output still waits for. The caller holds the lock.
func (b *takenBatch) advance() {
	if !b.progress.stalled || b.progress.postponed > 0 || b.handedBack.Load() {
		return
	}
	finished := len(b.records)
	for _, d := range b.deliveries {
		if d.accounted < len(d.records) {
			finished = min(finished, int(slices.Min(d.records[d.accounted:])))
		}
	}
	for finished > 0 && !b.canCutAt(finished) {
		finished--
	}
	if finished > 0 && finished < len(b.records) {
		b.ticket.Advance(&b.records[finished-1], b.memos()[finished-1], b.marksBefore(finished)...)
	}
}

// canCutAt reports that the rows of the batch's first records are also each delivery's first rows. Only a stream's
// first rows can be published, and sorting may have put a later record's among them.
func (b *takenBatch) canCutAt(records int) bool {
	isBefore := func(record int32) bool { return int(record) < records }
	return !slices.ContainsFunc(b.deliveries, func(d *delivery) bool { return slices.ContainsFunc(d.records[d.rowsBefore(records):], isBefore) })
}

// rowsBefore counts the rows that come before any of a later record than the batch's first.
func (d *delivery) rowsBefore(records int) int {
	if later := slices.IndexFunc(d.records, func(record int32) bool { return int(record) >= records }); later >= 0 {
		return later
	}
	return len(d.records)
}

// marksBefore counts, for each buffered stream, the stored rows of the batch's first records. Each of those rows must have had its receipt.
func (b *takenBatch) marksBefore(records int) (unpublished []committer.Mark) {
	for _, d := range b.deliveries {
		stream, isBuffered := d.To.(*table.Buffered)
		if !isBuffered {
			continue
		}
		rows := d.rowsBefore(records)
		stored := rows
		for _, refusal := range d.refused {
			if refusal.Row < rows {
				stored--
			}
		}
		unpublished = append(unpublished, committer.Mark{Stream: stream.Token(), Rows: int64(stored)})
	}
	return unpublished
}
