package consumer

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

// This file reads a batch that is too large to decompress whole. The client is paused meanwhile. The batch is
// fetched apart, and decompressed as a stream. Each piece is framed as a batch of its own for the client's parser.

const (
	// pieceBytes is the memory at which a piece ends.
	pieceBytes = 1 << 20
	// largestRecord is what a length may say before it is taken for damage.
	largestRecord = 1 << 30
	// In a batch, the length ends at lengthEnd and counts the bytes after it. The checksum likewise.
	lengthEnd, checksumEnd = 12, 21
	codecBits              = 0b111
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// errMoved ends a reading whose partition has been parked or moved, and so wants other records.
	errMoved = errors.New("the partition has moved")
)

// countRecords counts those in a decompressed batch, each of which starts with its length.
func countRecords(records []byte) (count int64) {
	for ; len(records) > 0; count++ {
		length, size := binary.Varint(records)
		if size <= 0 || length < 0 || length > int64(len(records)-size) {
			break
		}
		records = records[size+int(length):]
	}
	return count
}

// readInPieces queues the rest of the batch that has an offset, and then hands the partition back to the client.
func (p *partition) readInPieces(from cluster.Position) {
	var err error
	select {
	case p.memory.streams <- struct{}{}:
		err = p.fetchPieces(p.taking, from)
		<-p.memory.streams
	case <-p.taking.Done():
	}
	p.handBack(err)
}

// handBack has the poll loop move the client to the end of what was read apart.
func (p *partition) handBack(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inPieces = false
	p.afterPieces = true
	p.mustSeek = true
	if err != nil && !errors.Is(err, errMoved) && p.taking.Err() == nil {
		p.failedAt = time.Now()
		p.session.report(p.concern("fetch"), cluster.Classify(err))
	}
}

func (p *partition) leaderEpoch() int32 {
	_, epoch, _ := p.session.client.PartitionLeader(p.topic, p.number)
	return epoch
}

// checkLeader is for the poll loop, once it has moved the client and before it takes another record.
// The client itself checks its position against any leader that comes later, so no change falls between the two.
func (p *partition) checkLeader() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.afterPieces = false
	epoch := p.leaderEpoch()
	if epoch == p.piecesEpoch {
		return
	}
	p.piecesEpoch = epoch
	p.inPieces = true
	p.session.background.Go(func() {
		p.followNewLeader()
		p.handBack(nil)
	})
}

// followNewLeader goes back if a new leader lacks records that were read in pieces. The client
// has checked only its own position, which is before them, and does not check one that it is moved to.
func (p *partition) followNewLeader() {
	for failures := 1; ; failures++ {
		err := p.rewindToEpochEnd()
		if p.taking.Err() != nil {
			return
		}
		p.session.report(p.concern("fetch"), cluster.Classify(err))
		if err == nil || backoff.Sleep(p.taking, backoff.Delay(failures)) != nil {
			return
		}
	}
}

func (p *partition) rewindToEpochEnd() error {
	p.mu.Lock()
	epoch := p.next.LeaderEpoch
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(p.taking, requestTimeout)
	defer cancel()
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, p.session.client)
	if epoch < 0 || err == nil && !serves(versions, kmsg.OffsetForLeaderEpoch.Int16()) {
		return nil
	}
	ends, err := kadm.NewClient(p.session.client).OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{p.topic: {p.number: epoch}})
	end, isAnswered := ends[p.topic][p.number]
	if !isAnswered || end.Err != nil {
		return cmp.Or(err, end.Err, cluster.ErrUnanswered)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if end.EndOffset >= 0 && p.taking.Err() == nil {
		p.rewind(committer.Position{Offset: end.EndOffset, LeaderEpoch: end.LeaderEpoch})
	}
	return nil
}

func (p *partition) fetchPieces(ctx context.Context, from cluster.Position) error {
	client := p.session.client
	leader, _, err := client.PartitionLeader(p.topic, p.number)
	if err != nil {
		return err
	}
	// A broker sends the first batch whole, however little is asked for.
	fetch := cluster.Fetch{Isolation: cluster.ReadCommitted, MaxBytes: math.MaxInt32, PartitionBytes: 1}
	answer, err := fetch.SendOne(ctx, client.Broker(int(leader)), from)
	if err != nil {
		return err
	}
	if len(answer.RecordBatches) == 0 {
		return kerr.ErrorForCode(answer.ErrorCode)
	}
	var batch kmsg.RecordBatch
	if batch.ReadFrom(answer.RecordBatches) != nil || batch.Magic != 2 {
		return p.cannotRead(from.Offset, errors.New("it is in a format from before Kafka 0.11"))
	}
	if int32(crc32.Checksum(answer.RecordBatches[checksumEnd:lengthEnd+batch.Length], castagnoli)) != batch.CRC {
		return kerr.CorruptMessage
	}
	end := batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
	stream, done, err := cluster.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecBits))
	if err != nil {
		return p.cannotRead(end-1, err)
	}
	defer done()
	records := bufio.NewReader(stream)
	for left := batch.NumRecords; left > 0; {
		if err := p.awaitAppetite(ctx, answer.From.Offset); err != nil {
			return err
		}
		piece, err := nextPiece(records, batch, left)
		if err != nil {
			return p.cannotRead(end-1, err)
		}
		left -= piece.NumRecords
		if err := p.queuePiece(ctx, answer, piece); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Its last records were compacted away, or all were aborted.
	// Unlike after a gap, Kafka still has the queued records, so the partition may still be parked.
	if !p.hasMovedFrom(answer.From.Offset) && p.next.Offset < end {
		p.push(newQueuedBatch(committer.Position{Offset: end, LeaderEpoch: batch.PartitionLeaderEpoch}, time.Now()))
	}
	return nil
}

func (p *partition) cannotRead(last int64, cause error) error {
	return fault.Hold(fault.RequestRefused, fmt.Errorf("the batch with offset %d is too large to read whole, and cannot be read in pieces: %w", last, cause),
		"to go on without it, "+fault.SetOffset(p.session.config.Pipeline, p.topic, p.number, last+1))
}

// nextPiece reads up to so many of a batch's records, and returns them as an uncompressed batch with the same header.
func nextPiece(records *bufio.Reader, whole kmsg.RecordBatch, most int32) (kmsg.RecordBatch, error) {
	piece := whole
	piece.Attributes &^= codecBits
	piece.Records = nil
	piece.NumRecords = 0
	for piece.NumRecords < most && costOf(piece) < pieceBytes {
		length, err := binary.ReadVarint(records)
		if err != nil {
			return piece, err
		}
		if length < 0 || length > largestRecord {
			return piece, fmt.Errorf("a record's length is %d", length)
		}
		piece.Records = binary.AppendVarint(piece.Records, length)
		start := len(piece.Records)
		piece.Records = slices.Grow(piece.Records, int(length))[:start+int(length)]
		if _, err := io.ReadFull(records, piece.Records[start:]); err != nil {
			return piece, err
		}
		piece.NumRecords++
	}
	return piece, nil
}

func costOf(piece kmsg.RecordBatch) int64 {
	return int64(len(piece.Records)) + int64(piece.NumRecords)*fetchedRecordBytes
}

// awaitAppetite waits while the partition's queue is slow, as the client would be paused for.
func (p *partition) awaitAppetite(ctx context.Context, next int64) error {
	for {
		p.mu.Lock()
		isSlow := len(p.queue) > 1 && time.Since(p.queue[1].received) >= slowAfter
		// A partition that is stuck must leave its turn to others.
		hasMoved := p.hasMovedFrom(next) || isSlow && time.Since(p.movedAt) >= stuckAfter
		p.mu.Unlock()
		if hasMoved {
			return errMoved
		}
		if !isSlow {
			return nil
		}
		if err := backoff.Sleep(ctx, steerEvery); err != nil {
			return err
		}
	}
}

// hasMovedFrom needs p.mu held.
func (p *partition) hasMovedFrom(next int64) bool {
	return p.next.Offset != next || p.parked || time.Now().Before(p.restUntil) || p.taking.Err() != nil
}

// queuePiece queues the piece's records from the answer's position on, and moves that position past them.
func (p *partition) queuePiece(ctx context.Context, answer *cluster.Fetched, piece kmsg.RecordBatch) error {
	if err := p.memory.admit(ctx, costOf(piece)); err != nil {
		return err
	}
	defer p.memory.unfetch(costOf(piece))
	framed := piece.AppendTo(nil)
	binary.BigEndian.PutUint32(framed[lengthEnd-4:], uint32(len(framed)-lengthEnd))
	binary.BigEndian.PutUint32(framed[checksumEnd-4:], crc32.Checksum(framed[checksumEnd:], castagnoli))
	answer.RecordBatches = framed
	fetched, next := answer.Parse(cluster.ReadCommitted, nil)
	// The parser stops at a damaged record without an error. Otherwise it goes on to the end that the header names.
	if last := piece.FirstOffset + int64(piece.LastOffsetDelta); fetched.Err == nil && next <= last {
		return p.cannotRead(last, errors.New("one of its records is damaged"))
	}
	if fetched.Err != nil || len(fetched.Records) == 0 {
		return fetched.Err
	}
	now := time.Now()
	batches, _ := p.cut(fetched, now)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hasMovedFrom(answer.From.Offset) {
		return errMoved
	}
	p.pushFetched(batches, fetched, now)
	answer.From.Offset = p.next.Offset
	return nil
}
