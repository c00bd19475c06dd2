package load

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/backoff"
)

// mostUnloaded is how many of a stream's files may wait, so that they always fit in one job.
const mostUnloaded = maxFiles / 2

// Stage is what one assignment of a partition has staged. When the assignment ends, what no commit can name yet is
// dropped, and the next owner reads those records again. Its methods are for the partition's own goroutine.
type Stage struct {
	client    *Client
	ctx       context.Context
	partition string
	streams   map[*table.Table]*ownStream
	// streamed has the tables whose rows are not staged.
	streamed map[*table.Table]bool

	mu   sync.Mutex
	open *Segment
}

// ownStream is a stream that this process writes.
type ownStream struct {
	token
	table  *table.Table
	loader *loader
	// segments counts those that were begun.
	segments int64
	// unloaded has those that are not known to be loaded, oldest first.
	unloaded []*segmentFiles
	// chainOnce guards the token's chain, which the first segment to end looks up.
	chainOnce sync.Mutex
}

// segmentFiles is one stream's share of a Segment.
type segmentFiles struct {
	stream *ownStream
	number int64
	parts  []*Part
	// isChecked says that the parts have been compared with the table.
	isChecked bool

	mu    sync.Mutex
	names []string
	ended bool
}

func (f *segmentFiles) nextName(isLast bool) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.names = append(f.names, file{f.stream.stream, f.number, int64(len(f.names) + 1), isLast}.name())
	f.ended = isLast
	return f.names[len(f.names)-1]
}

func (f *segmentFiles) hasEnded() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ended
}

func (f *segmentFiles) named() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.names
}

// Segment is the batches of one partition in one interval.
type Segment struct {
	stage *Stage
	files []*segmentFiles
	// unfinished counts its batches, and one more until it has stopped taking any. finished is closed at zero.
	unfinished atomic.Int64
	finished   chan struct{}
	// isSpoilt says that a batch was handed back, so that the files have rows of records which will be read again.
	isSpoilt atomic.Bool
}

// Stream notes that a table's rows are to be streamed from now on, and by every later stage from its start. It reports whether some have been staged already.
func (s *Stage) Stream(t *table.Table) (isLate bool) {
	s.streamed[t] = true
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.client.streamed[t] = true
	return s.streams[t] != nil
}

// Streams reports whether Stream has been called for a table.
func (s *Stage) Streams(t *table.Table) bool { return s.streamed[t] }

// Wait returns an error while the partition's files cannot be uploaded, or too many wait for a job. More rows would only fill the memory.
func (s *Stage) Wait() error {
	if err := s.client.troubleOf(s); err != nil {
		return err
	}
	for _, own := range s.streams {
		loaded := own.loader.loaded(own.stream)
		own.unloaded = slices.DeleteFunc(own.unloaded, func(f *segmentFiles) bool { return f.number <= loaded })
		files := 0
		for _, f := range own.unloaded {
			files += max(len(f.named()), 1)
		}
		if files >= mostUnloaded {
			return fault.Wait(fault.Quota, fmt.Errorf("%d files wait to be loaded into %s, so no more are staged for now", mostUnloaded, own.table.Name()))
		}
	}
	return nil
}

// Join adds a batch to the open segment. Call it before the batch is taken, and the segment's Done after the batch is finished.
// If there is no open segment it begins one behind a fence, or with a nil fence it returns nil.
func (s *Stage) Join(fence func() committer.Ack) *Segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil && fence != nil {
		s.open = &Segment{stage: s, finished: make(chan struct{})}
		s.open.unfinished.Store(1)
		s.open.start(fence())
	}
	if s.open != nil {
		s.open.unfinished.Add(1)
	}
	return s.open
}

// Done says that a batch is finished, so that all its rows are in parts, or else that it was handed back. It does nothing to a nil segment.
func (g *Segment) Done(handedBack bool) {
	if g == nil {
		return
	}
	if handedBack {
		g.isSpoilt.Store(true)
	}
	if g.unfinished.Add(-1) == 0 {
		close(g.finished)
	}
}

// PartFor returns the destination for the segment's rows that were made for a table as it was prepared. Call it between Join and Done.
func (g *Segment) PartFor(prepared *table.Prepared) *Part {
	t := prepared.Stream.Table()
	s := g.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.streams[t]
	if own == nil {
		at := s.client.placeOf(t.Name())
		own = &ownStream{token: token{place: at, stream: stream{s.partition, randomID()}}, table: t, loader: s.client.loaderAt(at)}
		s.streams[t] = own
	}
	at := slices.IndexFunc(g.files, func(f *segmentFiles) bool { return f.stream == own })
	if at < 0 {
		at = len(g.files)
		own.segments++
		g.files = append(g.files, &segmentFiles{stream: own, number: own.segments})
		own.unloaded = append(own.unloaded, g.files[at])
	}
	files := g.files[at]
	container := s.client.containerFor(prepared)
	for _, part := range files.parts {
		if part.container == container {
			return part
		}
	}
	part := &Part{files: files, layout: prepared.Stream.Layout(), container: container, room: s.client.Room}
	part.room.track(part, true)
	files.parts = append(files.parts, part)
	return part
}

// start has the segment end at its time. The fence keeps its batches out of any commit until its files are all in the bucket.
func (g *Segment) start(fence committer.Ack) {
	s := g.stage
	s.client.running.Go(func() {
		_ = backoff.Sleep(s.ctx, s.client.schedule.segmentLasts())
		s.mu.Lock()
		s.open = nil
		s.mu.Unlock()
		g.Done(false)
		<-g.finished
		if marks, isWhole := g.uploadAll(); isWhole {
			fence.Finish(marks...)
		} else {
			g.drop()
		}
	})
}

// uploadAll tries until it succeeds, or the assignment ends.
func (g *Segment) uploadAll() (marks []committer.Mark, isWhole bool) {
	s := g.stage
	if g.isSpoilt.Load() {
		return nil, false
	}
	defer s.client.report(g, table.Name{}, nil)
	for _, files := range g.files {
		for failures := 1; s.ctx.Err() == nil; failures++ {
			err := files.upload(s.ctx)
			if err == nil {
				marks = append(marks, committer.Mark{Stream: files.stream.String(), Rows: 1})
				break
			}
			if s.ctx.Err() == nil {
				s.client.report(g, files.stream.table.Name(), err)
			}
			_ = backoff.Sleep(s.ctx, backoff.Delay(failures))
		}
	}
	return marks, s.ctx.Err() == nil
}

// dropUnlessTaken leaves the segment without its last file if somebody has dropped or altered the table or a
// column. Its stream is then lost, and its records are made into rows again, for the table as it is.
func (f *segmentFiles) dropUnlessTaken(ctx context.Context) error {
	for _, part := range f.parts {
		isTaken, err := f.stream.table.Takes(ctx, part.layout)
		if err != nil {
			return err
		}
		if !isTaken {
			f.close()
			break
		}
	}
	return nil
}

func (f *segmentFiles) close() {
	for _, part := range f.parts {
		part.close()
	}
}

func (f *segmentFiles) upload(ctx context.Context) (err error) {
	if !f.isChecked {
		if err := f.dropUnlessTaken(ctx); err != nil {
			return err
		}
		f.isChecked = true
	}
	for i, part := range f.parts {
		if err := part.finish(ctx, i == len(f.parts)-1); err != nil {
			return err
		}
	}
	own := f.stream
	own.chainOnce.Lock()
	defer own.chainOnce.Unlock()
	if own.chain == "" {
		own.chain, err = own.loader.chainID(ctx)
	}
	return err
}

// drop deletes the files of a segment that no commit can name. The partition's next job sweeps up whatever this leaves.
func (g *Segment) drop() {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(g.stage.ctx), patience)
	defer cancel()
	for _, files := range g.files {
		files.close()
		_ = files.stream.loader.objects.delete(ctx, files.named())
	}
}
