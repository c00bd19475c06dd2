package descriptor

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/weir/weir/descriptor/internal/avro"
	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/lru"
	"github.com/weir/weir/internal/support/weakmap"
)

// A frame is a magic byte and then a 4-byte id, or a 16-byte GUID.
const (
	idMagic, idFrameBytes     = 0, 5
	guidMagic, guidFrameBytes = 1, 17
	valueSchemaHeader         = "__value_schema_id"
	// maxIndexes is far deeper than messages are ever declared.
	maxIndexes = 64
)

var (
	errBadFrame   = fault.Record(fault.Undecodable, "the header %s holds no schema id", valueSchemaHeader)
	errBadIndexes = fault.Record(fault.Undecodable, "the frame's message indexes are malformed")
)

func hasFrame(b []byte) bool {
	return (len(b) >= idFrameBytes && b[0] == idMagic) || (len(b) >= guidFrameBytes && b[0] == guidMagic)
}

// schemaHeader returns the last header that carries a frame, as Confluent's deserializers do.
func schemaHeader(record *Record) []byte {
	for _, header := range slices.Backward(record.Headers) {
		if string(header.Key) == valueSchemaHeader {
			return header.Value
		}
	}
	return nil
}

// schemaID is a frame's magic byte and id, padded.
type schemaID [guidFrameBytes]byte

// schemaRef is a schema id as one topic's keys or values use it. In a registry with contexts, an id can differ by subject.
type schemaRef struct {
	id    schemaID
	topic string
	isKey bool
}

// subject returns the subject under which a producer registers by default.
func (n schemaRef) subject() string {
	switch {
	case n.topic == "":
		return ""
	case n.isKey:
		return n.topic + "-key"
	}
	return n.topic + "-value"
}

// name returns the reference as the registry's client takes it.
func (n schemaRef) name() registry.Name {
	if n.id[0] == guidMagic {
		return registry.Name{GUID: [16]byte(n.id[1:]), IsGUID: true, Subject: n.subject()}
	}
	return registry.Name{ID: int(binary.BigEndian.Uint32(n.id[1:])), Subject: n.subject()}
}

// refOf returns the schema that a frame names, and the bytes after the frame.
func refOf(frame []byte, topic string, isKey bool) (_ schemaRef, rest []byte) {
	size := idFrameBytes
	if frame[0] == guidMagic {
		size = guidFrameBytes
	}
	n := schemaRef{topic: topic, isKey: isKey}
	copy(n.id[:], frame[:size])
	return n, frame[size:]
}

// registrySchemas compiles and caches a registry's schemas. They never change, so each is compiled once while it is in memory.
type registrySchemas struct {
	client  *registry.Client
	options json.Options
	cache   *lru.Cache

	// entries finds whatever is still in memory, so that one schema is never two pointers.
	entries weakmap.Map[weak.Pointer[registry.Schema], entry]

	mu sync.RWMutex
	// named has what records have named, and is what keeps that in memory. An evicted entry leaves nil.
	named map[schemaRef]*entry
	// readTopics has each topic of which a record has been read, with or without the registry.
	readTopics sync.Map
}

// entry is one registered schema. For Protobuf it holds a Schema for each message.
type entry struct {
	found *registry.Schema
	key   lru.Key
	// bytes estimates its memory, which grows with each message that is compiled.
	bytes atomic.Int64
	// item is set while records' references lead to the entry. The registrySchemas' lock guards those references.
	item atomic.Pointer[lru.Item]
	refs []schemaRef

	schema *Schema
	// unusable is why the schema does not compile. A registered schema cannot be fixed, so its records count as bad.
	unusable error

	files *protosource.Set
	mu    sync.RWMutex
	// A message is compiled once, and cached under each encoding of its indexes that a record has used.
	byName, byIndexes map[string]*Schema
}

// lookup returns the schema that a frame in a decoder's record names, and the bytes after the frame.
func (r *registrySchemas) lookup(ctx context.Context, frame []byte, d *Decoder) (*Schema, []byte, error) {
	if !hasFrame(frame) {
		return nil, nil, errBadFrame
	}
	n, rest := refOf(frame, d.origin.Topic, d.source.keys == nil)
	r.mu.RLock()
	e := r.named[n]
	r.mu.RUnlock()
	if e == nil && d.isSampling {
		return nil, nil, errSampled
	}
	if e == nil {
		var err error
		if e, err = r.fetch(ctx, n, d); err != nil {
			return nil, nil, err
		}
		r.keep(n, e)
	}
	e.item.Load().Use()
	return e.schemaFor(rest)
}

// keep lets a reference lead to an entry, until that is evicted.
func (r *registrySchemas) keep(n schemaRef, e *entry) {
	defer r.cache.Trim()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.named[n] != nil {
		return
	}
	r.named[n] = e
	e.refs = append(e.refs, n)
	if e.item.Load() == nil {
		e.item.Store(r.cache.Add(e.key, e.bytes.Load(), func() { r.evict(e) }))
	}
}

func (r *registrySchemas) evict(e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range e.refs {
		r.named[n] = nil
	}
	e.refs = nil
	e.item.Store(nil)
}

func (r *registrySchemas) fetch(ctx context.Context, n schemaRef, d *Decoder) (*entry, error) {
	name := n.name()
	found, err := r.client.Named(ctx, name, func() registry.Neighbours { return d.neighbours(ctx, n) })
	if err != nil {
		return nil, err
	}
	if name.IsGUID {
		return r.compileOnce(ctx, found, fmt.Sprintf("schema %x", name.GUID))
	}
	return r.compileOnce(ctx, found, fmt.Sprintf("schema %d", name.ID))
}

// compileOnce returns the cached entry for a schema, and compiles it if there is none.
func (r *registrySchemas) compileOnce(ctx context.Context, found *registry.Schema, name string) (*entry, error) {
	if e := r.entries.Load(weak.Make(found)); e != nil {
		return e, nil
	}
	e, err := r.compile(ctx, found, name)
	if err != nil {
		return nil, err
	}
	return r.entries.Keep(weak.Make(found), e), nil
}

func (r *registrySchemas) compile(ctx context.Context, found *registry.Schema, name string) (*entry, error) {
	var texts []string
	textBytes := len(found.Text)
	byName := map[string]string{}
	for _, reference := range found.References {
		texts = append(texts, reference.Text)
		textBytes += len(reference.Text)
		byName[reference.Name] = reference.Text
	}
	e := &entry{found: found, key: lru.KeyOf([2]any{r, found.Digest()}), byName: map[string]*Schema{}, byIndexes: map[string]*Schema{}}
	var err error
	switch found.Type {
	case "PROTOBUF":
		const main = "(registered).proto"
		byName[main] = found.Text
		e.files, err = protosource.Compile(ctx, main, byName)
	case "JSON":
		var decoder *json.Decoder
		if decoder, err = json.CompileSchema(found.Text, byName, r.options); err == nil {
			tagging.ByPath(decoder.Type(), found.Tags)
			e.schema = &Schema{compiled: decoder, entry: e, key: e.key}
		}
	default:
		var decoder *avro.Decoder
		if decoder, err = avro.Compile(found.Text, texts...); err == nil {
			tagging.ByName(decoder.Type(), found.Tags)
			e.schema = &Schema{compiled: decoder.Unprefixed(), entry: e, key: e.key}
		}
	}
	if err != nil {
		e.unusable = fault.Record(fault.BadSchema, "the registry's %s cannot be used: %v", name, err)
	}
	e.bytes.Store(bytesPerSchema + 2*int64(textBytes) + e.schema.bytes())
	if e.files != nil {
		e.bytes.Add(bytesPerDeclaredField * int64(e.files.Fields()))
	}
	return e, ctx.Err()
}

// schemaFor takes the bytes after a schema id, and returns the schema and the body. Protobuf has message indexes between.
func (e *entry) schemaFor(rest []byte) (*Schema, []byte, error) {
	if e.unusable != nil || e.files == nil {
		return e.schema, rest, e.unusable
	}
	var space [8]int
	indexes, size := readIndexes(space[:0], rest)
	if size == 0 {
		return nil, nil, errBadIndexes
	}
	e.mu.RLock()
	schema := e.byIndexes[string(rest[:size])]
	e.mu.RUnlock()
	if schema != nil {
		return schema, rest[size:], nil
	}

	message, found := e.files.MessageAt(indexes)
	if !found {
		return nil, nil, fault.Record(fault.Undecodable, "the frame names a message that its schema does not have")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	name := string(message.FullName())
	if e.byName[name] == nil {
		schema := &Schema{compiled: protobuf.Compile(message), entry: e, key: lru.KeyOf([2]any{e.key, name})}
		tagging.ByName(schema.Type(), e.found.Tags)
		e.byName[name] = schema
		bytes := schema.bytes()
		e.bytes.Add(bytes)
		e.item.Load().Grow(bytes)
	}
	if len(e.byIndexes) < 4*len(e.byName) {
		e.byIndexes[string(rest[:size])] = e.byName[name]
	}
	return e.byName[name], rest[size:], nil
}

// readIndexes reads a count and that many indexes, all zigzag. A count of 0 stands for [0].
func readIndexes(indexes []int, b []byte) (_ []int, size int) {
	count, size := binary.Varint(b)
	if size <= 0 || count < 0 || count > maxIndexes {
		return nil, 0
	}
	if count == 0 {
		return append(indexes, 0), size
	}
	for range count {
		index, n := binary.Varint(b[size:])
		if n <= 0 || index < 0 || index > 1<<20 {
			return nil, 0
		}
		indexes = append(indexes, int(index))
		size += n
	}
	return indexes, size
}
