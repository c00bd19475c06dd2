// Package descriptor turns records into BigQuery rows, in any of several formats and with no generated code.
//
// A Source finds each record's writer schema: in a registry, in a file or at a URL,
// in the record itself, or by learning it from the records around it. Each schema is
// compiled once, and again only after it was evicted for want of memory.
// A Decoder parses a record once, into memory that it reuses, and a
// Plan for each table then writes that as a row, with no allocation on the way.
package descriptor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/internal/support/lru"
)

// Format is how records without a registry's frame are encoded. A framed record is
// read as its registered schema says, whatever the format.
type Format string

// The formats.
const (
	Protobuf Format = "protobuf"
	Avro     Format = "avro"
	JSON     Format = "json"
	// Text and Bytes give the one field `value`. Like CSV, they have no schema, and nothing in them is taken for a frame.
	Text  Format = "text"
	Bytes Format = "bytes"
	CSV   Format = "csv"
)

// Config says where a Source finds schemas.
type Config struct {
	Format Format
	// Location is the schema of the records that have no registry frame. JSON needs none.
	Location *Location
	// Registry has the schemas of framed records.
	Registry *Registry
	// MaxColumns caps the keys that are learned from schemaless JSON.
	MaxColumns int
	// AsJSON has the dotted paths of JSON fields to keep whole.
	AsJSON []string
	// Columns names the cells of CSV. Delimiter is comma, semicolon, tab or pipe, and a comma if it is empty.
	Columns   []string
	Delimiter string
	// Debezium says that each record is a change event. Decode then yields the changed row, and not the envelope.
	Debezium bool
	// Root is the dotted path of a field that Decode yields in place of the record, or of a change's row. A field
	// that holds JSON text is read as schemaless JSON. AsJSON's paths start below it.
	Root string
	// KeyFormat is how keys are encoded. If it is empty, each key's first bytes decide: framed, JSON or text.
	KeyFormat Format
}

// Location says where a configured schema is. Set one of File, URL and Text.
type Location struct {
	File, URL string
	// Text is an Avro schema, a JSON Schema, or a .proto file with only built-in imports.
	Text string
	// Message names the Protobuf message, and ImportPaths says where a file's imports are.
	Message     string
	ImportPaths []string
	// Headers go with each request for URL.
	Headers map[string]func() (string, error)
	// Refresh is how often Watch looks for a change.
	Refresh time.Duration
	// Earlier has the schemas of older bare Avro records, oldest first.
	Earlier []EarlierSchema
}

// Registry is a Confluent-compatible schema registry.
type Registry = registry.Config

// Source finds and keeps the schemas of one pipeline. It is safe for concurrent use.
type Source struct {
	format     Format
	configured *configuredSchema // nil without a Location
	registered *registrySchemas  // nil without a Registry
	plain      *Schema           // nil unless the format is Text, Bytes or CSV
	envelopes  envelopes
	learners   learners
	debezium   bool
	root       *root // nil without a Root
	cache      *lru.Cache
	// keys finds the schemas of record keys. Its own keys field is nil.
	keys *Source
}

// Open makes a Source, and compiles its schema file. It makes no request.
func Open(ctx context.Context, config Config) (*Source, error) {
	plain, err := plainSchema(config)
	if err != nil {
		return nil, err
	}
	if plain == nil && config.Format != Protobuf && config.Format != Avro && config.Format != JSON {
		return nil, fmt.Errorf("unknown format %q", config.Format)
	}
	options := json.Options{MaxColumns: config.MaxColumns, AsJSON: config.AsJSON, Extended: config.Debezium}
	s := &Source{format: config.Format, plain: plain, root: newRoot(config.Root), learners: learners{options: options}}
	// Declared schemas describe the whole record, while keys are learned below the root.
	options.AsJSON = nil
	for _, path := range config.AsJSON {
		options.AsJSON = append(options.AsJSON, model.Path(config.Root, path))
	}
	s.envelopes.options = options
	if r := config.Registry; r != nil {
		client, err := registry.New(*r)
		if err != nil {
			return nil, err
		}
		s.registered = &registrySchemas{client: client, options: options, named: map[schemaRef]*entry{}}
	}
	keyOptions := json.Options{MaxColumns: model.MaxColumns}
	s.debezium = config.Debezium
	s.keys = &Source{format: config.KeyFormat, registered: s.registered, learners: learners{options: keyOptions}}
	if config.Location != nil {
		if s.configured, err = openConfigured(ctx, config.Format, *config.Location, options); err != nil {
			return nil, err
		}
	}
	s.KeepIn(lru.New(budget.New(budget.DefaultTotal), budget.Schemas))
	return s, nil
}

// Close closes idle connections.
func (s *Source) Close() {
	if s.registered != nil {
		s.registered.client.Close()
	}
	if s.configured != nil && s.configured.fetcher != nil {
		s.configured.fetcher.Close()
	}
}

// Watch reads the configured schema again at every Location.Refresh until ctx ends, and calls report
// with each result. After a failure the last good schema stays in use.
func (s *Source) Watch(ctx context.Context, report func(error)) {
	if s.configured == nil || s.configured.Refresh <= 0 {
		return
	}
	ticker := time.NewTicker(s.configured.Refresh)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			_, err := s.configured.since(ctx, now)
			if ctx.Err() == nil {
				report(err)
			}
		}
	}
}

// Located returns the configured schema, which Config.Location or Config.Format gives, as Unwrap gives it, or nil if there is none. Call it to
// lay out a table before any record has come. It fetches a schema at a URL if that has not been read yet.
func (s *Source) Located(ctx context.Context) (*Schema, error) {
	if s.configured == nil {
		return s.Unwrap(s.plain)
	}
	schema, err := s.configured.current(ctx)
	if err != nil {
		return nil, err
	}
	return s.Unwrap(schema)
}

// Latest returns the newest schema of a registry's subject: for Protobuf, its first
// message. It returns nil if there is no registry, or no such subject.
func (s *Source) Latest(ctx context.Context, subject string) (*Schema, error) {
	if s.registered == nil {
		return nil, nil
	}
	found, err := s.registered.client.Latest(ctx, subject)
	if errors.Is(err, registry.ErrNoSubject) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	e, err := s.registered.compile(ctx, found, "subject "+subject)
	if err != nil {
		return nil, err
	}
	schema, _, err := e.schemaFor([]byte{0})
	if err != nil {
		return nil, err
	}
	return s.Unwrap(schema)
}

// Ping checks that the registry, if there is one, answers and takes the credentials.
func (s *Source) Ping(ctx context.Context) error {
	if s.registered == nil {
		return nil
	}
	return s.registered.client.Ping(ctx)
}
