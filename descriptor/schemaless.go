package descriptor

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/support/lru"
)

// Evidence supplies the data from which the types of new keys in schemaless JSON are inferred.
type Evidence interface {
	// Sample returns other records of the topic.
	Sample(ctx context.Context) []Record
	// Columns returns the columns of the tables that the topic feeds.
	Columns(ctx context.Context) (Columns, error)
}

// versioned is Evidence that can tell, without I/O, when its columns have changed.
type versioned interface {
	// Version changes whenever the columns are found to differ.
	Version() uint64
}

// Columns lists the columns of each of some tables.
type Columns = [][]*layout.Column

// learners holds the inferred schema of each topic.
type learners struct {
	options json.Options

	mu      sync.Mutex
	byTopic map[string]*learner
}

type learner struct {
	// schema is nil until the first sample.
	schema atomic.Pointer[Schema]
	// version is that of the columns which the schema was last compared with.
	version atomic.Uint64
	// lock lets one partition infer the schema while the others wait for the result.
	lock chan struct{}
}

func (ls *learners) of(topic string) *learner {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byTopic == nil {
		ls.byTopic = map[string]*learner{}
	}
	if ls.byTopic[topic] == nil {
		ls.byTopic[topic] = &learner{lock: make(chan struct{}, 1)}
	}
	return ls.byTopic[topic]
}

// decodeSchemaless reads a record, or a change's row, that is JSON with no declared schema.
func (d *Decoder) decodeSchemaless(ctx context.Context, body []byte) (*Schema, error) {
	if root := d.source.root; root != nil {
		return d.decodeBelow(ctx, body, root.names)
	}
	return d.decodeLearned(ctx, body)
}

// errSampled ends a sampling decoder's work on a record.
const errSampled = textError("the record was only sampled")

// samples returns the schemaless JSON in other records of the topic, which it finds just as Decode does.
func (d *Decoder) samples(ctx context.Context) (found [][]byte) {
	sampler := &Decoder{isSampling: true}
	sampler.Begin(d.source, Origin{Topic: d.origin.Topic, Partition: d.origin.Partition})
	for _, record := range d.origin.Evidence.Sample(ctx) {
		sampler.sample = nil
		_, _ = sampler.Decode(ctx, &record) // a bad record is dealt with when its turn comes
		if sampler.sample != nil {
			found = append(found, sampler.sample)
		}
		// A sample may point into this memory, so the next one must not reuse it.
		sampler.unquoter.Abandon()
		sampler.inflater.out = nil
	}
	return found
}

func (d *Decoder) decodeLearned(ctx context.Context, body []byte) (*Schema, error) {
	if d.isSampling {
		d.sample = body
		return nil, errSampled
	}
	if d.learner == nil {
		d.learner = d.source.learners.of(d.origin.Topic)
		if err := d.followColumns(ctx); err != nil {
			d.learner = nil // so that it is tried again
			return nil, err
		}
	}
	for {
		schema := d.learner.schema.Load()
		if schema != nil {
			if _, err := d.decodeWith(schema, body); err != nil || !d.tape.Unknown {
				return schema, err
			}
		}
		learned, err := d.learn(ctx, schema, body)
		if err != nil {
			return nil, err
		}
		if learned != nil {
			return d.decodeWith(learned, body)
		}
	}
}

// followColumns shows the schema the tables' columns again if they have changed, since another pod or a person may have added some.
func (d *Decoder) followColumns(ctx context.Context) error {
	evidence, isVersioned := d.origin.Evidence.(versioned)
	for isVersioned {
		known := d.learner.schema.Load()
		if known == nil || evidence.Version() == d.learner.version.Load() {
			break
		}
		if learned, err := d.learn(ctx, known, nil); learned != nil || err != nil {
			return err
		}
	}
	return nil
}

// learn adds the record's new keys to the known schema, or with no record only compares that with the tables.
// It returns nil if another partition has changed the schema meanwhile.
func (d *Decoder) learn(ctx context.Context, known *Schema, body []byte) (*Schema, error) {
	select {
	case d.learner.lock <- struct{}{}:
		defer func() { <-d.learner.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if d.learner.schema.Load() != known {
		return nil, nil
	}

	// The version is read first, so that a change during the reading is noticed later.
	var version uint64
	if evidence, isVersioned := d.origin.Evidence.(versioned); isVersioned {
		version = evidence.Version()
	}
	// Ask for the columns before the sample, so that no time is spent waiting for that while BigQuery is down.
	var tables Columns
	if evidence := d.origin.Evidence; evidence != nil {
		var err error
		if tables, err = evidence.Columns(ctx); err != nil {
			return nil, err
		}
	}
	var samples [][]byte
	if body != nil {
		samples = append(samples, body)
	}
	if d.origin.Evidence != nil && body != nil {
		samples = append(samples, d.samples(ctx)...)
	}
	if len(samples) > 0 {
		// The record itself is usually among the others, and would make its own keys seem to recur.
		others := slices.DeleteFunc(samples[1:], func(sample []byte) bool { return bytes.Equal(sample, body) })
		samples = samples[:1+len(others)]
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	decoder := json.Schemaless(d.source.learners.options)
	if known != nil {
		decoder = known.compiled.(*json.Decoder)
	}
	if extended := decoder.Learn(samples, tables...); known == nil || extended != decoder {
		// What was learned cannot be rebuilt, so it is never evicted.
		learned := &Schema{compiled: extended, learned: true, key: lru.KeyOf(d.learner)}
		d.source.cache.Pin(learned.bytes() - known.bytes())
		known = learned
		d.learner.schema.Store(known)
	}
	d.learner.version.Store(version)
	return known, nil
}

// Schemaless reports whether err is the last record's fault, and was found with a learned schema.
func (d *Decoder) Schemaless(err error) bool {
	return err != nil && errors.Is(err, d.lastFailure.err) && d.lastFailure.schema.learned
}
