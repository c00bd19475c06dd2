package descriptor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/descriptor/internal/avro"
	"github.com/weir/weir/internal/fault"
)

// Bare Avro does not say which schema wrote it, and it often decodes by another one, to wrong values.
// So a reader remembers the schema by which it last read each partition. When the configured schema
// is another, it must learn where that one begins: from the config, or from a record that only one of the two can read.

// EarlierSchema is the schema of the bare Avro records that came before some point.
type EarlierSchema struct {
	// File has the schema. Without one, Fingerprint names it, and its records cannot be read.
	File        string
	Fingerprint uint64
	// Covers reports whether a record came before the point.
	Covers func(topic string, partition int32, record *Record) bool
}

type earlierSchema struct {
	EarlierSchema
	schema *Schema
}

func (c *configuredSchema) openEarlier(ctx context.Context) error {
	for _, earlier := range c.Earlier {
		opened := earlierSchema{EarlierSchema: earlier}
		if earlier.File != "" {
			read, err := openConfigured(ctx, Avro, Location{File: earlier.File}, c.options)
			if err != nil {
				return err
			}
			opened.schema = read.latest.Load().schema
			opened.Fingerprint = opened.schema.fingerprint()
			c.remember(opened.schema)
		}
		c.earlier = append(c.earlier, opened)
	}
	return nil
}

// meaningBits are those of a fingerprint that stand for the schema's logical types. Avro's own leaves them out,
// though the same bytes are another amount at another scale. The other bits are Avro's.
const meaningBits = 1<<20 - 1

// fingerprint is zero for a schema that is not Avro.
func (s *Schema) fingerprint() uint64 {
	if decoder, isAvro := s.compiled.(*avro.Decoder); isAvro {
		return decoder.Fingerprint()&^meaningBits | uint64(decoder.Meanings())&meaningBits
	}
	return 0
}

// encodeAlike reports whether two fingerprints differ in their logical types at most.
func encodeAlike(a, b uint64) bool { return (a^b)&^meaningBits == 0 }

// remember keeps an Avro schema under both of its fingerprints.
func (c *configuredSchema) remember(schema *Schema) {
	if decoder, isAvro := schema.compiled.(*avro.Decoder); isAvro {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.fingerprints[decoder.Fingerprint()] = schema
		c.fingerprints[schema.fingerprint()] = schema
	}
}

// BareFingerprint returns that of the configured Avro schema, or zero if there is none yet. It does no I/O.
func (s *Source) BareFingerprint() uint64 {
	if s.configured == nil || s.configured.latest.Load() == nil {
		return 0
	}
	return s.configured.latest.Load().schema.fingerprint()
}

// decodeBare reads a record that names no schema, or a single object, which names all of one but its logical types.
func (d *Decoder) decodeBare(current *Schema, value []byte, isSingleObject bool) (*Schema, error) {
	schema, err := d.bareSchemaOf(current, value, isSingleObject)
	if err != nil {
		return nil, err
	}
	decoded, err := d.decodeWith(schema, value)
	// Where both kinds share a topic, a single object says nothing of the bare records around it.
	if err == nil && d.origin.LastBare != nil && (!isSingleObject || !d.source.configured.sawBare.Load()) {
		*d.origin.LastBare = schema.fingerprint()
	}
	return decoded, err
}

func (d *Decoder) bareSchemaOf(current *Schema, value []byte, isSingleObject bool) (*Schema, error) {
	c := d.source.configured
	mayHaveWritten := func(fingerprint uint64) bool {
		return !isSingleObject || encodeAlike(fingerprint, current.fingerprint())
	}
	last := current.fingerprint()
	if d.origin.LastBare != nil {
		last = cmp.Or(*d.origin.LastBare, last)
	}
	isSettled := last == current.fingerprint() || !mayHaveWritten(last)
	for _, earlier := range c.earlier {
		isSettled = isSettled || earlier.Fingerprint == last
		if !mayHaveWritten(earlier.Fingerprint) || !earlier.Covers(d.origin.Topic, d.origin.Partition, d.record) {
			continue
		}
		if earlier.schema == nil {
			return nil, &fault.Error{
				Class: fault.BadRecord, ID: fault.Undecodable, Cause: fmt.Errorf("the record is of the earlier schema %016x", earlier.Fingerprint),
				Remedy: "give that schema's file under schema.earlier",
			}
		}
		return earlier.schema, nil
	}
	if isSettled {
		return current, nil
	}
	// This process may have read the last schema itself, before the file changed.
	if before := c.byFingerprint(last); before != nil {
		fits := func(schema *Schema) bool {
			_, err := d.decodeWith(schema, value)
			return err == nil
		}
		if !fits(before) {
			return current, nil
		}
		if !fits(current) {
			return before, nil
		}
	}
	return nil, fault.Hold(fault.SchemaChanged,
		fmt.Errorf("the Avro schema has changed since %s/%d was last read, and the records from offset %d on do not say which of the two wrote them",
			d.origin.Topic, d.origin.Partition, d.record.Offset),
		fmt.Sprintf("say when the producers changed over: under schema add earlier: [{file: OLD.avsc, until: TIME}], "+
			"or earlier: [{fingerprint: \"%016x\", until: TIME}] if no unread record is of the old schema", last))
}
