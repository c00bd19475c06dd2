package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// renewAfter is far inside the seven days after which BigQuery forgets an idle stream.
const renewAfter = 24 * time.Hour

// destinationOf returns where a route's rows go in one assignment of a partition.
func (b *takenBatch) destinationOf(assignment context.Context, route *convert.Route) worker.Destination {
	p := b.pipeline
	if part := b.partFor(route); part != nil {
		return part
	}
	if route.Table != nil && p.definition.Config.Delivery == config.ExactlyOnce {
		return p.streams.of(assignment, route)
	}
	return route.To
}

// streams keeps exactly-once's buffered streams: one for each assignment of a partition, output and table.
type streams struct {
	mu           sync.Mutex
	byAssignment map[context.Context]map[streamKey]*table.Buffered
}

type streamKey struct {
	output *convert.OutputSpec
	table  *table.Table
}

// of returns the stream for a route's rows, readied for their layout.
func (s *streams) of(assignment context.Context, route *convert.Route) *table.Buffered {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAssignment == nil {
		s.byAssignment = map[context.Context]map[streamKey]*table.Buffered{}
	}
	assigned := s.byAssignment[assignment]
	if assigned == nil {
		assigned = map[streamKey]*table.Buffered{}
		s.byAssignment[assignment] = assigned
		context.AfterFunc(assignment, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.byAssignment, assignment)
		})
	}
	layout := route.Table.Stream
	key := streamKey{route.Output, layout.Table()}
	if assigned[key] == nil || assigned[key].Idle() > renewAfter {
		assigned[key] = table.NewBuffered(layout)
	}
	assigned[key].Expect(layout)
	return assigned[key]
}

// Publisher returns what makes the rows of buffered and staged streams visible, or nil without BigQuery.
func (p *Pipeline) Publisher() committer.Publisher {
	if p.options.Tables == nil {
		return nil
	}
	return publisher{p.loads, p.journal.log}
}

// publisher logs each lost stream, because the replay that follows says nothing where Kafka no longer has its records.
// The records of staged files were never in the table, so what Kafka lacks of them is an ordinary gap.
type publisher struct {
	*load.Client
	log *zap.Logger
}

func (p publisher) Publish(ctx context.Context, stream string, rows int64) error {
	err := p.Client.Publish(ctx, stream, rows)
	if errors.Is(err, committer.ErrStreamLost) && !load.IsStaged(stream) {
		p.log.Error("a stream is lost with rows that may be unpublished; they are made again as far as Kafka still has their records",
			zap.Stringer("table", load.TableOf(stream)), zap.Error(err))
	}
	return err
}

// lostStreams is the gate of a replay. An earlier owner of the partition has delivered these
// records everywhere but to the tables whose streams BigQuery has lost.
type lostStreams struct {
	source *convert.Source
	tables []table.Name
}

func newLostStreams(source *convert.Source, replay *committer.Replay) lostStreams {
	lost := lostStreams{source: source}
	for _, stream := range replay.Lost {
		lost.tables = append(lost.tables, load.TableOf(stream))
	}
	return lost
}

func (lostStreams) Admits(*consumer.Record) bool { return true }

func (l lostStreams) Review(c *convert.Conversion, output *convert.OutputSpec, decision convert.Decision) convert.Decision {
	if c.Schema() == nil && decision.Verdict != convert.Written {
		return decision
	}
	if convert.IsTable(output) {
		// Exactly-once allows no {type} in a table's name.
		if name, err := l.source.TableFor(output, c.Topic, ""); err != nil || slices.Contains(l.tables, name) {
			return decision
		}
	}
	return convert.Decision{Verdict: convert.Visible}
}
