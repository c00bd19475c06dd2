package backfill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/verify"
)

// maxHoles bounds the memory that the missing offsets of one partition and output take.
const maxHoles = 250_000

// Survey is what a backfill leaves out of its range.
type Survey struct {
	// Results are verify's, for the outputs that get only what they lack. Their missing offsets are all in the range.
	Results []*verify.Result
	// Unfinished says that more is missing than one run can keep track of.
	Unfinished bool

	outputs map[*config.Output]*outputSurvey
}

// outputSurvey is what is known of one output, by partition.
type outputSurvey struct {
	// compared is set for an output that gets only what it lacks.
	compared map[partitionKey]*verify.Result
	// discarded has, for any other, the records whose dead letters were discarded, in order.
	discarded map[partitionKey][]discard
	// discardedAnywhere has those of all the pipeline's outputs, past ones too. None of them becomes a letter again.
	discardedAnywhere map[partitionKey][]discard
}

type partitionKey struct {
	topic  string
	number int32
}

// discard is a record, or one of its rows.
type discard struct {
	offset, timestamp int64
	row               int32
}

// Idle reports whether the backfill has nothing to load.
func (s *Survey) Idle() bool {
	for _, o := range s.outputs {
		if o.compared == nil {
			return false
		}
	}
	return !slices.ContainsFunc(s.Results, func(r *verify.Result) bool { return r.Missing > 0 })
}

// Survey finds out what to leave out. live has the pipelines as they run, and c is their config after Rewrite.
func (b Backfill) Survey(ctx context.Context, live []*convert.Definition, c *config.Config, onProgress func(verify.Progress)) (*Survey, error) {
	tables, err := wire.OpenBigQuery(c)
	if err != nil {
		return nil, err
	}
	if tables != nil {
		defer tables.Close()
	}
	s := &Survey{outputs: map[*config.Output]*outputSurvey{}}
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		d := live[slices.IndexFunc(live, func(d *convert.Definition) bool { return d.Name() == p.Name })]
		err := b.findDiscarded(ctx, s, c, p, d, tables)
		if err == nil && b.compares(p) {
			err = b.compare(ctx, s, c, p, d, tables, onProgress)
		}
		if err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", p.Name, err)
		}
	}
	return s, nil
}

// compares reports whether any of a rewritten pipeline's outputs gets only what it lacks.
func (b Backfill) compares(p *config.Pipeline) bool {
	return slices.ContainsFunc(p.Outputs, b.getsOnlyMissing)
}

func (b Backfill) getsOnlyMissing(o config.Output) bool {
	return !b.All && b.Table == "" && o.Topic == "" && o.Mode != config.Upsert
}

func (b Backfill) compare(ctx context.Context, s *Survey, c *config.Config, p *config.Pipeline, d *convert.Definition, tables *table.Client, onProgress func(verify.Progress)) error {
	loads := load.New(tables, load.Options{Project: c.BigQuery.Project})
	if err := forgetProgress(ctx, d.Kafka, p.Group, loads); err != nil {
		return err
	}
	options := verify.Options{
		From: b.From, Output: b.Output, OnProgress: onProgress, MaxHoles: maxHoles, BeforeStartTime: true,
		Ignores: func(timestamp int64) bool { return !b.holds(timestamp) },
	}
	// Timestamps need not be in order, so the range's records can lie anywhere up to the log's end.
	if b.MaxLate > 0 {
		options.To = b.To.Add(b.MaxLate)
	}
	results, err := verify.Definition(ctx, c, d, tables, options)
	if err != nil {
		return fmt.Errorf("find what the tables lack: %w", err)
	}
	if err := requireVerifiable(results); err != nil {
		return err
	}
	for i, o := range p.Outputs {
		if !b.getsOnlyMissing(o) {
			continue
		}
		compared := map[partitionKey]*verify.Result{}
		s.outputs[&p.Outputs[i]] = &outputSurvey{compared: compared}
		for _, r := range results {
			if r.Output == o.Name {
				compared[partitionKey{r.Topic, r.Partition}] = r
				s.Results = append(s.Results, r)
				s.Unfinished = s.Unfinished || r.HolesCut
			}
		}
	}
	return nil
}

// requireVerifiable refuses to guess whether a record has a row.
func requireVerifiable(results []*verify.Result) error {
	for _, r := range results {
		if len(r.UnverifiableOffsets) == 0 {
			continue
		}
		offsets := r.UnverifiableOffsets[0]
		remedy := "narrow the range"
		if offsets.Reason == verify.BeforeStart {
			remedy = "set start: earliest to make them missing, which does not move a group that has offsets"
		}
		return fmt.Errorf("nothing was loaded, since %s/%d is unverifiable at %s in offsets %d-%d: %s; "+
			"%s, or pass --all to load every record in it, which repeats the rows that are there",
			r.Topic, r.Partition, r.Output, offsets.First, offsets.Last, offsets.Reason.Explain(), remedy)
	}
	return nil
}

// findDiscarded keeps a backfill from bringing back a record that somebody has given up on, or erased. Where verify is asked, it sees to that.
func (b Backfill) findDiscarded(ctx context.Context, s *Survey, c *config.Config, p *config.Pipeline, d *convert.Definition, tables *table.Client) error {
	byName := map[string]*outputSurvey{}
	anywhere := map[partitionKey][]discard{}
	for i, o := range p.Outputs {
		if b.getsOnlyMissing(o) {
			continue
		}
		found := &outputSurvey{discarded: map[partitionKey][]discard{}, discardedAnywhere: anywhere}
		s.outputs[&p.Outputs[i]] = found
		byName[o.Name] = found
		if b.Table != "" {
			byName[cmp.Or(b.Output, firstTableOf(d))] = found
		}
	}
	if len(byName) == 0 {
		return nil
	}
	store := wire.DeadLetters(c, d.Config, d.Kafka, tables)
	defer store.Close()
	// No letter is made so late, so only the marks are read.
	filter := deadletter.Filter{Pipeline: p.Name, From: time.Now().AddDate(100, 0, 0), Discarded: true, Rename: func(output, identity string) string {
		name, _ := d.Config.FindOutput(output, identity)
		return name
	}}
	err := store.Read(ctx, filter, func(letter deadletter.Letter) error {
		if !b.holds(letter.Record.Timestamp) {
			return nil
		}
		_, rows := letter.Rows.Split()
		if rows == nil {
			rows = []int32{convert.WholeRecord}
		}
		key := partitionKey{letter.Topic, letter.Partition}
		for _, row := range rows {
			one := discard{letter.Record.Offset, letter.Record.Timestamp, row}
			anywhere[key] = append(anywhere[key], one)
			if found := byName[letter.Output]; found != nil {
				found.discarded[key] = append(found.discarded[key], one)
			}
		}
		return nil
	})
	for _, records := range anywhere {
		slices.SortFunc(records, compareDiscards)
	}
	for _, found := range byName {
		for _, records := range found.discarded {
			slices.SortFunc(records, compareDiscards)
		}
	}
	if err != nil {
		return fmt.Errorf("read the dead letters, to leave out the discarded records: %w", err)
	}
	return nil
}

func firstTableOf(d *convert.Definition) string {
	if tables := d.Config.TableOutputs(); len(tables) > 0 {
		return tables[0].Name
	}
	return ""
}

func compareDiscards(a, b discard) int {
	return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.timestamp, b.timestamp), cmp.Compare(a.row, b.row))
}
