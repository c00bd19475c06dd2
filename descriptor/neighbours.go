package descriptor

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/internal/schema/registry"
)

// noteRead records that a record of the topic has been read. If the registry has served no schema for the topic, it was read without one.
func (d *Decoder) noteRead() {
	if r := d.source.registered; r != nil && !d.notedRead {
		d.notedRead = true
		if _, known := r.readTopics.Load(d.origin.Topic); !known {
			r.readTopics.Store(d.origin.Topic, true)
		}
	}
}

// neighbours gathers what the topic's other records say about a schema that the registry lacks: those
// that were read before, and those that wait. A key is also judged by the topic's values.
func (d *Decoder) neighbours(ctx context.Context, lacked schemaRef) registry.Neighbours {
	r := d.source.registered
	var beside registry.Neighbours
	_, beside.Unframed = r.readTopics.Load(lacked.topic)
	var sample []Record
	if d.sampler != nil {
		sample = d.sampler.Sample(ctx)
	}
	counts := map[schemaRef]int{}
	for i := range sample {
		record := &sample[i]
		value, isFramed := refIn(record, lacked.topic, false)
		if isFramed {
			counts[value]++
		}
		if key, isFramed := refIn(record, lacked.topic, true); isFramed && lacked.isKey {
			counts[key]++
		}
		needsNoFrame := d.source.configured != nil || d.source.format == JSON
		beside.Unframed = beside.Unframed || (!isFramed && record.Value != nil && needsNoFrame && !lacked.isKey)
	}
	beside.Alike = counts[lacked]
	delete(counts, lacked)

	known := r.knownIn(lacked.topic)
	for _, n := range known {
		delete(counts, n)
	}
	// A producer's schema is in more records than garbage is, and has a lower id.
	waiting := slices.SortedFunc(maps.Keys(counts), func(a, b schemaRef) int {
		return cmp.Or(counts[b]-counts[a], bytes.Compare(a.id[:], b.id[:]))
	})
	for _, n := range slices.Concat(known, waiting) {
		beside.Names = append(beside.Names, n.name())
	}
	// A topic that has had registered schemas needs one of those as its witness.
	beside.Unframed = beside.Unframed && len(known) == 0
	return beside
}

// knownIn returns the schemas that the registry has served for a topic, newest first.
func (r *registrySchemas) knownIn(topic string) (known []schemaRef) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for n := range r.named {
		if n.topic == topic {
			known = append(known, n)
		}
	}
	slices.SortFunc(known, func(a, b schemaRef) int { return bytes.Compare(b.id[:], a.id[:]) })
	return known
}

// refIn returns the schema that a record's value or key names, if it names one.
func refIn(record *Record, topic string, isKey bool) (_ schemaRef, isFramed bool) {
	frame := record.Value
	headerName := valueSchemaHeader
	if isKey {
		frame = record.Key
		headerName = keySchemaHeader
	}
	for _, header := range record.Headers {
		if string(header.Key) == headerName && header.Value != nil {
			frame = header.Value
		}
	}
	if !hasFrame(frame) {
		return schemaRef{}, false
	}
	n, _ := refOf(frame, topic, isKey)
	return n, true
}
