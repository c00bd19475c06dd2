package load

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/worker"
)

// fileBytes is about the size at which BigQuery loads files fastest.
const fileBytes = 8 << 20

// Room is the memory in which all of a process's pipelines gather their files. When it is full,
// the largest is uploaded early. So a longer interval takes more files, and no more memory.
type Room struct {
	budget *budget.Budget
	// leaving counts the bytes that are being uploaded.
	leaving atomic.Int64

	mu    sync.Mutex
	parts map[*Part]bool
}

// NewRoom returns a room that takes its share of a budget.
func NewRoom(b *budget.Budget) *Room { return &Room{budget: b, parts: map[*Part]bool{}} }

func (r *Room) track(p *Part, isOpen bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isOpen {
		r.parts[p] = true
	} else {
		delete(r.parts, p)
	}
}

// largest passes over the parts that are being uploaded, or whose upload has failed. Those take no more rows, so they do not grow.
func (r *Room) largest() (largest *Part) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var most int64
	for p := range r.parts {
		if held := p.held.Load(); held > most && !p.isSealed.Load() {
			largest = p
			most = held
		}
	}
	return largest
}

// makeRoom starts an upload once the room is nearly full, and waits for uploads while it is over. A failure is left for that part's own writer to meet.
func (r *Room) makeRoom(ctx context.Context) {
	nearlyFull := r.budget.Share(budget.Staging) / 4 * 3
	for ctx.Err() == nil {
		var p *Part
		if r.budget.Held(budget.Staging)-r.leaving.Load() > nearlyFull {
			p = r.largest()
		}
		switch {
		case p != nil && p.mu.TryLock():
			_ = p.upload(ctx, false)
			p.mu.Unlock()
		case p != nil, r.budget.Over(budget.Staging) && r.leaving.Load() > 0:
			_ = backoff.Sleep(ctx, 2*time.Millisecond)
		default:
			return
		}
	}
}

// Part gathers one segment's rows of one layout into files. It is a worker.Ordered destination.
type Part struct {
	files     *segmentFiles
	layout    *layout.Layout
	container *container
	room      *Room

	// held is what the budget is charged for. isSealed says that sealed is set.
	held     atomic.Int64
	isSealed atomic.Bool

	mu sync.Mutex
	// blocks are compressed, and open is the encoded rows of the next one.
	blocks   [][]byte
	open     []byte
	openRows int
	// sealed is the name of a file whose upload has been tried. It may exist, so its content must not change.
	sealed   string
	isClosed bool
}

// InOrder keeps writes from overlapping, which would only wait for each other.
func (*Part) InOrder() {}

// Table returns the table that the rows are for.
func (p *Part) Table() *table.Table { return p.files.stream.table }

type scratch struct {
	encoder
	encoded []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Write takes rows into memory. They are in the bucket only once their segment has ended.
func (p *Part) Write(ctx context.Context, rows [][]byte) error {
	p.room.makeRoom(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed {
		return context.Canceled // the partition has been given up
	}
	// Uploading comes first, because rows that were taken must not come again after its failure.
	if p.sealed != "" || p.held.Load() >= fileBytes {
		if err := p.upload(ctx, false); err != nil {
			return err
		}
	}
	s := scratches.Get().(*scratch)
	defer s.release()
	s.begin(time.Now())
	var blocks [][]byte
	var refused map[int]error
	count := p.openRows
	s.encoded = append(s.encoded[:0], p.open...)
	for i, row := range rows {
		var err error
		if s.encoded, err = s.appendRow(s.encoded, p.container, row); err != nil {
			refused = withReason(refused, i, err)
			continue
		}
		count++
		if len(s.encoded) >= blockBytes {
			blocks = append(blocks, s.block(p.container, s.encoded, count))
			s.encoded = s.encoded[:0]
			count = 0
		}
	}
	if refused != nil {
		return &worker.Rejection{Rows: refused}
	}
	p.blocks = append(p.blocks, blocks...)
	p.open = append(p.open[:0], s.encoded...)
	p.openRows = count
	p.charge()
	return nil
}

func withReason(reasons map[int]error, row int, reason error) map[int]error {
	if reasons == nil {
		reasons = map[int]error{}
	}
	reasons[row] = reason
	return reasons
}

func (s *scratch) release() {
	if cap(s.encoded)+cap(s.ordered) <= 16*blockBytes {
		scratches.Put(s)
	}
}

func (p *Part) charge() {
	held := int64(cap(p.open))
	for _, block := range p.blocks {
		held += int64(cap(block))
	}
	p.room.budget.Charge(budget.Staging, held-p.held.Swap(held))
}

// upload sends what has been gathered as a file. Only a segment's last file may have no rows. The caller holds the lock.
func (p *Part) upload(ctx context.Context, isLast bool) error {
	if p.openRows > 0 {
		s := scratches.Get().(*scratch)
		p.blocks = append(p.blocks, s.block(p.container, p.open, p.openRows))
		s.release()
	}
	p.open = nil
	p.openRows = 0
	p.charge()
	if p.sealed == "" && (len(p.blocks) > 0 || isLast) {
		p.sealed = p.files.nextName(isLast)
	}
	if p.sealed == "" {
		return nil
	}
	held := p.held.Load()
	p.isSealed.Store(true)
	p.room.leaving.Add(held)
	defer p.room.leaving.Add(-held)
	err := p.files.stream.loader.objects.create(ctx, p.sealed, slices.Insert(slices.Clone(p.blocks), 0, p.container.header)...)
	p.isSealed.Store(err != nil)
	if err == nil {
		p.blocks = nil
		p.charge()
		p.sealed = ""
	}
	return err
}

// finish uploads all that is left. With isLast, that includes the file which ends the segment. It may be called again after an error.
func (p *Part) finish(ctx context.Context, isLast bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed {
		return nil
	}
	if p.sealed != "" {
		if err := p.upload(ctx, false); err != nil {
			return err
		}
	}
	if err := p.upload(ctx, isLast && !p.files.hasEnded()); err != nil {
		return err
	}
	p.closeLocked()
	return nil
}

// close lets go of the part's memory.
func (p *Part) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLocked()
}

func (p *Part) closeLocked() {
	p.isClosed = true
	p.blocks = nil
	p.open = nil
	p.openRows = 0
	p.sealed = ""
	p.charge()
	p.room.track(p, false)
}
