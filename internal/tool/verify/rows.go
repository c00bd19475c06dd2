package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
)

// This file finds out which rows the incomplete records have, so that a backfill or a resumed pipeline can add just the others.

// A row from before its output unnested has no index. Beside rows that have one, it counts as its record's first.
const rowsQuery = `SELECT DISTINCT {offset}, {stamp}, {index}
FROM {table} AS weir_row
JOIN UNNEST(@spans) AS weir_span ON {topic} = weir_span.Topic AND {partition} = weir_span.Number
WHERE {offset} >= weir_span.Low AND {offset} < weir_span.High AND ({partitions})`

// presentRow is a row of an incomplete record that a table has, or that a dead letter stands for.
type presentRow struct{ offset, stamp, index int64 }

func compareRows(a, b presentRow) int {
	return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.index, b.index), cmp.Compare(a.stamp, b.stamp))
}

// Lacks reports whether a record's row of some index is missing. It needs Options.MaxHoles.
func (r *Result) Lacks(record *raw.Record, index int32) bool {
	has := func(stamp int64) bool {
		_, found := slices.BinarySearchFunc(r.present, presentRow{record.Offset, stamp, int64(index)}, compareRows)
		return found
	}
	return contains(r.Holes, record.Offset) && !has(stampOf(record)) && !has(noStamp)
}

// PresentRows returns the rows that the incomplete records have. It needs Options.MaxHoles.
func (r *Result) PresentRows() convert.StoredRows {
	rows := convert.StoredRows{}
	for _, row := range r.present {
		if row.stamp == r.stamps[row.offset] || row.stamp == noStamp {
			rows.Add(row.offset, int32(row.index))
		}
	}
	return rows
}

func (c *comparison) noteIncomplete(l *lane, offset, stamp int64) {
	r := l.result
	if r.stamps == nil {
		r.stamps = map[int64]int64{}
	}
	if len(r.stamps) < c.audit.options.MaxHoles {
		r.stamps[offset] = stamp
	}
	r.isShared = r.isShared || slices.ContainsFunc(l.tables, func(s *tableCursor) bool { return s.rows > 0 && c.feeders(s) > 1 })
}

// errUnclearRows refuses to guess which rows the incomplete records have.
func (r *Result) errUnclearRows(why string) error {
	return fmt.Errorf("some records of %s/%d have only some of their rows at %s, and %s; delete the rows of the offsets that `weir verify` calls incomplete, and try again",
		r.Topic, r.Partition, r.Output, why)
}

// contains takes ranges that are in order.
func contains(ranges []Range, offset int64) bool {
	at, _ := slices.BinarySearchFunc(ranges, offset, func(r Range, offset int64) int { return cmp.Compare(r.Last, offset) })
	return at < len(ranges) && ranges[at].First <= offset
}

// findPresentRows readies the results for Lacks.
func (a *audit) findPresentRows(ctx context.Context, store deadletter.Store, results []*Result) error {
	incomplete := map[letterKey]*Result{}
	for _, r := range results {
		r.HolesCut = len(r.Holes) == a.options.MaxHoles
		if r.Incomplete == 0 {
			continue
		}
		if r.isShared {
			return r.errUnclearRows("those cannot be told from another output's in the same table")
		}
		incomplete[letterKey{r.Output, r.Topic, r.Partition}] = r
		spans := r.incompleteSpans(int64(a.options.MaxHoles))
		for _, at := range r.places {
			if err := a.queryRows(ctx, a.tables.places[at].queriedTable, spans, r); err != nil {
				return fmt.Errorf("table %s: %w", at.table, err)
			}
		}
	}
	if len(incomplete) == 0 {
		return nil
	}
	err := store.Read(ctx, standingLetters(a.Name()), func(letter deadletter.Letter) error {
		r := incomplete[letterKey{letter.Output, letter.Topic, letter.Partition}]
		if r == nil || letter.Broken || !contains(r.IncompleteOffsets, letter.Record.Offset) {
			return nil
		}
		_, indexes := letter.Rows.Split()
		for _, index := range indexes {
			r.present = append(r.present, presentRow{letter.Record.Offset, stampOf(letter.Record), int64(index)})
		}
		return nil
	})
	for _, r := range incomplete {
		slices.SortFunc(r.present, compareRows)
	}
	return err
}

// incompleteSpans returns up to most of the incomplete offsets. If there are more, it ends the holes where those end.
func (r *Result) incompleteSpans(most int64) (spans []queryRange) {
	var listed, end int64
	for _, offsets := range r.IncompleteOffsets {
		size := min(offsets.size(), most-listed)
		if size == 0 {
			break
		}
		listed += size
		end = offsets.First + size
		spans = append(spans, queryRange{Topic: r.Topic, Number: r.Partition, Low: offsets.First, High: end})
	}
	if listed < r.Incomplete {
		r.HolesCut = true
		r.Holes = slices.DeleteFunc(r.Holes, func(hole Range) bool { return hole.First >= end })
		last := &r.Holes[len(r.Holes)-1]
		last.Last = min(last.Last, end-1)
	}
	return spans
}

func (a *audit) queryRows(ctx context.Context, s queriedTable, spans []queryRange, r *Result) error {
	if s.Description == nil || !s.hasCoordinates() {
		return nil
	}
	name, nameErr := s.table.SQL()
	partitions, err := s.partitions(false)
	if err = errors.Join(nameErr, err); err != nil {
		return err
	}
	column := s.column(layout.IndexColumn, layout.Int64)
	index := "IFNULL(" + cmp.Or(column, "NULL") + ", 0)"
	topic, partition, offset := s.coordinates()
	sql := strings.NewReplacer(
		"{table}", name, "{topic}", topic, "{partition}", partition, "{offset}", offset, "{stamp}", s.stamp(), "{index}", index, "{partitions}", partitions,
	).Replace(rowsQuery)
	return a.bigQuery.Query(ctx, a.project, sql, map[string]any{"spans": spans}, func(values []any) error {
		var row presentRow
		if !scanInts(values, &row.offset, &row.stamp, &row.index) {
			return errors.New("BigQuery answered with a row that has no offset and index")
		}
		if column == "" {
			return r.errUnclearRows("the table has no column " + layout.IndexColumn + " to say which")
		}
		r.present = append(r.present, row)
		return nil
	})
}
