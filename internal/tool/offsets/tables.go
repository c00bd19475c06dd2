package offsets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/verify"
)

// maxStoredMemo leaves room in a commit's 4,096 bytes of metadata for an intent with the most streams.
const maxStoredMemo = 800

var errTooManyHoles = errors.New("the tables have too many holes for a commit to list; `weir verify` shows them once --to-time has set an offset, and `weir backfill` fills them")

// requireRows refuses a pipeline whose outputs cannot say which offsets they have.
func (g *Group) requireRows() error {
	var err error
	for _, o := range g.Outputs {
		if !convert.HasRowForEachOffset(o) {
			err = fmt.Errorf("output %s is a topic or takes upserts, so it has no row for each offset; use --to-time", o.Name)
		}
	}
	if len(g.Outputs) == 0 {
		err = fmt.Errorf("pipeline %s has no table; use --to-time", g.Name())
	}
	if err != nil {
		return fault.Misuse{Err: err}
	}
	return nil
}

// followTables moves each partition to the first offset that any output lacks, and notes what each has beyond that.
func (g *Group) followTables(ctx context.Context, c *config.Config, tables *table.Client, moves []*Move) error {
	results, err := verify.Definition(ctx, c, g.Definition, tables, verify.Options{WholeLog: true, MaxHoles: maxStoredMemo})
	if err != nil {
		return err
	}
	for _, m := range moves {
		own := slices.DeleteFunc(slices.Clone(results), func(r *verify.Result) bool { return r.Topic != m.Topic || r.Partition != m.name.Number })
		if err := m.follow(own); err != nil {
			return fmt.Errorf("%s/%d: %w", m.Topic, m.name.Number, err)
		}
	}
	return nil
}

// follow takes the partition's result at each output.
func (m *Move) follow(results []*verify.Result) error {
	stored := convert.Stored{}
	m.To = math.MaxInt64
	for _, r := range results {
		if slices.ContainsFunc(r.UnverifiableOffsets, func(offsets verify.Range) bool { return offsets.Reason == verify.NoMetadata }) {
			return fmt.Errorf("the rows of output %s do not say which offsets they came from; use --to-time", r.Output)
		}
		if r.HolesCut {
			return errTooManyHoles
		}
		m.To = min(m.To, firstLacking(r))
		has := convert.StoredOffsets{Until: r.PresentUntil, Rows: r.PresentRows()}
		for _, missing := range r.Holes {
			if missing.First < r.PresentUntil {
				has.Lacking = append(has.Lacking, missing.First, missing.Last)
			}
		}
		stored[r.Output] = has
	}
	if len(results) == 0 {
		m.To = m.Start
	}
	m.To = max(m.To, m.Start)
	maps.DeleteFunc(stored, func(_ string, has convert.StoredOffsets) bool { return has.Until <= m.To })
	m.stored = new(stored.Memo())
	if len(*m.stored) > maxStoredMemo {
		return errTooManyHoles
	}
	if *m.stored != "" {
		m.Notes = append(m.Notes, "rows that are stored beyond the offset will be passed over")
	}
	m.Skips = new(int64(0))
	m.Repeats = new(int64(0))
	return nil
}

// firstLacking returns the first offset that an output lacks, or else the end of what was compared.
func firstLacking(r *verify.Result) int64 {
	first := r.To
	if len(r.MissingOffsets) > 0 {
		first = r.MissingOffsets[0].First
	}
	// Past the last row, a record that verify cannot judge may never have been read.
	for _, doubtful := range r.UnverifiableOffsets {
		if isInLog := doubtful.Reason != verify.Deleted && doubtful.Reason != verify.Compacted; isInLog && doubtful.Last >= r.PresentUntil {
			first = min(first, max(doubtful.First, r.PresentUntil))
		}
	}
	if r.Truncated {
		first = min(first, max(r.PresentUntil, r.From))
	}
	return first
}
