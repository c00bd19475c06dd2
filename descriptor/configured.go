package descriptor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/lru"
)

// These are the shortest pauses between two reads of a schema, however many records ask for one.
const (
	fileReadInterval = 250 * time.Millisecond
	urlReadInterval  = 2 * time.Second
)

// clockSkew is the most that a producer's clock is assumed to run behind.
const clockSkew = time.Minute

// configuredSchema is the schema that Config.Location names. It is read again when a record does not fit it.
type configuredSchema struct {
	Location
	format  Format
	options json.Options
	fetcher *registry.Fetcher // nil for a file

	latest atomic.Pointer[schemaRead]
	// lastUnchanged is the last read that a record asked for and that found the schema unchanged.
	lastUnchanged atomic.Pointer[schemaRead]

	// readLock is held during a read, and guards triedAt and failure.
	readLock chan struct{}
	triedAt  time.Time
	failure  error

	// fingerprints keeps every Avro schema that was read, because a single-object record names its schema by fingerprint.
	mu           sync.RWMutex
	fingerprints map[uint64]*Schema
	// These say whether any record so far was certainly bare Avro, and whether any was certainly a single object.
	sawBare, sawSingleObject atomic.Bool
	earlier                  []earlierSchema

	// cache is nil until the source is open. It is charged for the schemas, which cannot be read again once the file has changed.
	cache  *lru.Cache
	pinned int64
}

// schemaRead is the result of a successful read, and the time at which that read began.
type schemaRead struct {
	schema *Schema
	digest digest
	began  time.Time
}

type digest = [sha256.Size]byte

func openConfigured(ctx context.Context, format Format, location Location, options json.Options) (c *configuredSchema, err error) {
	c = &configuredSchema{Location: location, format: format, options: options, readLock: make(chan struct{}, 1), fingerprints: map[uint64]*Schema{}}
	if err := c.openEarlier(ctx); err != nil {
		return nil, err
	}
	if location.URL != "" {
		c.fetcher, err = registry.NewFetcher(location.URL, location.Headers)
		return c, err
	}
	err = c.read(ctx)
	return c, err
}

func (c *configuredSchema) current(ctx context.Context) (*Schema, error) {
	if latest := c.latest.Load(); latest != nil {
		return latest.schema, nil
	}
	return c.since(ctx, time.Time{})
}

// refreshFor returns the schema as it was after the record was fetched. Call it when known does not fit the record.
func (c *configuredSchema) refreshFor(ctx context.Context, known *Schema, record *Record, fetched time.Time) (*Schema, error) {
	// If a read has just found the schema unchanged, records that are over a minute older than that read
	// do not wait for the next one. This keeps a backlog moving.
	if last := c.lastUnchanged.Load(); last != nil && last == c.latest.Load() && time.Since(last.began) < c.readInterval() &&
		record.Timestamp > 0 && time.UnixMilli(record.Timestamp).Add(clockSkew).Before(last.began) {
		return last.schema, nil
	}
	schema, err := c.since(ctx, fetched)
	if schema == known {
		c.lastUnchanged.Store(c.latest.Load())
	}
	return schema, err
}

func (c *configuredSchema) readInterval() time.Duration {
	if c.fetcher != nil {
		return urlReadInterval
	}
	return fileReadInterval
}

// since returns the schema from a read that began at moment or later. It may wait until another read is allowed.
func (c *configuredSchema) since(ctx context.Context, moment time.Time) (*Schema, error) {
	if schema := c.readSince(moment); schema != nil {
		return schema, nil
	}
	select {
	case c.readLock <- struct{}{}:
		defer func() { <-c.readLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if schema := c.readSince(moment); schema != nil {
		return schema, nil
	}
	wait := c.readInterval() - time.Since(c.triedAt)
	if wait > 0 && c.failure != nil {
		return nil, c.failure
	}
	if err := backoff.Sleep(ctx, wait); err != nil {
		return nil, err
	}
	err := c.read(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.failure = classifyRead(err)
	if c.failure != nil {
		return nil, c.failure
	}
	return c.latest.Load().schema, nil
}

func (c *configuredSchema) readSince(moment time.Time) *Schema {
	if latest := c.latest.Load(); latest != nil && !latest.began.Before(moment) {
		return latest.schema
	}
	return nil
}

func (c *configuredSchema) read(ctx context.Context) error {
	began := time.Now()
	c.triedAt = began
	load := c.loadFile
	if c.fetcher != nil {
		load = c.loadURL
	} else if c.File == "" {
		load = c.loadText
	}
	loaded, err := load(ctx)
	if err != nil {
		return err
	}
	if last := c.latest.Load(); last != nil && last.digest == loaded.digest {
		c.latest.Store(&schemaRead{last.schema, last.digest, began})
		return nil
	}
	decoder, err := loaded.compile()
	if err != nil {
		return err
	}
	schema := &Schema{compiled: decoder, key: lru.KeyOf([2]any{c, loaded.digest})}
	c.remember(schema)
	c.latest.Store(&schemaRead{schema, loaded.digest, began})
	if c.cache != nil {
		c.keepIn(c.cache)
	}
	return nil
}

// keepIn charges a cache for the schemas that are kept now, in place of the last charge.
func (c *configuredSchema) keepIn(cache *lru.Cache) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cache != nil {
		c.cache.Pin(-c.pinned)
	}
	kept := map[*Schema]bool{}
	for _, schema := range c.fingerprints {
		kept[schema] = true
	}
	if latest := c.latest.Load(); latest != nil {
		kept[latest.schema] = true
	}
	c.pinned = 0
	for schema := range kept {
		c.pinned += schema.bytes()
	}
	c.cache = cache
	cache.Pin(c.pinned)
}

// classifyRead leaves the fetcher's errors as they are. Any other error means that a person must fix the schema.
func classifyRead(err error) error {
	if _, classed := err.(*fault.Error); classed || err == nil { //nolint:errorlint // the fetcher's are not wrapped
		return err
	}
	return fault.Hold(fault.BadSchema, fmt.Errorf("read the schema: %w", err), "mend the schema; weir reads it again by itself")
}

func (c *configuredSchema) byFingerprint(fingerprint uint64) *Schema {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.fingerprints[fingerprint]
}
