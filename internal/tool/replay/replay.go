// Package replay sends dead letters again, to the output that failed, or discards them.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

const (
	// A round's rows are written and then marked, so these also bound what a crash can repeat.
	roundLetters, roundBytes = convert.SampleRecords, 4 << 20
	// staleTries is how often a letter is converted, for a table that keeps changing.
	staleTries = 3
)

// Result says what became of a letter.
type Result string

// The first two end in a mark. After the others the letter is as it was.
const (
	Written  Result = "written"
	Skipped  Result = "skipped"
	Failed   Result = "failed"
	NoOutput Result = "no-output"
	Broken   Result = "broken"
)

// Replayed is a letter and its result.
type Replayed struct {
	Letter deadletter.Letter
	Result Result
	// Reason is the present one, for a letter that is left as it was.
	Reason error

	// match says how its output was found.
	match config.Match
	// rows are those that it has been converted to. stored counts those of them that were written.
	rows   []row
	stored int
	// left has the indexes of an unnested record's rows that are still missing.
	left []int32
}

// Mended says whether the letter needs nothing more.
func (r *Replayed) Mended() bool { return r.Result == Written || r.Result == Skipped }

// Options say which letters to replay, and who hears of them.
type Options struct {
	Filter deadletter.Filter
	// Into, if set, names the output that gets the letters whose own cannot be found.
	Into string
	// DryRun converts the letters, and writes and marks nothing.
	DryRun bool
	Report func(*Replayed) error
	// Waiting hears of each passing error that is being waited out.
	Waiting func(error)
}

// replayer takes letters in rounds, each of one output and topic.
type replayer struct {
	Options
	*convert.Definition
	store   deadletter.Store
	tables  *table.Client
	canMark bool

	// output is that of the round, or nil if its letters have none. converter is for that output alone, and source is its own.
	output    *convert.OutputSpec
	converter *convert.Converter
	source    *convert.Source
	round     []*Replayed
	bytes     int64
	// deletes is what that output has needed to know of each topic's log.
	deletes map[string]deletions
	// taken has the rows of the present record that its letters have named so far.
	taken takenRows
}

// Run sends each of a pipeline's letters that has no mark to the output that failed, and then marks it.
// The pipeline must have outputs. When ctx ends, the rows that were stored still get their marks.
func Run(ctx context.Context, c *config.Config, d *convert.Definition, tables *table.Client, options Options) error {
	r := &replayer{Options: options, Definition: d, store: wire.DeadLetters(c, d.Config, d.Kafka, tables), tables: tables}
	defer r.store.Close()
	defer r.closeConverter()
	if r.DryRun {
		r.tables = table.Rehearse(tables)
	}
	r.Filter.Pipeline = d.Name()
	r.Filter.Pending = true
	r.Filter.Bytes = true
	if err := r.store.Read(ctx, r.Filter, func(letter deadletter.Letter) error { return r.take(ctx, letter) }); err != nil {
		return err
	}
	return r.finishRound(ctx)
}

func (r *replayer) take(ctx context.Context, letter deadletter.Letter) error {
	l := &Replayed{Letter: letter}
	output := r.findOutput(l)
	if len(r.round) > 0 && (output != r.output || r.round[0].Letter.Topic != letter.Topic || len(r.round) >= roundLetters || r.bytes >= roundBytes) {
		if err := r.finishRound(ctx); err != nil {
			return err
		}
	}
	r.round = append(r.round, l)
	r.bytes += letter.Size
	if output != nil && letter.Broken {
		l.Result = Broken
		l.Reason = errors.New("a part of it is missing or was changed; if its writer was stopped halfway, the record was read again")
	}
	if output == r.output {
		return nil
	}
	r.output = output
	if output == nil {
		return nil
	}
	return r.openConverter(ctx, output)
}

// findOutput returns the output that a letter is for. If there is none, it gives the letter that result.
func (r *replayer) findOutput(l *Replayed) *convert.OutputSpec {
	name, match := r.Config.FindOutput(l.Letter.Output, l.Letter.Identity)
	l.match = match
	if match == config.NoMatch {
		name = r.Into
	}
	if at := slices.IndexFunc(r.Outputs, func(o *convert.OutputSpec) bool { return o.Name == name }); at >= 0 {
		return r.Outputs[at]
	}
	l.Result = NoOutput
	l.Reason = fmt.Errorf("the pipeline has no output %q any more, or none that can be told to be the same; "+
		"replay with a config that has it, or pass --output %s --into NAME, where NAME is one of %s",
		l.Letter.Output, l.Letter.Output, strings.Join(r.Config.OutputNames(), ", "))
	return nil
}

// openConverter reopens the source, so that nothing which was learned from another output's table types this one's rows.
func (r *replayer) openConverter(ctx context.Context, output *convert.OutputSpec) (err error) {
	r.closeConverter()
	r.deletes = map[string]deletions{}
	if r.source, err = r.Reopen(ctx, nil); err != nil {
		return err
	}
	r.converter = convert.New(r.source, []*convert.OutputSpec{output}, r.tables, convert.Options{})
	return nil
}

func (r *replayer) closeConverter() {
	if r.converter != nil {
		r.converter.Close()
		r.source.Schemas.Close()
		r.converter = nil
	}
}

func (r *replayer) finishRound(ctx context.Context) error {
	round := r.round
	r.round = nil
	r.bytes = 0
	if len(round) == 0 {
		return nil
	}
	var err error
	for tries := 0; tries < staleTries && err == nil; tries++ {
		left := slices.DeleteFunc(slices.Clone(round), func(l *Replayed) bool { return l.Result != "" && !errors.Is(l.Reason, table.ErrStale) })
		if len(left) == 0 {
			break
		}
		if err = r.convert(ctx, left); err == nil && !r.DryRun {
			err = r.write(ctx, left)
		}
	}
	// A letter without a result was never reached, unless an earlier try wrote a part of it.
	for _, l := range round {
		if l.stored > 0 && (l.Result == "" || len(l.rows) > 0) {
			l.abandon(err)
		}
	}
	round = slices.DeleteFunc(round, func(l *Replayed) bool { return l.Result == "" })
	if !r.DryRun {
		if markErr := r.mark(context.WithoutCancel(ctx), round); markErr != nil {
			return errors.Join(err, markErr)
		}
	}
	for _, l := range round {
		if reportErr := r.Report(l); reportErr != nil {
			return errors.Join(err, reportErr)
		}
	}
	return err
}

// convert gives each letter a result, or else a row.
func (r *replayer) convert(ctx context.Context, letters []*Replayed) error {
	records := make([]cluster.PartitionRecord, len(letters))
	for i, l := range letters {
		records[i] = cluster.PartitionRecord{Partition: l.Letter.Partition, Record: *l.Letter.Record}
		l.Result = ""
		l.Reason = nil
		l.rows = nil
	}
	origin := convert.Origin{Topic: letters[0].Letter.Topic, Received: time.Now(), Sample: convert.SampleOf(records)}
	for _, l := range letters {
		deleted, err := r.wasDeletedSince(ctx, &l.Letter)
		if err != nil {
			return err
		}
		if deleted {
			l.Result = Skipped
			continue
		}
		origin.Gates = r.gatesFor(l)
		if l.Result != "" {
			continue
		}
		// The change must rank as it would have, had it not failed.
		origin.Partition = l.Letter.Partition
		origin.Memo.Clock = l.Letter.Clock
		origin.FirstRead = l.Letter.Time
		if err := r.converter.ConvertOne(ctx, origin, l.Letter.Record, func(c *convert.Conversion, err error) error { return r.judge(ctx, l, c, err) }); err != nil {
			return err
		}
	}
	return nil
}

// judge takes what converting a letter came to. It returns an error only for what should end the replay.
func (r *replayer) judge(ctx context.Context, l *Replayed, c *convert.Conversion, err error) error {
	switch {
	case err != nil && (ctx.Err() != nil || fault.Of(err).Class == fault.Passing):
		return err
	case err != nil: // a hold, which may be this record's schema's alone
		l.Result = Failed
		l.Reason = err
	case c.Outcomes[0].Verdict == convert.Filtered && r.Filter.Output == "" && l.match == config.Inferred:
		l.Result = NoOutput
		l.Reason = fmt.Errorf("the filter of %s leaves it out, but the letter may be for another output of that table or topic; "+
			"give the outputs the order and the filters that they had or, to skip the record, pass --output %[1]s", l.Letter.Output)
	default:
		r.takeRows(l, c)
	}
	return nil
}

// write stores the letters' rows. It returns an error only for what should end the replay.
func (r *replayer) write(ctx context.Context, letters []*Replayed) error {
	letters = slices.DeleteFunc(slices.Clone(letters), func(l *Replayed) bool { return len(l.rows) == 0 })
	if len(letters) == 0 {
		return nil
	}
	if err := r.proveMarks(ctx); err != nil {
		return err
	}
	var deliveries []worker.Delivery
	for _, l := range letters {
		for _, row := range l.rows {
			deliveries = append(deliveries, row.Delivery)
		}
	}
	receipts, gaveUp := deliverAll(ctx, deliveries, r.Waiting)
	for _, l := range letters {
		own := receipts[:len(l.rows)]
		receipts = receipts[len(own):]
		l.settle(own, gaveUp)
	}
	if gaveUp != nil && fault.Of(gaveUp).Class == fault.Passing {
		return gaveUp
	}
	return nil
}

// proveMarks comes before the first row, which an account that cannot mark would repeat with every try.
func (r *replayer) proveMarks(ctx context.Context) error {
	if r.canMark {
		return nil
	}
	err := fault.Persist(ctx, func() error {
		if err := r.store.Prepare(ctx); err != nil {
			return err
		}
		return r.store.Check(ctx)
	})
	r.canMark = err == nil
	if err != nil {
		return fmt.Errorf("no row was written, since its letter could not be marked as replayed: %w", err)
	}
	return nil
}

func (r *replayer) mark(ctx context.Context, letters []*Replayed) error {
	var marks [][]byte
	now := time.Now()
	if err := r.narrow(ctx, letters, now); err != nil {
		return err
	}
	for _, l := range letters {
		if l.Mended() || l.stored > 0 {
			marks = r.store.EncodeMark(marks, l.Letter, now)
		}
	}
	if len(marks) == 0 {
		return nil
	}
	if _, err := deliverAll(ctx, []worker.Delivery{{To: r.store, Rows: marks}}, r.Waiting); err != nil {
		first := letters[0].Letter
		last := letters[len(letters)-1].Letter
		return fmt.Errorf("%d letters for %s, from %s/%d offset %d to %s/%d offset %d, were replayed but not marked, so another replay would repeat their rows: %w",
			len(marks), first.Output, first.Topic, first.Partition, first.Record.Offset, last.Topic, last.Partition, last.Record.Offset, err)
	}
	return nil
}
