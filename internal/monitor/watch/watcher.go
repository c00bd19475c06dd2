// Package watch takes readings of the lag of weir's pipelines, and of the consumers under a config's watch.
package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/backoff"
)

// soon is the longest wait for the reading that gives the first rates, or that follows a passing error.
const soon = 5 * time.Second

// pausedEvery is short, since these readings are all that shows a paused pipeline's lag, or that its offsets were set.
const pausedEvery = 10 * time.Second

// Share is the partitions of a pipeline that this process has.
type Share struct {
	Pipeline *config.Pipeline
	Kafka    cluster.Config
	// Positions says where the process is in each of them that has begun.
	Positions func() []lag.Position
}

// Watch keeps the latest reading of one consumer. It dials nothing until it runs.
type Watch struct {
	*meter
	// positions is nil unless this process does the consuming.
	positions func() []lag.Position
	log       *zap.Logger
	latest    atomic.Pointer[lag.Reading]
}

func newWatch(m *meter, log *zap.Logger) *Watch {
	w := &Watch{meter: m, log: log}
	w.latest.Store(new(m.label(lag.Unread(lag.NotReadYet, "the first reading is not in yet"))))
	return w
}

// OfShare watches the partitions of a pipeline that this process has.
func OfShare(share Share, log *zap.Logger) *Watch {
	m := &meter{name: share.Pipeline.Name, kind: lag.Pipeline, every: config.WatchEvery, cluster: &share.Kafka, loadInterval: share.Pipeline.LoadInterval()}
	m.ask = func(ctx context.Context, k *lag.Kafka) lag.Reading {
		r := k.Share(ctx, share.Positions())
		r.Group = share.Pipeline.Group
		return r
	}
	w := newWatch(m, log)
	w.positions = share.Positions
	return w
}

// OfGroup watches all partitions of a pipeline that this process does not read, by its group's commits.
func OfGroup(p *config.Pipeline, log *zap.Logger) (*Watch, error) {
	m, err := groupMeter(p)
	m.every = pausedEvery
	return newWatch(m, log), err
}

// OfOthers returns a watch for each consumer under the watch of a config without Findings.
func OfOthers(c *config.Config, log *zap.Logger) (watches []*Watch) {
	meters, _ := watchMeters(c)
	for _, m := range meters {
		watches = append(watches, newWatch(m, log.With(zap.String("watch", m.name))))
	}
	return watches
}

// Run takes readings, and publishes them as results, until ctx ends.
func (w *Watch) Run(ctx context.Context, hub *results.Hub) {
	defer w.close()
	for {
		began := time.Now()
		share := w.share()
		r := w.read(ctx)
		if ctx.Err() != nil {
			return
		}
		w.logChanges(*w.latest.Swap(&r), r)
		if w.kind != lag.Pipeline || len(r.Partitions) > 0 {
			hub.Publish(resultOf(r))
		}
		pause := w.every
		if r.WantsRates() || slices.ContainsFunc(r.Gaps, func(g lag.Gap) bool { return g.Reason == lag.Reason(fault.Unavailable) }) {
			pause = min(pause, soon)
		}
		w.wait(ctx, began.Add(pause), share)
	}
}

// wait ends early for a pipeline that has been given other partitions.
func (w *Watch) wait(ctx context.Context, until time.Time, share []lag.Position) {
	if w.positions == nil {
		_ = backoff.Sleep(ctx, max(time.Until(until), time.Second/2))
		return
	}
	same := func(a, b lag.Position) bool { return a.Topic == b.Topic && a.Partition == b.Partition }
	for backoff.Sleep(ctx, time.Second) == nil {
		if time.Now().After(until) || !slices.EqualFunc(share, w.share(), same) {
			return
		}
	}
}

func (w *Watch) share() []lag.Position {
	if w.positions == nil {
		return nil
	}
	return w.positions()
}

// logChanges says each thing once, when it begins.
func (w *Watch) logChanges(before, now lag.Reading) {
	for _, gap := range now.Gaps {
		same := func(g lag.Gap) bool { return g.Reason == gap.Reason && g.Figure == gap.Figure }
		// A pipeline reports its own outages.
		news := gap.Reason != lag.NoRateYet && gap.Reason != lag.NoTrend && (w.positions == nil || gap.Reason == lag.Reason(fault.PermissionDenied))
		if news && !slices.ContainsFunc(before.Gaps, same) {
			w.log.Warn("a figure of the lag is unknown", zap.String("figure", gap.Figure), zap.String("reason", string(gap.Reason)), zap.String("cause", gap.Detail))
		}
	}
	if w.positions == nil && now.State == lag.Lost && before.State != lag.Lost {
		w.log.Error("data was deleted before the consumer read it")
	}
}

func resultOf(r lag.Reading) results.Result {
	id := fmt.Sprintf("lag/%s/%d", r.Name, r.Time.UnixMilli())
	if r.Kind == lag.Pipeline { // each pod reads its own share, perhaps in the same millisecond
		id += fmt.Sprintf("/%s/%d", r.Partitions[0].Topic, r.Partitions[0].Partition)
	}
	value, _ := json.Marshal(r.Summary()) // every figure has a JSON form
	return results.Result{ID: id, Kind: results.Lag, Name: r.Name, Time: r.Time, Value: value}
}

// Reading returns the latest reading. It does no I/O.
func (w *Watch) Reading() lag.Reading {
	r := *w.latest.Load()
	// A hung disk can keep a reading from ever ending.
	if taken := r.Time; time.Since(taken) > w.every+2*readingTimeout {
		r = w.label(lag.Unread(lag.Stale, "the reading in progress has not ended"))
		r.Time = taken
	}
	return r
}
