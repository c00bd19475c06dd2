package descriptor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/layout"
)

// Evidence is what new keys in schemaless JSON take their types from.
type Evidence interface {
	// Sample returns other records of the topic.
	Sample(ctx context.Context) []Record
	// Columns returns those of the tables that the topic feeds.
	Columns(ctx context.Context) (Columns, error)
}

// Columns lists the columns of each of some tables.
type Columns = [][]*layout.Column

// learners holds what has been learned of each topic's keys.
type learners struct {
	options json.Options

	mu      sync.Mutex
	byTopic map[string]*learner
}

type learner struct {
	// schema is nil until the first sample.
	schema atomic.Pointer[Schema]
	// turn lets one partition learn for all.
	turn chan struct{}
}

func (ls *learners) of(topic string) *learner {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byTopic == nil {
		ls.byTopic = map[string]*learner{}
	}
	if ls.byTopic[topic] == nil {
		ls.byTopic[topic] = &learner{turn: make(chan struct{}, 1)}
	}
	return ls.byTopic[topic]
}

func (d *Decoder) decodeSchemaless(ctx context.Context, body []byte) (*Schema, error) {
	if d.learner == nil {
		d.learner = d.source.learners.of(d.origin.Topic)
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

// learn extends known. It returns nil if another partition has done so meanwhile.
func (d *Decoder) learn(ctx context.Context, known *Schema, body []byte) (*Schema, error) {
	select {
	case d.learner.turn <- struct{}{}:
		defer func() { <-d.learner.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if d.learner.schema.Load() != known {
		return nil, nil
	}

	samples := [][]byte{body}
	var tables Columns
	if evidence := d.origin.Evidence; evidence != nil {
		// Columns first: if BigQuery is away, the sample is not waited for in vain.
		var err error
		if tables, err = evidence.Columns(ctx); err != nil {
			return nil, err
		}
		for _, record := range evidence.Sample(ctx) {
			if text, payload, isEnvelope := json.SplitEnvelope(record.Value); isEnvelope && text == nil {
				samples = append(samples, payload)
			} else if !isEnvelope && schemaHeader(&record) == nil {
				samples = append(samples, record.Value)
			}
		}
	}
	for i := 1; i < len(samples) && d.source.debezium; i++ {
		_, samples[i], _ = splitChange(samples[i])
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	decoder := json.Schemaless(d.source.learners.options)
	if known != nil {
		decoder = known.compiled.(*json.Decoder)
	}
	if extended := decoder.Learn(samples, tables...); known == nil || extended != decoder {
		known = &Schema{compiled: extended, learned: true}
		d.learner.schema.Store(known)
	}
	return known, nil
}

// Schemaless reports whether err is the last record's fault, and was found with a learned schema.
func (d *Decoder) Schemaless(err error) bool {
	return err != nil && errors.Is(err, d.refusal.err) && d.refusal.schema.learned
}
