package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
)

// place is where an output's rows are. Outputs with the same place cannot be told apart.
type place struct {
	table     table.Name
	namespace string
}

func (o output) place(name table.Name) place {
	return place{name, strings.ToLower(o.Metadata.Namespace)}
}

// tables queries each table when a partition first needs it, for all of the round's partitions at once.
type tables struct {
	audit *audit
	round []*partition

	mu     sync.Mutex
	places map[place]*stock
	// typed has, for each topic and output, the tables that the records' types have led to so far.
	typed map[feed][]table.Name
	// listed is set where BigQuery's own list has given them all.
	listed map[feed]bool
}

// feed is one topic at one output.
type feed struct {
	topic  string
	output int
}

// stock caches a table's description, and the answers that queries of it have given.
type stock struct {
	mu sync.Mutex
	// Description is nil for a table that does not exist.
	queriedTable
	described bool
	answers   map[*partition]answer
	spools    []*spool
}

// answer is a partition's rows in one place.
type answer struct {
	section
	question question
	// pruned says that some of the table was not looked at.
	pruned       bool
	noMetadata   bool
	expiredBelow int64
	note         string
}

func (t *tables) close() {
	for _, s := range t.places {
		for _, spool := range s.spools {
			spool.close()
		}
	}
}

// listRouted finds the tables of the outputs that route by value, so that no name is looked up that a record merely spells.
func (t *tables) listRouted(ctx context.Context) error {
	for i, o := range t.audit.outputs {
		for _, topic := range t.audit.topics {
			if len(o.Route) == 0 {
				break
			}
			names, err := t.audit.converter.RoutedTables(ctx, o.OutputSpec, topic)
			if err != nil {
				return err
			}
			t.typed[feed{topic, i}] = names
			t.listed[feed{topic, i}] = len(names) > 0
		}
	}
	return nil
}

func (t *tables) learn(f feed, name table.Name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.typed[f], name) {
		t.typed[f] = append(t.typed[f], name)
	}
}

func (t *tables) learned(f feed) []table.Name {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.typed[f])
}

func (t *tables) rows(ctx context.Context, at place, part *partition) (answer, error) {
	t.mu.Lock()
	if t.places[at] == nil {
		t.places[at] = &stock{queriedTable: queriedTable{place: at}, answers: map[*partition]answer{}}
	}
	s := t.places[at]
	t.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.described && at.table != (table.Name{}) {
		var err error
		if s.Description, err = t.audit.bigQuery.Table(at.table).Describe(ctx); err != nil {
			return answer{}, err
		}
		s.described = true
	}
	switch {
	case at.table == table.Name{}:
		return answer{expiredBelow: noStamp, note: "the output can name no table for this topic"}, nil
	case s.Description == nil:
		return answer{expiredBelow: noStamp, note: fmt.Sprintf("table %s does not exist", at.table)}, nil
	case !s.hasCoordinates():
		return answer{noMetadata: true, note: fmt.Sprintf("table %s needs the columns message_topic (STRING), message_partition and message_offset (INT64)", at.table)}, nil
	case !s.answered(part):
		if err := t.ask(ctx, s, part.question.everywhere); err != nil {
			return answer{}, fmt.Errorf("table %s: %w", at.table, err)
		}
	}
	return s.answers[part], nil
}

func (s *stock) answered(part *partition) bool {
	known, ok := s.answers[part]
	return ok && known.question.exact == part.question.exact && (!known.pruned || !part.question.everywhere)
}

// mayFeed reports whether one of a topic's records could have a row in a place.
func (t *tables) mayFeed(topic string, at place) bool {
	return slices.ContainsFunc(t.audit.outputs, func(o output) bool { return o.byTopic == nil || o.place(o.byTopic[topic]) == at })
}

func (t *tables) ask(ctx context.Context, s *stock, everywhere bool) error {
	a := t.audit
	var from time.Time
	// Kafka has no earlier times, and BigQuery none before the year 1.
	if s.prunable() && !everywhere && a.options.From.Unix() > 0 {
		from = a.options.From
	}
	blank := answer{pruned: !from.IsZero(), expiredBelow: s.expiredBelow(time.Now())}
	if s.column(timestampColumn, layout.Timestamp) == "" {
		blank.note = fmt.Sprintf("table %s has no TIMESTAMP column %s, so rows of an earlier topic of this name would pass for this one's", s.table, timestampColumn)
	}
	var ranges []queryRange
	var owners []*partition
	answers := map[*partition]answer{}
	for _, part := range t.round {
		if part.low == part.high || part.question.everywhere != everywhere || s.answered(part) || !t.mayFeed(part.topic, s.place) {
			continue
		}
		blank.question = part.question
		answers[part] = blank
		for _, offsets := range part.queryRanges(a.startUnknown()) {
			offsets.ID = len(ranges)
			ranges = append(ranges, offsets)
			owners = append(owners, part)
		}
	}
	sql, params, err := s.query(ranges, from)
	if err != nil {
		return err
	}
	a.report("querying "+s.table.String(), 0, 0)
	runs := new(spool)
	s.spools = append(s.spools, runs)
	err = a.bigQuery.Query(ctx, a.project, sql, params, func(row []any) (err error) {
		id, r, ok := runOf(row)
		if !ok || id < 0 || id >= int64(len(owners)) {
			return errors.New("BigQuery answered with a row that is no run of offsets")
		}
		found := answers[owners[id]]
		found.section, err = runs.add(found.section, r)
		answers[owners[id]] = found
		return err
	})
	if err == nil {
		maps.Copy(s.answers, answers)
	}
	return err
}

func runOf(row []any) (rangeID int64, r run, ok bool) {
	ok = scanInts(row, &rangeID, &r.first, &r.last, &r.copies, &r.earliest, &r.latest, &r.sum, &r.mixed, &r.repeats, &r.whole)
	return rangeID, r, ok
}

func scanInts(row []any, fields ...*int64) (ok bool) {
	ok = len(row) == len(fields)
	for i := 0; ok && i < len(fields); i++ {
		*fields[i], ok = row[i].(int64)
	}
	return ok
}
