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
	"github.com/weir/weir/internal/sink/table"
)

// This file compares values. A table's rows come in the order of their offsets, and each
// is set beside the row that its record makes now. So only a page of each is in memory.

const valuesQuery = `SELECT weir_span.ID AS weir_span_id, {offset} AS weir_offset, {stamp} AS weir_stamp, {index} AS weir_index{columns}
FROM {table} AS weir_row
JOIN UNNEST(@spans) AS weir_span ON {topic} = weir_span.Topic AND {partition} = weir_span.Number
WHERE {offset} >= weir_span.Low AND {offset} < weir_span.High AND ({partitions})
ORDER BY 1, 2`

// placeColumns counts the columns with which valuesQuery begins.
const placeColumns = 4

// Values is what comparing values found. It holds none of them.
type Values struct {
	// Compared counts rows. Uncompared counts those that no record in the log would make now.
	Compared   int64 `json:"compared"`
	Uncompared int64 `json:"uncompared"`
	// Differing counts the rows that differ, and Columns those that do in each column.
	Differing        int64            `json:"differing"`
	DifferingOffsets []Range          `json:"differing_offsets,omitempty"`
	Columns          map[string]int64 `json:"differing_columns,omitempty"`
}

// valueReader reads one table's rows beside the log.
type valueReader struct {
	audit     *audit
	converter *convert.Converter
	table     queriedTable

	part *partition
	// page has the part's records from pageFrom on.
	page     page
	pageFrom int64
	// made has the rows that the record at offset makes for the table, and stamp is its timestamp.
	made          []madeRow
	offset, stamp int64
}

type madeRow struct {
	output  string
	index   int32
	columns map[string]any
}

func (a *audit) compareValues(ctx context.Context, partitions []*partition) error {
	converter := convert.New(a.Source, a.Select(convert.HasRowForEachOffset), table.Rehearse(a.bigQuery), convert.Options{})
	var places []place
	for _, part := range partitions {
		for _, r := range part.results {
			r.Values = &Values{Columns: map[string]int64{}}
			places = append(places, slices.DeleteFunc(slices.Clone(r.places), func(at place) bool { return slices.Contains(places, at) })...)
		}
	}
	for _, at := range places {
		v := &valueReader{audit: a, converter: converter, table: a.tables.places[at].queriedTable}
		if v.table.Description == nil || !v.table.hasCoordinates() {
			continue
		}
		a.report("comparing the values of "+at.table.String(), 0, 0)
		if err := v.compareTable(ctx, partitions); err != nil {
			return fmt.Errorf("compare the values of table %s: %w", at.table, err)
		}
	}
	return nil
}

// resultFor returns the result of an output that writes a partition's records to the table, if that is reported. An empty name is any.
func (v *valueReader) resultFor(part *partition, output string) *Result {
	for _, r := range part.results {
		if slices.Contains(r.places, v.table.place) && (output == "" || output == r.Output) {
			return r
		}
	}
	return nil
}

func (v *valueReader) compareTable(ctx context.Context, partitions []*partition) error {
	s := v.table
	var columns strings.Builder
	var tagged []string
	for _, column := range s.Columns {
		// BigQuery refuses such a column to most users, and masks it for others.
		if column.IsTagged() {
			tagged = append(tagged, column.Name)
		} else if quoted, err := table.Quote(column.Name); err == nil {
			columns.WriteString(", weir_row." + quoted)
		}
	}
	var spans []queryRange
	prune := s.prunable() && v.audit.options.From.Unix() > 0
	for id, part := range partitions {
		r := v.resultFor(part, "")
		if r == nil {
			continue
		}
		spans = append(spans, queryRange{ID: id, Topic: part.topic, Number: part.number, Low: part.firstKept(), High: part.high})
		prune = prune && !part.question.everywhere
		if tagged != nil {
			r.Notes = append(r.Notes, "these columns have a policy tag, so their values were not read: "+strings.Join(tagged, ", "))
		}
	}
	params := map[string]any{"spans": spans}
	if prune {
		params["since"] = s.PartitionStart(v.audit.options.From.Add(-pruneMargin))
	}
	name, nameErr := s.table.SQL()
	inPartitions, err := s.partitions(prune)
	if err = errors.Join(nameErr, err); err != nil {
		return err
	}
	topic, partition, offset := s.coordinates()
	index := fmt.Sprintf("IFNULL(%s, %d)", cmp.Or(s.column(layout.IndexColumn, layout.Int64), "NULL"), convert.WholeRecord)
	sql := strings.NewReplacer("{table}", name, "{topic}", topic, "{partition}", partition, "{offset}", offset,
		"{stamp}", s.stamp(), "{index}", index, "{columns}", columns.String(), "{partitions}", inPartitions).Replace(valuesQuery)
	return v.audit.bigQuery.Select(ctx, v.audit.project, sql, params, func(columns []*layout.Column, row []any) error {
		var id, offset, stamp, index int64
		if len(row) < placeColumns || !scanInts(row[:placeColumns], &id, &offset, &stamp, &index) || id < 0 || id >= int64(len(partitions)) {
			return errors.New("BigQuery answered with a row that has no offset")
		}
		if err := v.moveTo(ctx, partitions[id], offset); err != nil {
			return err
		}
		v.compareRow(stamp, index, columns[placeColumns:], row[placeColumns:])
		return nil
	})
}

// moveTo makes the rows of the record at an offset, if the log has one there.
func (v *valueReader) moveTo(ctx context.Context, part *partition, offset int64) error {
	if part == v.part && offset == v.offset {
		return nil
	}
	if part != v.part || offset < v.pageFrom || offset >= v.page.next {
		if err := v.audit.read(ctx, part, offset, &v.page); err != nil {
			return err
		}
		v.pageFrom = offset
	}
	v.part = part
	v.offset = offset
	v.made = v.made[:0]
	at, found := slices.BinarySearchFunc(v.page.records, offset, func(r raw.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	if !found || v.page.kinds[at] != committedRecord {
		return nil
	}
	rest := v.page.records[at:]
	v.stamp = stampOf(&rest[0])
	sample := func(context.Context) []raw.Record { return rest[:min(len(rest), convert.SampleRecords)] }
	origin := convert.Origin{Topic: part.topic, Partition: part.number, Received: v.audit.began, Sample: sample}
	return v.converter.ConvertOne(ctx, origin, &rest[0], func(c *convert.Conversion, err error) error {
		if err != nil {
			return fmt.Errorf("convert %s/%d offset %d: %w", part.topic, part.number, offset, err)
		}
		return v.keepRows(c)
	})
}

func (v *valueReader) keepRows(c *convert.Conversion) error {
	for _, outcome := range c.Outcomes {
		o := v.audit.outputs[outcome.Output]
		isRow := outcome.Verdict == convert.Written || outcome.Verdict == convert.Partial
		if !isRow || o.place(outcome.Route.Table.Stream.Table().Name()) != v.table.place {
			continue
		}
		row := madeRow{output: o.Name, index: outcome.Row}
		text, err := outcome.Route.JSON(c.Rows[outcome.Start:outcome.End])
		if err != nil || decodeExactly(text, &row.columns) != nil {
			return fmt.Errorf("the row of offset %d cannot be read back", v.offset)
		}
		v.made = append(v.made, row)
	}
	return nil
}

// compareRow judges a stored row by the most similar of those that it could be, since outputs may share a table.
func (v *valueReader) compareRow(stamp, index int64, columns []*layout.Column, values []any) {
	var closest *madeRow
	var differing []string
	for i, row := range v.made {
		if stamp != v.stamp && stamp != noStamp || row.index != convert.WholeRecord && int64(row.index) != index {
			continue
		}
		found := v.table.differences(row.columns, columns, values)
		if closest == nil || len(found) < len(differing) {
			closest = &v.made[i]
			differing = found
		}
	}
	if closest == nil {
		v.resultFor(v.part, "").Values.Uncompared++
		return
	}
	r := v.resultFor(v.part, closest.output)
	if r == nil {
		return
	}
	r.Values.Compared++
	for _, column := range differing {
		r.Values.Columns[column]++
	}
	if len(differing) > 0 {
		r.Values.Differing++
		r.addDiffering(v.offset)
	}
}

// addDiffering lists an offset. They come in no order, since a record's rows may be in several tables.
func (r *Result) addDiffering(offset int64) {
	list := r.Values.DifferingOffsets
	if contains(list, offset) {
		return
	}
	at, _ := slices.BinarySearchFunc(list, offset, func(r Range, offset int64) int { return cmp.Compare(r.First, offset) })
	joined := Range{First: offset, Last: offset}
	end := at
	if end < len(list) && list[end].First == offset+1 {
		joined.Last = list[end].Last
		end++
	}
	if at > 0 && list[at-1].Last == offset-1 {
		at--
		joined.First = list[at].First
	}
	list = slices.Replace(list, at, end, joined)
	r.Truncated = r.Truncated || len(list) > maxRanges
	r.Values.DifferingOffsets = list[:min(len(list), maxRanges)]
}
