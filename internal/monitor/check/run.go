package check

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash"
	"hash/crc64"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	// farFuture is how far ahead of the clock a topic's record may be.
	farFuture = 10 * time.Minute
	// A delivery has at most so many results, and about so many bytes.
	deliveryResults, deliveryBytes = 1000, 1 << 20
	// deliveryPart keeps a delivery to a fraction of the run's memory, since it is copied as it waits for its destinations.
	deliveryPart = 8
	// triesOnce is how many times a single run tries a step that fails with a temporary error.
	triesOnce = 4
)

// Notes say what a result leaves out. The counts cover both sides, and start at the previous result.
type Notes struct {
	// Incomplete says that Kafka deleted records, before they were read, that may bear on the window.
	Incomplete bool `json:"incomplete,omitempty"`
	// Partial says that a single run saw only some of the window, or came before its time was up.
	Partial     bool  `json:"partial,omitempty"`
	Undecodable int64 `json:"undecodable,omitempty"`
	Late        int64 `json:"late,omitempty"`
	Future      int64 `json:"future,omitempty"`
	// Blanks counts the markers, such as n/a, that a query read as null in columns of numbers.
	Blanks int64 `json:"blanks,omitempty"`
}

// Outcome is a window's result, with the figures or the error behind it.
type Outcome struct {
	results.Result
	Notes
	Passed bool
	// Accuracy is nil for a query, whose failure is Err.
	Accuracy *Accuracy
	Err      error
}

// run is one reading of a check's inputs.
type run struct {
	*Check
	live bool
	// hidesKeys is the config's HideKeys, or says that a table has a policy tag on what the check reads.
	hidesKeys bool
	began     time.Time
	scratch   *scratch
	memory    *account
	judge     judge
	// from and to bound the windows. In a live run, from is the time that is closed through.
	from, to int64
	// lostUntil is, for each side, the latest time that a record deleted unread may have had.
	lostUntil [2]int64
	// files names each side's files. A record's partition is its file's index.
	files [2][]string
	// digest is a hash that identifies the run's whole input.
	digest hash.Hash64
	// kept and broken count each side's records, and notes those since the last result.
	kept, broken [2]int64
	notes        Notes
	horizon      int64

	decoder descriptor.Decoder
	record  record

	deliver     Deliver
	onOutcome   func(Outcome)
	outbox      []results.Result
	outboxBytes int
}

func (c *Check) newRun(ctx context.Context, deliver Deliver, onOutcome func(Outcome)) (r *run, err error) {
	r = &run{
		Check: c, began: time.Now(), scratch: newScratch(&c.config), deliver: deliver, onOutcome: onOutcome, digest: crc64.New(crc64.MakeTable(crc64.ECMA)),
		from: never, to: forever, lostUntil: [2]int64{never, never}, horizon: time.Now().Add(farFuture).UnixMilli(),
	}
	r.hidesKeys = c.config.HideKeys
	r.memory = c.pool.open()
	if c.config.Target != nil {
		r.judge = newAccuracy(r)
		return r, nil
	}
	r.judge, err = newQuery(ctx, r)
	if err != nil {
		r.memory.close()
	}
	return r, err
}

// release gives back the run's disk and memory.
func (r *run) release() {
	r.judge.release()
	r.memory.close()
}

// persist retries a step whose failure is not a record's fault. A live run retries for as long as it takes.
func (r *run) persist(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if err == nil || fault.Of(err).Class == fault.BadRecord {
			if failures > 1 {
				r.journal.trouble(nil)
			}
			return err
		}
		if ctx.Err() != nil || !r.live && (failures == triesOnce || fault.Of(err).Class == fault.NeedsPerson) {
			return err
		}
		r.journal.trouble(err)
		if err := backoff.Sleep(ctx, backoff.Delay(failures)); err != nil {
			return err
		}
	}
}

// decode decodes a record into r.record. The caller must have called the decoder's Begin for the record's origin.
func (r *run) decode(ctx context.Context, s *side, partition int32, raw *raw.Record) error {
	r.record = record{side: s, Input: expr.Input{Record: raw, Topic: s.Topic, Partition: partition}}
	return r.persist(ctx, func() error {
		schema, err := r.decoder.Decode(ctx, raw)
		if schema != nil && err == nil {
			r.record.Tape = r.decoder.Values()
			r.record.Type = schema.Type()
			r.record.schemaless = schema.Learned()
			if s.Decoding.Format == formatCSV {
				s.markNumbers(r.record.Tape, r.record.Type)
			}
		}
		return err
	})
}

// take hands r.record to the judge, or counts why it is left out. decodeErr is the error from
// decoding it, and again says that an earlier owner has counted it. take returns the event time
// that may move the watermark, or never, and whether the record was kept.
func (r *run) take(ctx context.Context, decodeErr error, again bool) (at int64, kept bool, err error) {
	rec := &r.record
	s := r.record.side
	at, timeErr := s.timeOf(&rec.Input)
	isFuture := at > r.horizon && s.Topic != "" && r.window > 0
	rec.time = at
	if isFuture {
		at = never
	}
	inRange := rec.time == never || rec.time >= r.from && rec.time < r.to
	bears := rec.time == never || rec.time >= r.from-r.lookBack(s.index) && rec.time < r.to+r.within

	fate := judged
	if err = decodeErr; err == nil {
		fate, err = r.sift(timeErr)
	}
	if err == nil && fate == judged && bears && !isFuture {
		err = r.judge.add(ctx, rec)
		kept = err == nil
	}
	switch {
	case err != nil && fault.Of(err).Class != fault.BadRecord:
		return never, false, err
	case err != nil:
		fate = undecodable
	case fate != judged:
	case isFuture:
		fate = future
	case !inRange:
		fate = late
	}
	if !again && (inRange || r.live) {
		r.count(fate, err)
	}
	return at, kept, nil
}

func (r *run) sift(timeErr error) (fate, error) {
	rec := &r.record
	s := r.record.side
	if rec.Type == nil {
		return tombstone, nil
	}
	if s.filter != nil {
		if wanted, err := s.evaluator.Bool(s.filter, &rec.Input); !wanted {
			return filtered, err
		}
	}
	return judged, timeErr
}

func (r *run) count(f fate, why error) {
	rec := &r.record
	side := r.record.side.index
	r.journal.counts[side][f].Add(1)
	switch f {
	case judged:
		r.kept[side]++
	case late:
		r.notes.Late++
	case future:
		r.notes.Future++
	case undecodable:
		r.notes.Undecodable++
		r.broken[side]++
		place := fmt.Sprintf("%s/%d at offset %d", rec.Topic, rec.Partition, rec.Record.Offset)
		if rec.Topic == "" {
			place = fmt.Sprintf("%s:%d", r.files[side][rec.Partition], rec.Record.Offset)
		}
		r.journal.warn("a record of the "+sideNames[side]+" cannot be read, and is counted apart", zap.String("record", place), zap.String("cause", why.Error()))
	}
}

// emptyWindow is the window that is reported for an input without records.
func (r *run) emptyWindow() int64 {
	return r.windowOf(max(r.from, min(r.to-1, r.began.UnixMilli())))
}

func (r *run) isPartial(start int64) bool {
	return !r.live && r.window > 0 && (start < r.from || start+r.window > min(r.to, r.began.UnixMilli()-r.within))
}

// notesOn returns a window's notes, and resets the counts.
func (r *run) notesOn(start int64) (notes Notes) {
	notes = r.notes
	r.notes = Notes{}
	notes.Incomplete = start-r.within <= max(r.lostUntil[source], r.lostUntil[target])
	notes.Partial = r.isPartial(start)
	return notes
}

func (r *run) report(ctx context.Context, start int64, value any, outcome Outcome) (err error) {
	if outcome.Result, err = r.emit(ctx, results.Check, start, "", value); err == nil {
		r.journal.outcome(outcome)
		r.onOutcome(outcome)
	}
	return err
}

// emit queues a result. Its id is the same whenever the same window is judged.
func (r *run) emit(ctx context.Context, kind results.Kind, start int64, suffix string, value any) (results.Result, error) {
	result := results.Result{ID: fmt.Sprintf("%s/%d", r.config.Name, start), Kind: kind, Name: r.config.Name, Time: time.UnixMilli(start).UTC()}
	if r.window == 0 {
		result.ID = fmt.Sprintf("%s/%016x", r.config.Name, r.digest.Sum64())
		result.Time = r.began.UTC().Truncate(time.Millisecond)
	} else if r.isPartial(start) {
		result.ID += "-partial" // so that it replaces no whole window's
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return result, err
	}
	result.ID += suffix
	result.Value = bytes.TrimSpace(text.Bytes())
	r.outbox = append(r.outbox, result)
	r.outboxBytes += len(result.ID) + len(result.Value)
	if len(r.outbox) < deliveryResults && int64(r.outboxBytes) < min(deliveryBytes, r.memory.even()/deliveryPart) {
		return result, nil
	}
	return result, r.flush(ctx)
}

func (r *run) flush(ctx context.Context) error {
	if len(r.outbox) == 0 {
		return nil
	}
	outbox := r.outbox
	r.outbox = nil
	r.outboxBytes = 0
	defer r.journal.delivering()()
	return r.deliver(ctx, outbox...)
}

// closeTo reports the windows up to a time, and returns once they are delivered.
func (r *run) closeTo(ctx context.Context, to int64) error {
	if err := r.judge.close(ctx, r.from, to); err != nil {
		return err
	}
	return r.flush(ctx)
}
