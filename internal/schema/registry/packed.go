package registry

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"sync"
)

// Packed is a compressed schema, for one who must keep very many.
type Packed struct {
	// Type is the schema's.
	Type string
	data []byte
}

// compressors are reused, since each is far larger than a schema.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
	return compressor
}}

// Pack compresses a schema with all that it refers to.
func (s *Schema) Pack() Packed {
	var data bytes.Buffer
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&data)
	// A schema is only texts and numbers, and a buffer takes every write.
	_ = json.NewEncoder(compressor).Encode(s)
	_ = compressor.Close()
	return Packed{Type: s.Type, data: bytes.Clone(data.Bytes())}
}

// Bytes returns the memory that it takes.
func (p Packed) Bytes() int { return len(p.data) }

// Unpack returns the schema that was packed. It makes no request.
func (c *Client) Unpack(packed Packed) (*Schema, error) {
	schema := new(Schema)
	if err := json.NewDecoder(flate.NewReader(bytes.NewReader(packed.data))).Decode(schema); err != nil {
		return nil, err
	}
	return c.keepDistinct(schema), nil
}
