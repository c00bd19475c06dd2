package descriptor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/support/avrofile"
)

const apicurioRemedy = "have its producer write Confluent's frame, with a 4-byte id before the value and no Apicurio headers"

// nameFrame adds to the error of a record what that seems to be wrapped in, which is then the likely cause.
func (d *Decoder) nameFrame(err error) error {
	refusal := *fault.Of(err)
	if refusal.ID != fault.Undecodable && refusal.ID != fault.NotFound {
		return err
	}
	value := d.record.Value
	var wrapping, remedy string
	switch {
	case hasGlueFrame(value) && d.source.readsGlue():
		wrapping = fmt.Sprintf("has AWS Glue's frame, for the schema version %x-%x-%x-%x-%x", value[2:6], value[6:8], value[8:10], value[10:12], value[12:18])
	case hasGlueFrame(value):
		wrapping = "has AWS Glue's frame"
		remedy = "set format to its schema's, and save that schema as schema.file"
	case slices.ContainsFunc(d.record.Headers, func(h raw.Header) bool { return bytes.HasPrefix(h.Key, []byte("apicurio.value.")) }):
		wrapping = "names its schema in Apicurio's headers, which weir does not read"
		remedy = apicurioRemedy
	case len(value) >= 9 && bytes.HasPrefix(value, make([]byte, idFrameBytes)):
		wrapping = "starts like Apicurio's frame with an 8-byte id, which weir does not read"
		remedy = apicurioRemedy
	case bytes.HasPrefix(value, []byte(avrofile.Magic)):
		wrapping = "is an Avro container file, which weir does not read from a topic"
		remedy = "have its producer send each Avro record by itself"
	case bytes.HasPrefix(value, []byte("\x1f\x8b\x08")):
		wrapping = "is compressed with gzip, which weir does not undo"
		remedy = "have its producer use Kafka's own compression.type instead"
	default:
		return err
	}
	refusal.Cause = fmt.Errorf("the record %s: %w", wrapping, refusal.Cause)
	refusal.Remedy = cmp.Or(remedy, refusal.Remedy)
	if errors.Is(err, d.lastFailure.err) {
		d.lastFailure.err = &refusal
	}
	return &refusal
}

// readsGlue reports whether the source can tell the schema of a record in Glue's frame.
func (s *Source) readsGlue() bool { return s.configured != nil || s.format == JSON }
