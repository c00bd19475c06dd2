package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
)

// runsQuery finds runs by the gap between an offset and its rank. Runs end at every 16,384th
// offset, which spreads the sorting over BigQuery's workers and keeps a sum of timestamps in an INT64.
const runsQuery = `WITH offsets AS (
  SELECT weir_span.ID AS span, {offset} AS place, IF(weir_span.Exact, {stamp}, 0) AS moment,
    COUNT(*) AS copies, {repeats} AS repeats, {whole} AS whole, MIN({stamp}) AS earliest, MAX({stamp}) AS latest
  FROM {table} AS weir_row
  JOIN UNNEST(@spans) AS weir_span ON {topic} = weir_span.Topic AND {partition} = weir_span.Number
  WHERE {offset} >= weir_span.Low AND {offset} < weir_span.High AND ({partitions})
  GROUP BY 1, 2, 3
), ranked AS (
  SELECT span, place, moment, copies, repeats, whole, earliest, latest, DIV(place, 16384) AS block,
    place - ROW_NUMBER() OVER (PARTITION BY span, DIV(place, 16384), moment, copies, repeats, whole ORDER BY place) AS island
  FROM offsets
)
SELECT span, MIN(place), MAX(place), copies, MIN(earliest), MAX(latest), SUM(earliest), COUNTIF(earliest != latest), repeats, whole
FROM ranked
GROUP BY span, block, moment, copies, repeats, whole, island
ORDER BY 1, 2`

const (
	timestampColumn = "message_timestamp"
	// pruneMargin is how far before the time range a first query looks, since a producer's clock may be ahead.
	pruneMargin = 24 * time.Hour
	// expiryMargin is the most that a producer's clock is assumed to be ahead of weir's, when judging whether a row has expired.
	expiryMargin = time.Hour
)

// queryRange is the offsets of one partition that a query asks about, from Low
// up to High. No run crosses from one range to the next.
type queryRange struct {
	ID        int
	Topic     string
	Number    int32
	Low, High int64
	Exact     bool
}

// queryRanges splits a partition's offsets at the log's start, so that a run's records are either all deleted
// or all there. With sinceZero, the ranges include the offsets below those to compare.
func (p *partition) queryRanges(sinceZero bool) (ranges []queryRange) {
	cuts := []int64{p.low, p.firstKept(), p.high}
	exact := p.question.exact
	if exact != nil {
		cuts = append(cuts, exact.First, exact.Last+1)
	}
	if sinceZero {
		cuts = append(cuts, 0)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	for i, high := range cuts[1:] {
		low := cuts[i]
		ranges = append(ranges, queryRange{Topic: p.topic, Number: p.number, Low: low, High: high, Exact: exact != nil && low >= exact.First && low <= exact.Last})
	}
	return ranges
}

// queriedTable is a table's name, columns and partitioning, which decide how it is queried.
type queriedTable struct {
	place
	*table.Description
}

// column returns the SQL for a metadata column, or nothing if the table has none of that type.
func (s queriedTable) column(name string, typ layout.Type) string {
	columns := s.Columns
	path := "weir_row."
	if s.namespace != "" {
		record := layout.Find(columns, s.namespace)
		quoted, err := table.Quote(s.namespace)
		if record == nil || record.Repeated || err != nil {
			return ""
		}
		columns = record.Fields
		path = path + quoted + "."
	}
	if column := layout.Find(columns, name); column == nil || column.Repeated || column.Type != typ {
		return ""
	}
	return path + name
}

func (s queriedTable) coordinates() (topic, partition, offset string) {
	return s.column("message_topic", layout.String), s.column("message_partition", layout.Int64), s.column("message_offset", layout.Int64)
}

// stamp returns the SQL for the timestamp of a row's record.
func (s queriedTable) stamp() string {
	if column := s.column(timestampColumn, layout.Timestamp); column != "" {
		return fmt.Sprintf("IFNULL(UNIX_MILLIS(%s), %d)", column, noStamp)
	}
	return fmt.Sprint(noStamp)
}

func (s queriedTable) hasCoordinates() bool {
	topic, partition, offset := s.coordinates()
	return topic != "" && partition != "" && offset != ""
}

func (s queriedTable) partitionedBy(metadata string) bool {
	return s.namespace == "" && strings.EqualFold(s.PartitionColumn, metadata) && s.column(metadata, layout.Timestamp) != ""
}

// partitionedByArrival reports that a row's partition says when it was loaded.
func (s queriedTable) partitionedByArrival() bool {
	return !s.Unpartitioned && s.PartitionColumn == "" || s.partitionedBy(layout.LoadTimeColumn)
}

// prunable reports that a record's timestamp hints at its row's partition.
func (s queriedTable) prunable() bool {
	return s.partitionedByArrival() || s.partitionedBy(timestampColumn)
}

// expiredBelow returns the timestamp below which a record's row may have expired.
func (s queriedTable) expiredBelow(now time.Time) int64 {
	horizon := s.PartitionStart(now.Add(-s.ExpireAfter))
	switch {
	case s.ExpireAfter == 0:
		return noStamp
	case s.partitionedBy(timestampColumn):
		return horizon.UnixMilli()
	case s.partitionedByArrival():
		return horizon.Add(expiryMargin).UnixMilli()
	}
	return 1<<63 - 1 // the partition comes from the record's own data
}

// partitions returns the SQL condition on the table's partitions. With prune, it skips those
// before @since. Without, it is a condition that leaves nothing out, if the table requires a
// filter. It has no upper bound, because replays and backfills write late.
func (s queriedTable) partitions(prune bool) (string, error) {
	if prune {
		return s.Partitions("weir_row", "@since")
	}
	return s.Partitions("weir_row", "")
}

// query returns the SQL and its parameters. Unless from is zero, it prunes the partitions well before it.
func (s queriedTable) query(ranges []queryRange, from time.Time) (sql string, params map[string]any, err error) {
	name, err := s.table.SQL()
	if err != nil {
		return "", nil, err
	}
	partitions, err := s.partitions(!from.IsZero())
	params = map[string]any{"spans": ranges}
	if !from.IsZero() {
		params["since"] = s.PartitionStart(from.Add(-pruneMargin))
	}
	repeats := "0"
	whole := "0"
	if index := s.column(layout.IndexColumn, layout.Int64); index != "" {
		repeats = fmt.Sprintf("COUNT(*) - COUNT(DISTINCT IFNULL(%s, -1))", index)
		whole = fmt.Sprintf("IF(COUNT(%s) = 0, 1, 0)", index)
	}
	topic, partition, offset := s.coordinates()
	return strings.NewReplacer(
		"{repeats}", repeats, "{whole}", whole,
		"{table}", name, "{topic}", topic, "{partition}", partition, "{offset}", offset, "{stamp}", s.stamp(), "{partitions}", partitions,
	).Replace(runsQuery), params, err
}
