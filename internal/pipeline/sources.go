package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/tool/verify"
)

// source is a schema that a pipeline's records may have.
type source struct {
	schema *descriptor.Schema
	// origin says where it is from, in words.
	origin string
	// secondary marks a Protobuf message that is not its file's first.
	secondary bool
}

// declaredSources returns the configured schema, or else every live version of a topic's subject, oldest first.
func (p *Pipeline) declaredSources(ctx context.Context, topic string) ([]source, error) {
	if located, err := p.source.Located(ctx); err != nil {
		return nil, err
	} else if located != nil {
		return []source{{schema: located, origin: "the source's schema"}}, nil
	}
	return p.registeredSources(ctx, topic)
}

func (p *Pipeline) registeredSources(ctx context.Context, topic string) (all []source, err error) {
	if p.registry == nil {
		return nil, nil
	}
	subject := topic + "-value"
	numbers, err := p.source.Versions(ctx, subject)
	if err != nil {
		return nil, err
	}
	for _, number := range numbers {
		version, err := p.source.Version(ctx, subject, number)
		if err != nil {
			return nil, err
		}
		schemas, _ := version.Schemas() // one that does not compile makes dead letters, and reaches no output
		for i, schema := range schemas {
			all = append(all, source{p.source.Unwrap(schema), fmt.Sprintf("version %d of %s", number, subject), i > 0})
		}
	}
	return all, nil
}

// framedBesideFile returns the registered schemas of a pipeline that has one of its own. A framed record is still read by those.
func (p *Pipeline) framedBesideFile(ctx context.Context) (all []source, err error) {
	if p.config.Schema == nil || len(p.tables()) == 0 {
		return nil, nil
	}
	topics, err := p.Topics(ctx)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		registered, err := p.registeredSources(ctx, topic)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(registered, func(s source) bool { return s.secondary })...)
	}
	return all, nil
}

// sourcesByOutput returns the schemas that each output must be ready for: those that are
// declared, and those of the newest records that pass its filter.
func (p *Pipeline) sourcesByOutput(ctx context.Context) ([][]source, error) {
	topics, err := p.Topics(ctx)
	if err != nil {
		return nil, err
	}
	byOutput := make([][]source, len(p.outputs))
	for _, topic := range topics {
		declared, err := p.declaredSources(ctx, topic)
		if err != nil {
			return nil, err
		}
		sampled := make([][]source, len(p.outputs))
		// Records are read only where they can tell more, so that a team's CI needs no access to them.
		if len(declared) == 0 || slices.ContainsFunc(declared, func(s source) bool { return s.secondary }) {
			if sampled, err = p.sampleSources(ctx, topic); err != nil {
				return nil, err
			}
		}
		for i, seen := range sampled {
			for _, d := range declared {
				isSeen := slices.ContainsFunc(seen, func(s source) bool { return s.schema.Name() == d.schema.Name() })
				if isSeen || len(seen) == 0 && !d.secondary {
					byOutput[i] = append(byOutput[i], d)
				}
			}
			byOutput[i] = append(byOutput[i], seen...)
		}
	}
	for _, s := range slices.Concat(byOutput...) {
		p.unresolved.strike(s.schema)
	}
	for _, sources := range byOutput {
		if len(sources) > 0 {
			return byOutput, p.resolvePaths(ctx, sources[len(sources)-1].schema)
		}
	}
	return byOutput, nil
}

func (p *Pipeline) sampleSources(ctx context.Context, topic string) ([][]source, error) {
	located, err := p.Latest(ctx, topic, sampleRecords)
	if err != nil && !cluster.IsMissingTopic(err) {
		return nil, err
	}
	var records []raw.Record
	for _, record := range located {
		records = append(records, record.Record)
	}
	byOutput := make([][]source, len(p.outputs))
	r := p.newRouter(topic, 0, time.Now())
	defer r.Close()
	for i := range records {
		r.input.Partition = located[i].Partition
		var routes []verify.Route
		if routes, err = r.Route(ctx, &records[i], records); err != nil {
			return nil, err
		}
		for o, route := range routes {
			if r.schema != nil && !route.Skipped && !slices.ContainsFunc(byOutput[o], func(s source) bool { return s.schema == r.schema }) {
				byOutput[o] = append(byOutput[o], source{schema: r.schema, origin: "the newest records of " + topic})
			}
		}
	}
	return byOutput, nil
}
