package main

import (
	"context"
	"slices"

	"github.com/weir/weir/test/bench/internal/workload"
)

// compare runs each workload through each sink.
func (b *bench) compare(ctx context.Context) error {
	b.report.table("Workload", "Sink", "Record, B", "Row, B", "CPU a record, µs", "Times the floor", "Times weir", "Peak memory, MiB")
	for _, name := range b.workloads {
		load, err := workload.New(name, 1)
		if err != nil {
			return err
		}
		var entrants []*entrant
		for _, s := range b.sinks {
			e := &entrant{name: s.name, setting: b.usual(load, s)}
			if s.name != weir && s.name != earlier && s.name != floor {
				e.records = max(1, e.records/slowShare)
			}
			entrants = append(entrants, e)
		}
		if err := race(ctx, entrants, b.runs); err != nil {
			return err
		}
		if err := b.printComparison(load, entrants); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) printComparison(load *workload.Workload, entrants []*entrant) error {
	line := map[string]any{"workload": load.Name, "record_bytes": load.RecordBytes, "runs": b.runs}
	sinks := map[string]any{}
	for _, e := range entrants {
		cpu := e.spread(result.microsARecord)
		peak := e.spread(result.peakMiB)
		rowBytes := e.spread(result.rowBytes).Median
		fields := map[string]any{"records": e.results[0].records, "row_bytes": rowBytes, "cpu_us_per_record": cpu, "peak_rss_mib": peak}
		cells := []any{load.Name, e.name, number(float64(load.RecordBytes)), number(rowBytes), cpu}
		for _, base := range []string{floor, weir} {
			i := slices.IndexFunc(entrants, func(e *entrant) bool { return e.name == base })
			if i < 0 || e.name == base || e.name == floor {
				cells = append(cells, "")
				continue
			}
			times := e.against(entrants[i], result.microsARecord)
			fields["times_"+base] = times
			cells = append(cells, times)
			switch {
			case e.name == weir:
				line["times_floor"] = times.Median
			case e.name == conventional && base == weir:
				line["times_cheaper"] = times.Median
			}
		}
		if e.name == weir {
			line["peak_rss_mib"] = peak.Max
		}
		sinks[e.name] = fields
		b.report.row(append(cells, peak)...)
	}
	line["sinks"] = sinks
	return b.report.line(line)
}
