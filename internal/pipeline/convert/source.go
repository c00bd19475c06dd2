package convert

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/client/subscription"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/sink/table"
)

// Source is what a pipeline reads: its topics, their schemas, and the rules for their records.
type Source struct {
	Config       *config.Pipeline
	Kafka        cluster.Config
	Subscription subscription.Subscription
	Schemas      *descriptor.Source

	registry   *descriptor.Registry
	rules      []rule
	unresolved *unresolved
	// reserved holds the tables that no output may write.
	reserved map[table.Name]bool
	// named holds those that some output of the config names, and to which route may not lead.
	named map[table.Name]bool
}

func compileSource(ctx context.Context, p *config.Pipeline, reserved map[table.Name]bool, report reporter) *Source {
	s := &Source{Config: p, reserved: reserved}
	var err error
	s.Kafka, err = wire.Kafka(p.Kafka)
	report("kafka.tls", err)
	s.Subscription, err = p.Subscription()
	report("topic_pattern", err)
	s.registry, err = wire.Registry(p.Registry)
	report("registry.tls", err)
	report("schema", s.openSchemas(ctx, wire.SchemaLocation(p.Schema)))
	return s
}

func (s *Source) openSchemas(ctx context.Context, location *descriptor.Location) (err error) {
	p := s.Config
	s.Schemas, err = descriptor.Open(ctx, descriptor.Config{
		Format: descriptor.Format(p.Format), Location: location, Registry: s.registry,
		MaxColumns: p.JSON.MaxColumns, AsJSON: p.JSON.AsJSON,
		Columns: p.CSV.Columns, Delimiter: p.CSV.Delimiter,
		Root: p.Root, Debezium: p.Envelope == config.Debezium, KeyFormat: descriptor.Format(p.KeyFormat),
	})
	return err
}

// Name returns the pipeline's name.
func (s *Source) Name() string { return s.Config.Name }

// Reopen returns a copy of the source that has learned nothing from records yet. A location, if one
// is given, replaces the schema of the records without a frame. Its empty message keeps the config's.
func (s *Source) Reopen(ctx context.Context, location *descriptor.Location) (*Source, error) {
	switch configured := s.Config.Schema; {
	case location == nil:
		location = wire.SchemaLocation(configured)
	case configured != nil:
		location.ImportPaths = configured.ImportPaths
		location.Message = cmp.Or(location.Message, configured.Message)
	}
	reopened := *s
	err := reopened.openSchemas(ctx, location)
	return &reopened, err
}

// Topics returns the topics that the pipeline reads. For a pattern it asks Kafka.
func (s *Source) Topics(ctx context.Context) ([]string, error) {
	if s.Subscription.Pattern == nil {
		return s.Config.Topics, nil
	}
	topics, err := cluster.Topics(ctx, s.Kafka)
	return slices.DeleteFunc(topics, func(topic string) bool { return !s.Subscription.Has(topic) }), err
}

// Unmatched says why topic_pattern picks no topic. It is empty if it picks some, or Kafka does not say.
func (s *Source) Unmatched(ctx context.Context) string {
	if s.Subscription.Pattern == nil {
		return ""
	}
	existing, err := cluster.Topics(ctx, s.Kafka)
	if err != nil || slices.ContainsFunc(existing, s.Subscription.Has) {
		return ""
	}
	const none = "topic_pattern matches no topic yet"
	if at := slices.IndexFunc(existing, s.Subscription.Pattern.MatchString); at >= 0 {
		return fmt.Sprintf("%s but for those that are excluded, such as %s", none, existing[at])
	}
	for _, topic := range existing {
		if inPart, _ := regexp.MatchString(s.Config.TopicPattern, topic); inPart {
			return fmt.Sprintf("%s; it is a regular expression for a whole name, and matches only a part of %s", none, topic)
		}
	}
	return none + "; it is a regular expression for a whole name, in which .* stands for any text"
}

// KnownSchema is a schema that a pipeline's records may have.
type KnownSchema struct {
	*descriptor.Schema
	// Origin says where it is from, in words.
	Origin string
	// Secondary marks a Protobuf message that is not its file's first.
	Secondary bool

	// scope is set by FindVersions.
	scope scope
}

// Declared returns the configured schema, or else what Registered does.
func (s *Source) Declared(ctx context.Context, topic string) ([]KnownSchema, error) {
	configured, err := s.Schemas.Located(ctx)
	switch {
	case err != nil:
		return nil, err
	case configured != nil:
		return []KnownSchema{{Schema: configured, Origin: "the source's schema"}}, nil
	}
	return s.Registered(ctx, topic)
}

// Registered returns every live version of a topic's subject, oldest first. It holds them all in memory, so it is for commands.
func (s *Source) Registered(ctx context.Context, topic string) (all []KnownSchema, err error) {
	err = s.eachVersion(ctx, topic, func(schemas []KnownSchema) bool {
		all = slices.Insert(all, 0, schemas...)
		return true
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// eachVersion calls see with the schemas of each live version of a topic's subject, newest first, until it returns false.
func (s *Source) eachVersion(ctx context.Context, topic string, see func([]KnownSchema) bool) error {
	if s.registry == nil {
		return nil
	}
	subject := topic + "-value"
	numbers, err := s.Schemas.Versions(ctx, subject)
	if err != nil {
		return err
	}
	for _, number := range slices.Backward(numbers) {
		version, err := s.Schemas.Version(ctx, subject, number)
		if err != nil {
			return err
		}
		schemas, _ := version.Schemas() // one that does not compile makes dead letters, and reaches no output
		var known []KnownSchema
		for i, schema := range schemas {
			// One without the root makes dead letters too.
			if inner, _ := s.Schemas.Unwrap(schema); inner != nil {
				known = append(known, KnownSchema{Schema: inner, Origin: fmt.Sprintf("version %d of %s", number, subject), Secondary: i > 0})
			}
		}
		if len(known) > 0 && !see(known) {
			return nil
		}
	}
	return nil
}
