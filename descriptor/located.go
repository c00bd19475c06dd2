package descriptor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/descriptor/internal/avro"
	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/backoff"
)

// The least time between two reads of a schema, however many records ask.
const (
	fileReadsApart = 250 * time.Millisecond
	urlReadsApart  = 2 * time.Second
)

// clockSkew is how far a producer's clock is trusted not to run behind.
const clockSkew = time.Minute

// located is the schema in a file or at a URL, as it was last read.
type located struct {
	Location
	format  Format
	options json.Options
	fetcher *registry.Fetcher // nil for a file

	latest atomic.Pointer[reading]
	// inVain is the last reading that a record asked for, and that brought nothing new.
	inVain atomic.Pointer[reading]

	// turn is held while reading, and guards triedAt and failure.
	turn    chan struct{}
	triedAt time.Time
	failure error

	// fingerprints keeps every Avro schema that was read, since a single object names its own.
	mu           sync.RWMutex
	fingerprints map[uint64]*Schema
	// These say which of Avro's encodings the records have had beyond doubt.
	metBare, metSingleObject atomic.Bool
}

// reading is a successful read, which began at began.
type reading struct {
	schema *Schema
	digest digest
	began  time.Time
}

type digest = [sha256.Size]byte

func openLocated(ctx context.Context, format Format, location Location, options json.Options) (l *located, err error) {
	l = &located{Location: location, format: format, options: options, turn: make(chan struct{}, 1), fingerprints: map[uint64]*Schema{}}
	if location.URL != "" {
		l.fetcher, err = registry.NewFetcher(location.URL, location.Headers)
		return l, err
	}
	err = l.read(ctx)
	return l, err
}

func (l *located) current(ctx context.Context) (*Schema, error) {
	if latest := l.latest.Load(); latest != nil {
		return latest.schema, nil
	}
	return l.since(ctx, time.Time{})
}

// lookAgain returns the schema as it was after a record that known does not explain was fetched.
func (l *located) lookAgain(ctx context.Context, known *Schema, record *Record, fetched time.Time) (*Schema, error) {
	// A backlog of records that no schema explains would otherwise wait for each read in turn.
	if last := l.inVain.Load(); last != nil && last == l.latest.Load() && time.Since(last.began) < l.readsApart() &&
		record.Timestamp > 0 && time.UnixMilli(record.Timestamp).Add(clockSkew).Before(last.began) {
		return last.schema, nil
	}
	schema, err := l.since(ctx, fetched)
	if schema == known {
		l.inVain.Store(l.latest.Load())
	}
	return schema, err
}

func (l *located) readsApart() time.Duration {
	if l.fetcher != nil {
		return urlReadsApart
	}
	return fileReadsApart
}

// since returns the schema as it was at some time from moment on, waiting for its turn to read if it must.
func (l *located) since(ctx context.Context, moment time.Time) (*Schema, error) {
	if schema := l.readSince(moment); schema != nil {
		return schema, nil
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if schema := l.readSince(moment); schema != nil {
		return schema, nil
	}
	wait := l.readsApart() - time.Since(l.triedAt)
	if wait > 0 && l.failure != nil {
		return nil, l.failure
	}
	if err := backoff.Sleep(ctx, wait); err != nil {
		return nil, err
	}
	err := l.read(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	l.failure = classifyRead(err)
	if l.failure != nil {
		return nil, l.failure
	}
	return l.latest.Load().schema, nil
}

func (l *located) readSince(moment time.Time) *Schema {
	if latest := l.latest.Load(); latest != nil && !latest.began.Before(moment) {
		return latest.schema
	}
	return nil
}

func (l *located) read(ctx context.Context) error {
	began := time.Now()
	l.triedAt = began
	load := l.loadFile
	if l.fetcher != nil {
		load = l.loadURL
	} else if l.File == "" {
		load = l.loadText
	}
	loaded, err := load(ctx)
	if err != nil {
		return err
	}
	if last := l.latest.Load(); last != nil && last.digest == loaded.digest {
		l.latest.Store(&reading{last.schema, last.digest, began})
		return nil
	}
	decoder, err := loaded.compile()
	if err != nil {
		return err
	}
	schema := &Schema{compiled: decoder}
	if decoder, ok := decoder.(*avro.Decoder); ok {
		l.mu.Lock()
		l.fingerprints[decoder.Fingerprint()] = schema
		l.mu.Unlock()
	}
	l.latest.Store(&reading{schema, loaded.digest, began})
	return nil
}

// classifyRead leaves the fetcher's errors as they are. Any other is a schema that needs mending.
func classifyRead(err error) error {
	if _, classed := err.(*fault.Error); classed || err == nil { //nolint:errorlint // the fetcher's are not wrapped
		return err
	}
	return fault.Hold(fault.BadSchema, fmt.Errorf("read the schema: %w", err), "mend the schema; weir reads it again by itself")
}

func (l *located) byFingerprint(fingerprint uint64) *Schema {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.fingerprints[fingerprint]
}
