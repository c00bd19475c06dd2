package main

import (
	"context"

	"github.com/weir/weir/test/bench/internal/workload"
)

// shape sets outputs that reshape their records beside the plain one.
func (b *bench) shape(ctx context.Context, load *workload.Workload, s sink) error {
	entrants := []*entrant{
		{name: "plain", setting: b.usual(load, s)},
		{name: "computed", setting: b.usual(load.Shaped(workload.Computed), s)},
		{name: "unnested", setting: b.usual(load.Shaped(workload.Unnested), s)},
	}
	if err := race(ctx, entrants, b.runs); err != nil {
		return err
	}
	b.report.table("Workload", "Output", "Rows of a record, B", "CPU a record, µs", "Times plain, a record", "Times plain, a byte of rows")
	for _, e := range entrants {
		rowBytes := e.spread(result.rowBytes).Median
		cpu := e.spread(result.microsARecord)
		byRecord := e.against(entrants[0], result.microsARecord)
		byByte := e.against(entrants[0], func(r result) float64 { return r.microsARecord() / r.rowBytes() })
		b.report.row(load.Name, e.name, number(rowBytes), cpu, byRecord, byByte)
		err := b.report.line(map[string]any{
			"mode": "shaping", "workload": load.Name, "output": e.name, "row_bytes": rowBytes,
			"cpu_us_per_record": cpu, "times_plain": byRecord, "times_plain_per_byte": byByte,
		})
		if err != nil {
			return err
		}
	}
	return nil
}
