package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kzap"
	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/history"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/watch"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/backoff"
)

// Pipeline is a pipeline with the consumer that feeds it.
type Pipeline struct {
	*pipeline.Pipeline
	source  *convert.Source
	options Options
	log     *zap.Logger
	// consumer is nil while the pipeline is paused.
	consumer *consumer.Consumer
	// profiles is nil in a backfill, whose records have been counted once.
	profiles *profiles
	tables   *table.Client
	results  *results.Hub
	watch    *watch.Watch
	history  history.History
	// renewalTrouble is set while a paused pipeline cannot renew its offsets.
	renewalTrouble atomic.Pointer[consumer.Trouble]
}

func (s *Service) newPipeline(c *config.Config, d *convert.Definition) (_ *Pipeline, err error) {
	p := &Pipeline{source: d.Source, options: s.options, log: s.options.Log.With(zap.String("pipeline", d.Name())), tables: s.tables.Borrow(), results: s.results}
	// A backfill has a group of its own, and is often the very reason for the pause.
	isPaused := d.Config.Paused && s.options.Backfill == nil
	d.Schemas.KeepIn(s.schemas.Part())
	if s.options.Backfill == nil {
		p.profiles = newProfiles(d.Config, s.profiles, s.results, p.log)
	}
	p.Pipeline = pipeline.New(d, pipeline.Options{
		Log: p.log, Tables: p.tables, Letters: wire.DeadLetters(c, d.Config, d.Kafka, p.tables),
		Project: c.BigQuery.Project, Room: s.staging,
		Profiler: p.Profiler(), Backfill: s.options.Backfill, Brief: s.options.UntilCaughtUp,
	})
	if isPaused {
		p.watch, err = watch.OfGroup(d.Config, p.log)
		return p, err
	}
	p.watch = watch.OfShare(watch.Share{Pipeline: d.Config, Kafka: d.Kafka, Positions: p.positions}, p.log)
	settings := consumerConfig(c, d, s.options)
	settings.Handle = p.Handle
	settings.Publisher = p.Publisher()
	settings.Trace = p.Trace
	if s.options.Backfill == nil {
		settings.CompleteMemo = p.CompleteMemo
	}
	settings.OnEvent = func(event consumer.Event) {
		if p.profiles != nil {
			p.profiles.onEvent(event)
		}
		p.OnEvent(event)
	}
	if p.log.Core().Enabled(zap.DebugLevel) {
		settings.Cluster = cluster.WithLogger(settings.Cluster, kzap.New(p.log.Named("kafka"), kzap.Level(kgo.LogLevelInfo)))
	}
	settings.Shared = s.records
	settings.Cluster.Pod = s.Pod
	p.consumer, err = consumer.New(settings)
	return p, err
}

var startModes = map[string]consumer.StartMode{
	"earliest": consumer.Earliest, "latest": consumer.Latest, "time": consumer.AtTime, "committed": consumer.CommittedOnly,
}

func consumerConfig(c *config.Config, d *convert.Definition, options Options) consumer.Config {
	p := d.Config
	return consumer.Config{
		Cluster: d.Kafka, Group: p.Group, SessionTimeout: p.Kafka.SessionTimeout, ServerSideGroup: p.Kafka.GroupProtocol == "consumer",
		InstanceID: p.Kafka.InstanceID, Topics: p.Topics, Pattern: p.TopicPattern, Exclude: p.ExcludeTopics,
		Pipeline: p.Name, ResumeRemedy: d.ResumeRemedy(),
		Start: startModes[p.Start.Mode], StartTime: p.Start.Time, HoldOnGap: p.OnGap == "hold",
		UntilCaughtUp: options.UntilCaughtUp, EndTime: options.EndTime,
		DrainTimeout: c.Drain,
		ExactlyOnce:  p.Delivery == config.ExactlyOnce, ReuseRecords: true,
	}
}

// Name returns the pipeline's name.
func (p *Pipeline) Name() string { return p.source.Name() }

// Config returns the pipeline's settings.
func (p *Pipeline) Config() *config.Pipeline { return p.source.Config }

// Status does no I/O.
func (p *Pipeline) Status() pipeline.Status {
	if p.Paused() {
		return p.pausedStatus()
	}
	return p.StatusWith(p.consumer.Status())
}

// Lag returns the latest reading of this process's partitions, or of all while the pipeline is paused. It does no I/O.
func (p *Pipeline) Lag() lag.Reading { return p.watch.Reading() }

// release gives back what the pipeline has of the service's memory and clients, once a reload has ended it.
func (p *Pipeline) release() {
	p.source.Schemas.Cache().Release()
	p.tables.Return()
	if p.profiles != nil {
		p.profiles.stopListening()
		p.profiles.LeavePool()
	}
}

// run consumes until ctx ends, and then drains. If the consumer cannot start, it calls stopAll.
func (p *Pipeline) run(ctx context.Context, stopAll func()) error {
	if !p.options.UntilCaughtUp {
		defer outlast(ctx, func(ctx context.Context) { p.watch.Run(ctx, p.results) })()
	}
	if p.profiles != nil {
		defer outlast(ctx, p.profiles.run)()
	}
	defer p.source.Schemas.Close()
	if p.Paused() {
		defer outlast(ctx, p.Idle)()
		p.stayPaused(ctx)
		return nil
	}
	stopDelivering := outlast(ctx, p.Run)
	defer stopDelivering()
	var helpers sync.WaitGroup
	helpers.Go(func() {
		if why := p.source.Unmatched(ctx); why != "" {
			p.log.Warn(why)
		}
	})

	consuming, stop := context.WithCancel(ctx)
	var held error
	if p.options.UntilCaughtUp {
		helpers.Go(func() {
			held = p.awaitLastingHold(consuming, p.options.LastingHold)
			if held != nil {
				stop()
				stopDelivering() // the drain would wait in vain for what is held
			}
		})
	}
	err := p.consumer.Run(consuming)
	if errors.Is(err, consumer.ErrCannotStart) {
		stopAll()
	}
	stop()
	helpers.Wait()
	return errors.Join(held, err)
}

// awaitLastingHold returns a hold that has lasted, once the rest of the pipeline has finished what it can.
func (p *Pipeline) awaitLastingHold(ctx context.Context, lasting time.Duration) error {
	var progress history.Totals
	movedAt := time.Now()
	for backoff.Sleep(ctx, lasting/20) == nil {
		status := p.Status()
		var hold error
		retrying := false // what is being retried may yet go through
		for _, trouble := range status.Troubles {
			switch {
			case !trouble.Held:
				retrying = true
			case time.Since(trouble.Since) < lasting:
			case trouble.Table != "":
				hold = fmt.Errorf("table %s: %w", trouble.Table, trouble)
			default:
				hold = trouble
			}
		}
		if totals := Totals(status); totals != progress || retrying {
			progress = totals
			movedAt = time.Now()
		}
		if hold != nil && time.Since(movedAt) >= lasting/2 {
			return fmt.Errorf("held: %w", hold)
		}
	}
	return nil
}

// positions says where this process is in each of its partitions that has begun.
func (p *Pipeline) positions() (positions []lag.Position) {
	for _, s := range p.consumer.Status().Partitions {
		if s.Finished >= 0 {
			positions = append(positions, lag.Position{Topic: s.Topic, Partition: s.Partition, Offset: s.Finished, Time: s.Oldest})
		}
	}
	return positions
}
