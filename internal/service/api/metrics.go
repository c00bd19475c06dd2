package api

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/support/budget"
)

// Metric describes one metric. Its Help is also its text in docs/reference.
type Metric struct {
	Name, Type, Help string
	Labels           []string

	desc *prometheus.Desc
	kind prometheus.ValueType
}

var everyMetric []Metric

// Metrics returns every metric of weir's own.
func Metrics() []Metric { return everyMetric }

const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue

func define(kind prometheus.ValueType, name, help string, labels ...string) Metric {
	name = "weir_" + name
	m := Metric{name, strings.ToLower(kind.ToDTO().String()), help, labels, prometheus.NewDesc(name, help, labels, nil), kind}
	everyMetric = append(everyMetric, m)
	return m
}

var (
	consumed      = define(counter, "records_consumed_total", "Records taken from Kafka.", "pipeline", "topic")
	lost          = define(counter, "records_lost_total", "Offsets that Kafka deleted before weir read them. It is an upper bound, since some offsets hold no record.", "pipeline", "topic")
	written       = define(counter, "rows_written_total", "Rows that BigQuery, or messages that Kafka, has stored. In exactly-once they count before they are published.", "pipeline", "topic", "output")
	bytesWritten  = define(counter, "bytes_written_total", "Size of the stored rows or messages, as weir encoded them and before any compression.", "pipeline", "topic", "output")
	unmapped      = define(counter, "rows_unmapped_total", "Stored rows whose record had data without a column, rescued or dropped.", "pipeline", "topic", "output")
	deadLetters   = define(counter, "dead_letters_total", "Records stored as dead letters. Under unnest, each bad row of a record with good ones counts.", "pipeline", "topic", "output")
	skipped       = define(counter, "records_skipped_total", "Records left out on purpose. The reason is filtered, tombstone, or already-visible in the replay of a lost stream.", "pipeline", "topic", "output", "reason")
	handedBack    = define(counter, "records_handed_back_total", "Records given up unfinished, to be read again.", "pipeline", "topic", "output")
	inFlight      = define(gauge, "records_in_flight", "Records on their way to an output or to the dead letters.", "pipeline", "topic", "output")
	lagRecords    = define(gauge, "lag_records", "Offsets that are not delivered yet, up to the last stable offset, as of the scrape.", "pipeline", "topic", "partition")
	lagSeconds    = define(gauge, "lag_seconds", "Age of the oldest record that is not delivered yet, as of the scrape; 0 when caught up.", "pipeline", "topic", "partition")
	held          = define(gauge, "held", "1 while an output needs a person. The output is empty where the reading itself is held.", "pipeline", "output", "error")
	errorCount    = define(counter, "errors_total", "Errors, each retry included. The class is passing, bad-record or needs-person.", "pipeline", "output", "class", "error")
	schemaVersion = define(gauge, "output_schema_version", "The version of its subject that a topic output writes; 0 before its first record.", "pipeline", "output")
	schemaRefused = define(gauge, "output_schema_refused", "1 while the latest version of a topic output's subject cannot have what it asks for.", "pipeline", "output", "error")
	loadJobs      = define(counter, "load_jobs_total", "Load jobs that have ended, each counted by one pod. The result is succeeded, failed (tried again) or refused (streamed instead).", "pipeline", "table", "result")
	loadInterval  = define(gauge, "load_interval_seconds", "How often a pipeline loads its tables; 0 if it streams.", "pipeline")
	buffered      = define(gauge, "buffered_bytes", "Size of the records and rows that are queued or in flight.", "pipeline")
	memoryHeld    = define(gauge, "memory_held_bytes", "What each kind of holder has of the process's memory budget.", "holder")
	memoryBudget  = define(gauge, "memory_budget_bytes", "The process's memory budget.")
	paused        = define(gauge, "paused", "1 while the config pauses a pipeline. Every pod then reports the lag of all its partitions.", "pipeline")
	reloaded      = define(gauge, "config_reload_success", "0 while the config cannot be reloaded, so that an older one is running.")
	buildInfo     = define(gauge, "build_info", "Always 1. The label is weir's version.", "version")
)

// collector reads the same status as the API does, so the two cannot disagree, and
// a partition's gauges go when the partition does.
type collector struct{ server *server }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, m := range everyMetric {
		descs <- m.desc
	}
}

type emitter chan<- prometheus.Metric

func (e emitter) emit(m Metric, value float64, labels ...string) {
	e <- prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	e := emitter(metrics)
	e.emit(buildInfo, 1, c.server.version)
	memory := c.server.service.Budget()
	e.emit(memoryBudget, float64(memory.Total()))
	for holder := range budget.Holders {
		e.emit(memoryHeld, float64(memory.Held(holder)), holder.String())
	}
	one := map[bool]float64{true: 1}
	e.emit(reloaded, one[c.server.service.LastReload().Succeeded])
	for _, each := range c.server.service.Pipelines() {
		p := each.Status()
		e.emit(paused, one[each.Paused()], p.Name)
		e.emit(buffered, float64(p.BufferedBytes), p.Name)
		e.emit(loadInterval, p.LoadSeconds, p.Name)
		for _, jobs := range p.LoadJobs {
			e.emit(loadJobs, float64(jobs.Count), p.Name, jobs.Table, string(jobs.Result))
		}
		for _, t := range p.Topics {
			e.emitTopic(p.Name, t)
		}
		for _, count := range p.Errors {
			e.emit(errorCount, float64(count.Count), p.Name, count.Output, count.Class, string(count.ID))
		}
		for _, target := range p.Targets {
			e.emit(schemaVersion, float64(target.Version), p.Name, target.Output)
			if target.Refused == nil {
				e.emit(schemaRefused, 0, p.Name, target.Output, "")
			} else {
				e.emit(schemaRefused, 1, p.Name, target.Output, string(target.Refused.ID))
			}
		}
		e.emitHolds(p)
	}
	c.server.emitQuality(e)
	c.server.emitChecks(e)
	c.server.emitResults(e)
	c.server.emitLag(e)
}

func (e emitter) emitTopic(name string, t pipeline.TopicStatus) {
	e.emit(consumed, float64(t.Consumed), name, t.Topic)
	e.emit(lost, float64(t.Lost), name, t.Topic)
	for _, o := range t.Outputs {
		e.emit(written, float64(o.Written), name, t.Topic, o.Output)
		e.emit(bytesWritten, float64(o.Bytes), name, t.Topic, o.Output)
		e.emit(unmapped, float64(o.Unmapped), name, t.Topic, o.Output)
		e.emit(deadLetters, float64(o.DeadLetters), name, t.Topic, o.Output)
		e.emit(skipped, float64(o.Filtered), name, t.Topic, o.Output, "filtered")
		e.emit(skipped, float64(o.Tombstones), name, t.Topic, o.Output, "tombstone")
		e.emit(skipped, float64(o.Visible), name, t.Topic, o.Output, "already-visible")
		e.emit(handedBack, float64(o.HandedBack), name, t.Topic, o.Output)
		e.emit(inFlight, float64(o.InFlight), name, t.Topic, o.Output)
	}
}

// emitHolds gives each output a 1 for each kind of hold, or else a 0.
func (e emitter) emitHolds(p pipeline.Status) {
	holds := map[string]map[fault.ID]bool{"": {}}
	for _, output := range p.Outputs {
		holds[output] = map[fault.ID]bool{}
	}
	for _, trouble := range p.Troubles {
		if !trouble.Held {
			continue
		}
		if holds[trouble.Output] == nil {
			holds[trouble.Output] = map[fault.ID]bool{}
		}
		holds[trouble.Output][trouble.ID] = true
	}
	for output, ids := range holds {
		if len(ids) == 0 {
			e.emit(held, 0, p.Name, output, "")
		}
		for id := range ids {
			e.emit(held, 1, p.Name, output, string(id))
		}
	}
}
