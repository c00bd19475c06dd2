package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"
)

const mebibyte = 1 << 20

// result is what one run measured.
type result struct {
	records int
	// startUp is the CPU time until the warm-up was committed, and cpu is the rest.
	startUp, cpu, elapsed time.Duration
	// ends is the CPU time of the broker and the BigQuery end meanwhile, which the sink cannot have.
	ends                  time.Duration
	peak, requests, bytes int64
}

func (r result) microsARecord() float64  { return r.cpu.Seconds() * 1e6 / float64(r.records) }
func (r result) recordsASecond() float64 { return float64(r.records) / r.elapsed.Seconds() }
func (r result) peakMiB() float64        { return float64(r.peak) / mebibyte }
func (r result) rowBytes() float64       { return float64(r.bytes) / float64(r.records) }
func (r result) requestKB() float64      { return float64(r.bytes) / float64(r.requests) / 1000 }

// drain measures a warm sink as it works off a backlog. The sink is stopped while the backlog is
// produced, so it has done none of that work when the measurement starts, and all of it at the end.
func drain(ctx context.Context, s setting) (r result, err error) {
	_, err = inWorld(ctx, s, func(w *world) (err error) {
		if err := w.warmUp(ctx); err != nil {
			return err
		}
		if err := w.process.Signal(pauseSignal); err != nil {
			return err
		}
		if r.startUp, err = cpuTime(w.process.Pid); err != nil {
			return err
		}
		_, before := w.bigQuery.arrived()
		if r.records, err = w.fill(ctx, s.records, s.hot); err != nil {
			return err
		}
		endsBefore, err := cpuTime(os.Getpid())
		if err != nil {
			return err
		}
		began := time.Now()
		if err := errors.Join(w.process.Signal(resumeSignal), w.await(ctx)); err != nil {
			return err
		}
		total, sinkErr := cpuTime(w.process.Pid)
		ends, endsErr := cpuTime(os.Getpid())
		if err := errors.Join(sinkErr, endsErr); err != nil {
			return err
		}
		_, after := w.bigQuery.arrived()
		r.cpu = total - r.startUp
		r.ends = ends - endsBefore
		r.elapsed = after.last.Sub(began)
		r.requests = after.requests - before.requests
		r.bytes = after.bytes - before.bytes
		r.peak, err = peakResident(w.process.Pid)
		return err
	})
	debug.FreeOSMemory() // or the next run shares its cores with the collection of this one's topic
	return r, err
}

// entrant is a named setting, and the results of its runs.
type entrant struct {
	name string
	setting
	results []result
}

// race runs the entrants by turns, each round from the next one, so that a busy machine slows all alike.
func race(ctx context.Context, entrants []*entrant, runs int) error {
	for round := range runs {
		for i := range entrants {
			e := entrants[(round+i)%len(entrants)]
			r, err := drain(ctx, e.setting)
			if err != nil {
				return err
			}
			e.results = append(e.results, r)
			fmt.Fprintf(os.Stderr, "%s, %s, run %d: %.2f µs a record, %.0f MiB; %d records in %.1f s; requests of %.0f kB; "+
				"CPU for start-up and warm-up %.2f s, for the backlog %.2f s, for the two ends %.2f s\n",
				e.load.Name, e.name, round+1, r.microsARecord(), r.peakMiB(), r.records, r.elapsed.Seconds(), r.requestKB(),
				r.startUp.Seconds(), r.cpu.Seconds(), r.ends.Seconds())
		}
	}
	return nil
}
