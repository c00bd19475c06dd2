package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/backoff"
)

// soon is the longest wait for the reading that gives the first rates, or that follows a passing error.
const soon = 5 * time.Second

// watcher reads the lag of the pipelines, and of the consumers under watch. Each has a goroutine of its own.
type watcher struct {
	watches []*watch
	hub     *results.Hub
}

type watch struct {
	*lagMeter
	// pipeline is nil for a consumer other than weir.
	pipeline *Pipeline
	log      *zap.Logger
	latest   atomic.Pointer[lag.Reading]
}

func openWatcher(c *config.Config, pipelines []*Pipeline, hub *results.Hub, options Options) (*watcher, error) {
	meters, findings := watchMeters(c)
	if len(findings) > 0 {
		return nil, findings
	}
	w := &watcher{hub: hub}
	for _, p := range pipelines {
		m := &lagMeter{name: p.Name(), kind: lag.Pipeline, every: config.WatchEvery, cluster: &p.cluster, ask: p.readShare}
		w.watches = append(w.watches, &watch{lagMeter: m, pipeline: p, log: p.journal.log})
	}
	for _, m := range meters {
		w.watches = append(w.watches, &watch{lagMeter: m, log: options.Log.With(zap.String("watch", m.name))})
	}
	for _, each := range w.watches {
		each.latest.Store(new(each.label(lag.Unread(lag.NotReadYet, "the first reading is not in yet"))))
	}
	return w, nil
}

func (w *watcher) run(ctx context.Context) {
	var running sync.WaitGroup
	for _, each := range w.watches {
		running.Go(func() { each.run(ctx, w.hub) })
	}
	running.Wait()
	<-ctx.Done()
}

func (w *watch) run(ctx context.Context, hub *results.Hub) {
	defer w.close()
	for {
		began := time.Now()
		share := w.share()
		r := w.read(ctx)
		if ctx.Err() != nil {
			return
		}
		w.logChanges(*w.latest.Swap(&r), r)
		if w.pipeline == nil || len(r.Partitions) > 0 {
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
func (w *watch) wait(ctx context.Context, until time.Time, share []lag.Position) {
	if w.pipeline == nil {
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

func (w *watch) share() []lag.Position {
	if w.pipeline == nil {
		return nil
	}
	return w.pipeline.share()
}

// share is where this process is in each of its partitions that has begun.
func (p *Pipeline) share() (positions []lag.Position) {
	for _, s := range p.consumer.Status().Partitions {
		if s.Finished >= 0 {
			positions = append(positions, lag.Position{Topic: s.Topic, Partition: s.Partition, Offset: s.Finished, Time: s.Oldest})
		}
	}
	return positions
}

func (p *Pipeline) readShare(ctx context.Context, k *lag.Kafka) lag.Reading {
	r := k.Share(ctx, p.share())
	r.Group = p.config.Group
	return r
}

// logChanges says each thing once, when it begins.
func (w *watch) logChanges(before, now lag.Reading) {
	for _, gap := range now.Gaps {
		same := func(g lag.Gap) bool { return g.Reason == gap.Reason && g.Figure == gap.Figure }
		// A pipeline reports its own outages.
		news := gap.Reason != lag.NoRateYet && (w.pipeline == nil || gap.Reason == lag.Reason(fault.PermissionDenied))
		if news && !slices.ContainsFunc(before.Gaps, same) {
			w.log.Warn("a figure of the lag is unknown", zap.String("figure", gap.Figure), zap.String("reason", string(gap.Reason)), zap.String("cause", gap.Detail))
		}
	}
	if w.pipeline == nil && now.State == lag.Lost && before.State != lag.Lost {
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

// Lag returns the latest reading of each pipeline's share, and then of each watch. It does no I/O.
func (s *Service) Lag() []lag.Reading {
	readings := make([]lag.Reading, len(s.watcher.watches))
	for i, w := range s.watcher.watches {
		readings[i] = *w.latest.Load()
		// A hung disk can keep a reading from ever ending.
		if taken := readings[i].Time; time.Since(taken) > w.every+2*readingTimeout {
			readings[i] = w.label(lag.Unread(lag.Stale, "the reading in progress has not ended"))
			readings[i].Time = taken
		}
	}
	return readings
}

// LagKnown reports whether the partition has a position and an end to compare.
func (p PartitionStatus) LagKnown() bool { return p.Position >= 0 && p.End >= 0 }

// MarshalJSON has null for a lag that is not known.
func (p PartitionStatus) MarshalJSON() ([]byte, error) {
	type plain PartitionStatus
	if p.LagKnown() {
		return json.Marshal(plain(p))
	}
	return json.Marshal(struct {
		plain
		LagRecords *int64   `json:"lag_records"`
		LagSeconds *float64 `json:"lag_seconds"`
	}{plain: plain(p)})
}
