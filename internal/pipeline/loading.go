package pipeline

import (
	"cmp"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
)

// This file decides which of a batch's rows are staged for load jobs, and counts those jobs.

const streamedWarning = "this table's rows are streamed, and billed as such, because a load job could not fill it"

// newLoads returns nil without BigQuery. A pipeline that streams has one too, for what an earlier owner has staged.
func (p *Pipeline) newLoads() *load.Client {
	if p.options.Tables == nil {
		return nil
	}
	settings := p.definition.Config
	options := load.Options{
		Group: settings.Group, AtOnce: p.options.Brief, Project: p.options.Project, Room: p.options.Room, Remedy: p.definition.ResumeRemedy(),
		OnJob: p.onJob, OnError: func(err error) { p.journal.failure("", "", err) },
	}
	if settings.Load != nil {
		options.Staging = settings.Load.Folder()
		options.Every = settings.Load.Every
	}
	return load.New(p.options.Tables, options)
}

// stageOf returns nil where a batch's rows are all streamed. A replay always is: its files may have failed their
// job, and an append says which row is at fault without spending the table's quota of jobs.
func (p *Pipeline) stageOf(batch *consumer.Batch) *load.Stage {
	if p.definition.Config.Load == nil || p.loads == nil || batch.Replay != nil {
		return nil
	}
	return p.loads.StageOf(batch.Assignment, batch.Topic, batch.TopicID, batch.Partition)
}

// joinSegment adds a batch to its partition's segment, which it begins if the batch has the interval's first row.
func joinSegment(stage *load.Stage, batch *consumer.Batch, conversion *convert.Conversion) *load.Segment {
	switch {
	case stage == nil:
		return nil
	case slices.ContainsFunc(conversion.Outcomes, func(o convert.Outcome) bool { return o.Route != nil && o.Route.Table != nil }):
		return stage.Join(batch.Fence)
	}
	return stage.Join(nil)
}

// partFor returns nil if a route's rows are to be streamed.
//
// A lost stream is replayed for its whole table, so one commit must not name both kinds of stream for a table.
// When a table turns out to need streaming, the batch is handed back, and the next assignment streams from its start.
func (b *takenBatch) partFor(route *convert.Route) *load.Part {
	if b.segment == nil || route.Table == nil {
		return nil
	}
	t := route.Table.Stream.Table()
	if why := route.WhyNotLoaded; why != "" {
		b.pipeline.journal.Warn(streamedWarning, route.Output.Name, "", zap.Stringer("table", t.Name()), zap.String("cause", why))
		if b.stage.Stream(t) {
			b.handedBack.Store(true)
		}
	}
	if b.stage.Streams(t) {
		return nil
	}
	return b.segment.PartFor(route.Table)
}

// LoadJobs counts one table's jobs that ended one way. Each is counted by the one pod that noted its end.
type LoadJobs struct {
	Table  string      `json:"table"`
	Result load.Result `json:"result"`
	Count  int64       `json:"count"`
}

type jobCounts struct {
	mu     sync.Mutex
	counts []LoadJobs
}

func (p *Pipeline) onJob(name table.Name, job load.Job, result load.Result, failure *load.Failure) {
	fields := []zap.Field{zap.Stringer("table", name), zap.String("job", job.ID), zap.String("location", job.Location)}
	if result == load.Refused {
		// BigQuery's message may quote a value, so only the job has it.
		p.journal.log.Warn("BigQuery refused a load job's files; `bq show -j` gives its reason in full", append(fields, zap.String("reason", failure.Reason))...)
	} else {
		p.journal.log.Debug("a load job "+string(result), fields...)
	}
	c := &p.jobs
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.counts, func(counted LoadJobs) bool { return counted.Table == name.String() })
	if at < 0 {
		at = len(c.counts)
		c.counts = append(c.counts, LoadJobs{name.String(), load.Succeeded, 0}, LoadJobs{name.String(), load.Failed, 0}, LoadJobs{name.String(), load.Refused, 0})
	}
	for c.counts[at].Result != result {
		at++
	}
	c.counts[at].Count++
}

func (c *jobCounts) list() []LoadJobs {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(c.counts), func(a, b LoadJobs) int { return cmp.Compare(a.Table, b.Table) })
}
