package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/test/bench/internal/workload"
)

const growthFactor = 10

// variation is one change to the usual setting.
type variation struct {
	mode, title string
	change      func(*setting) error
}

func always(change func(*setting)) func(*setting) error {
	return func(s *setting) error {
		change(s)
		return nil
	}
}

var variations = []variation{
	{"records", "ten times the records", always(func(s *setting) { s.records *= growthFactor })},
	{"partitions", "ten times the partitions", always(func(s *setting) { s.partitions *= growthFactor })},
	{"tables", "ten topics to ten tables", always(func(s *setting) { s.tables *= growthFactor })},
	{"columns", "ten times the columns", func(s *setting) (err error) {
		s.records = max(1, s.records/growthFactor)
		s.load, err = workload.New(s.load.Name, growthFactor)
		return err
	}},
	{"hot", "one hot partition", always(func(s *setting) { s.hot = true })},
	{"late-acks", "acks 100 ms late", always(func(s *setting) { s.ackDelay = 100 * time.Millisecond })},
	{"cores", "one core", always(func(s *setting) { s.cores = 1 })},
	{"cores", "two cores", always(func(s *setting) { s.cores = 2 })},
}

// grow runs the chosen variations by turns with the usual setting.
func (b *bench) grow(ctx context.Context, load *workload.Workload, s sink) error {
	usual := &entrant{name: "usual", setting: b.usual(load, s)}
	entrants := []*entrant{usual}
	for _, v := range variations {
		if slices.Contains(b.modes, v.mode) {
			e := &entrant{name: v.title, setting: usual.setting}
			if err := v.change(&e.setting); err != nil {
				return err
			}
			entrants = append(entrants, e)
		}
	}
	if len(entrants) == 1 {
		return nil
	}
	if err := race(ctx, entrants, b.runs); err != nil {
		return err
	}
	b.report.table(fmt.Sprintf("%s, %s", s.name, load.Name), "CPU a record, µs", "Times usual", "Records a second", "Times usual", "Peak memory, MiB")
	for _, e := range entrants {
		cpu := e.spread(result.microsARecord)
		cpuTimes := e.against(usual, result.microsARecord)
		rate := e.spread(result.recordsASecond)
		rateTimes := e.against(usual, result.recordsASecond)
		peak := e.spread(result.peakMiB)
		b.report.row(e.name, cpu, cpuTimes, rate, rateTimes, peak)
		err := b.report.line(map[string]any{
			"workload": load.Name, "sink": s.name, "setting": e.name, "records": e.results[0].records, "peak_rss_mib": peak,
			"cpu_us_per_record": cpu, "cpu_times_usual": cpuTimes, "records_per_second": rate, "rate_times_usual": rateTimes,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// quiet is what a warm sink used while it had little or nothing to do.
type quiet struct {
	percentOfCore, peakMiB float64
	delays                 []time.Duration
}

func measureQuiet(ctx context.Context, s setting, work func(*world) error) (q quiet, err error) {
	s.records = 0
	q.delays, err = inWorld(ctx, s, func(w *world) error {
		if err := w.warmUp(ctx); err != nil {
			return err
		}
		before, err := cpuTime(w.process.Pid)
		began := time.Now()
		if err != nil {
			return err
		}
		if err := work(w); err != nil {
			return err
		}
		after, cpuErr := cpuTime(w.process.Pid)
		peak, peakErr := peakResident(w.process.Pid)
		q.percentOfCore = round(100 * float64(after-before) / float64(time.Since(began)))
		q.peakMiB = round(float64(peak) / mebibyte)
		return errors.Join(cpuErr, peakErr)
	})
	return q, err
}

// trickle produces 100 records a second, and times each from its timestamp to its row's arrival.
func (b *bench) trickle(ctx context.Context, load *workload.Workload, s sink) error {
	const gap, promise = 10 * time.Millisecond, 2 * time.Second
	q, err := measureQuiet(ctx, b.usual(load, s), func(w *world) error {
		w.bigQuery.sampleAll()
		began := time.Now()
		for due := time.Duration(0); due < b.duration; due += gap {
			topic, partition := w.nextPartition()
			if err := errors.Join(w.wait(ctx, due-time.Since(began)), w.broker.produce(ctx, topic, partition, 1)); err != nil {
				return err
			}
		}
		return w.await(ctx)
	})
	if err != nil {
		return err
	}
	slices.Sort(q.delays)
	n := len(q.delays)
	prompt, _ := slices.BinarySearch(q.delays, promise+1)
	share := float64(prompt*1000/n) / 10
	median := q.delays[n/2].Milliseconds()
	p99 := q.delays[n*99/100].Milliseconds()
	b.report.table(fmt.Sprintf("%s, %s", s.name, load.Name), "Within 2 s", "Median, ms", "99th percentile, ms", "Share of a core", "Peak memory, MiB")
	b.report.row("100 records a second", fmt.Sprint(share, "%"), median, p99, fmt.Sprint(q.percentOfCore, "%"), q.peakMiB)
	return b.report.line(map[string]any{
		"workload": load.Name, "sink": s.name, "setting": "100 records a second", "records": n,
		"percent_within_2s": share, "median_ms": median, "p99_ms": p99, "percent_of_core": q.percentOfCore, "peak_rss_mib": q.peakMiB,
	})
}

// idle watches a sink that has caught up with 100 partitions.
func (b *bench) idle(ctx context.Context, load *workload.Workload, s sink) error {
	wide := b.usual(load, s)
	wide.partitions = 100
	q, err := measureQuiet(ctx, wide, func(w *world) error { return w.wait(ctx, b.duration) })
	if err != nil {
		return err
	}
	b.report.table(fmt.Sprintf("%s, %s", s.name, load.Name), "Share of a core")
	b.report.row("idle, with 100 partitions", fmt.Sprint(q.percentOfCore, "%"))
	return b.report.line(map[string]any{"workload": load.Name, "sink": s.name, "setting": "idle", "percent_of_core": q.percentOfCore})
}
