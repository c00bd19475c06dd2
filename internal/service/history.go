package service

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/history"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/support/backoff"
)

// History is the pipeline's in this process.
func (p *Pipeline) History() *history.History { return &p.history }

func (s *Service) keepHistory(ctx context.Context) {
	for {
		for _, p := range s.Pipelines() {
			status := p.Status()
			figures, _ := Figures(status, p.Lag())
			p.history.Add(time.Now(), Totals(status), figures)
		}
		if backoff.Sleep(ctx, history.Every) != nil {
			return
		}
	}
}

// Totals adds up a pipeline's counts over its topics and outputs.
func Totals(s pipeline.Status) (totals history.Totals) {
	for _, t := range s.Topics {
		totals.Consumed += t.Consumed
		for _, o := range t.Outputs {
			totals.Written += o.Written
			totals.DeadLetters += o.DeadLetters
		}
	}
	return totals
}

// Figures gives the lag as of the status, and the reading's headroom counted down to then: in total, and for
// each of Partitions. One unknown partition makes the total unknown, and so does having none.
func Figures(s pipeline.Status, r lag.Reading) (total lag.Figures, each []lag.Figures) {
	find := r.PartitionFinder()
	// While Kafka is away the end that was last seen says nothing of what has come since.
	cutOff := slices.ContainsFunc(s.Troubles, func(t pipeline.Trouble) bool { return t.Output == "" && t.ID == fault.Unavailable })
	total = lag.Figures{Headroom: lag.Never, Limit: lag.NoLimit}
	each = make([]lag.Figures, len(s.Partitions))
	for i, p := range s.Partitions {
		f := history.Unknown
		if p.LagKnown() && (p.LagRecords > 0 || !cutOff) {
			f.LagRecords = lag.Figure(p.LagRecords)
			f.LagSeconds = lag.Figure(p.LagSeconds)
			if measured := find(p.Topic, p.Partition); measured != nil {
				f.Headroom = measured.HeadroomAt(p.Position, time.Duration(p.LagSeconds*float64(time.Second)), time.Since(r.Time))
				f.Limit = measured.Limit
			}
		}
		if !f.Headroom.Known() {
			f.Limit = ""
			total.Limit = ""
		} else if f.Headroom < total.Headroom {
			total.Limit = f.Limit
		}
		total.LagRecords += f.LagRecords
		total.LagSeconds = max(total.LagSeconds, f.LagSeconds)
		total.Headroom = min(total.Headroom, f.Headroom)
		each[i] = f
	}
	if len(each) == 0 {
		total = history.Unknown
	}
	return total, each
}
