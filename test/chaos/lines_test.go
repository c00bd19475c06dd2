//go:build interop

package chaos

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/testkit/rig"
)

// This file gives each event some lines, which a second output unnests, and judges that output row by row.

const (
	linesTable = "lines"
	// An event that is too old has four lines, of which BigQuery refuses only the third.
	linesOfRefused, refusedLine = 4, 2
	linesField                  = 1000
)

var linesOutput = rig.Keys{"table": linesTable, "unnest": "lines", "columns": rig.Keys{"flatten": true}, "partition_by": rig.Keys{"column": "lines_at"}}

func countLines(id int64, isRefused bool) int64 {
	if isRefused {
		return linesOfRefused
	}
	return id % 4
}

// appendLines adds an event's lines to its bytes. They are numbered from 1.
func appendLines(wire []byte, id int64, isRefused bool) []byte {
	number := func(n int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(n))
	}
	for index := range countLines(id, isRefused) {
		seconds := time.Now().Unix()
		if isRefused && index == refusedLine {
			seconds = 1
		}
		line := protowire.AppendBytes(protowire.AppendTag(number(index+1), 2, protowire.BytesType), number(seconds))
		wire = protowire.AppendBytes(protowire.AppendTag(wire, linesField, protowire.BytesType), line)
	}
	return wire
}

// lineRow is a row of the lines' table. number is 0 in the one row of an event without lines.
type lineRow struct {
	rig.Sent
	index, number int64
}

// judgeLines calls an event missing if any of its rows is, and duplicated likewise.
func (w *world) judgeLines() (verdict rig.Verdict) {
	copies := map[lineRow]int{}
	for _, row := range w.Rows(linesTable, "id", "message_partition", "message_offset", "message_index", "ifnull(lines_number, 0)") {
		copies[lineRow{rig.Sent{ID: row[0].(int64), Partition: int32(row[1].(int64)), Offset: row[2].(int64)}, row[3].(int64), row[4].(int64)}]++
		verdict.Rows++
	}
	for i, sent := range slices.Concat(w.traffic.good, w.traffic.refused) {
		isRefused := i >= len(w.traffic.good)
		lines := countLines(sent.ID, isRefused)
		var found []int
		for index := range max(lines, 1) {
			if !isRefused || index != refusedLine {
				row := lineRow{sent, index, min(index+1, lines)}
				found = append(found, copies[row])
				delete(copies, row)
			}
		}
		if slices.Min(found) == 0 {
			verdict.Missing = append(verdict.Missing, sent)
		}
		if slices.Max(found) > 1 {
			verdict.Duplicated = append(verdict.Duplicated, sent)
		}
	}
	for row := range copies {
		verdict.Unexpected = append(verdict.Unexpected, row.Sent)
	}
	slices.SortFunc(verdict.Duplicated, func(a, b rig.Sent) int { return cmp.Compare(a.ID, b.ID) })
	return verdict
}
