package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kzap"
	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/worker"
)

// Options say how a Service runs.
type Options struct {
	Log *zap.Logger
	// UntilCaughtUp ends each pipeline at the end offsets that it saw at its start.
	UntilCaughtUp bool
	// LastingHold is how long a hold must last, with nothing else moving, to end such a run. The default is 10 s.
	LastingHold time.Duration

	window *window
}

// Service is all the pipelines, checks and watches of a config.
type Service struct {
	options   Options
	pipelines []*Pipeline
	bigQuery  *table.Client
	results   *results.Hub
	checks    *checks
	watcher   *watcher
}

// New readies the pipelines, and dials nothing. A mistake in the config is a config.Findings.
func New(ctx context.Context, c *config.Config, options Options) (s *Service, err error) {
	options.LastingHold = cmp.Or(options.LastingHold, 10*time.Second)
	s = &Service{options: options}
	if s.pipelines, err = build(ctx, c, options.Log); err != nil {
		return nil, err
	}
	if s.bigQuery, err = OpenBigQuery(c); err != nil {
		return nil, err
	}
	if s.results, err = OpenResults(c, options.Log); err != nil {
		return nil, err
	}
	for _, p := range s.pipelines {
		p.useBigQuery(s.bigQuery)
		p.journal.brief = options.UntilCaughtUp
		p.measures.connect(s.results, options)
		if err := p.connect(c, options); err != nil {
			return nil, err
		}
	}
	if s.checks, err = openChecks(ctx, c, s.results, options); err != nil {
		return nil, err
	}
	if s.watcher, err = openWatcher(c, s.pipelines, s.results, options); err != nil {
		return nil, err
	}
	return s, nil
}

func (p *Pipeline) connect(c *config.Config, options Options) (err error) {
	poolFor := func(output string) *worker.Pool {
		return worker.New(worker.Config{OnError: func(_ worker.Destination, err error) { p.journal.failure(output, "", err) }})
	}
	for _, o := range p.outputs {
		o.pool = poolFor(o.name)
	}
	p.letterPool = poolFor(lettersOutput)
	for _, name := range p.config.Topics {
		p.topic(name) // so that its counters start at zero
	}
	kafka := p.cluster
	if log := p.journal.log; log.Core().Enabled(zap.DebugLevel) {
		kafka = cluster.WithLogger(kafka, kzap.New(log.Named("kafka"), kzap.Level(kgo.LogLevelInfo)))
	}
	settings := consumer.Config{
		Cluster: kafka, Group: p.config.Group, SessionTimeout: p.config.Kafka.SessionTimeout,
		Topics: p.config.Topics, Pattern: p.config.TopicPattern, Exclude: p.config.ExcludeTopics,
		Start: startModes[p.config.Start.Mode], StartTime: p.config.Start.Time, HoldOnGap: p.config.OnGap == "hold",
		UntilCaughtUp: options.UntilCaughtUp, Memory: int64(c.Memory) / int64(len(c.Pipelines)), DrainTimeout: c.Drain,
		ExactlyOnce: p.exactlyOnce, ServerSideGroup: p.config.Kafka.GroupProtocol == "consumer",
		Handle: p.handle, ReuseRecords: true, OnEvent: p.onEvent,
	}
	if p.bigQuery != nil {
		settings.Publisher = publisher{p.bigQuery, p.journal}
	}
	p.window = options.window
	if p.window != nil {
		settings.EndTime = p.window.readUntil
	}
	p.consumer, err = consumer.New(settings)
	return err
}

// Pipelines returns the pipelines, in the config's order.
func (s *Service) Pipelines() []*Pipeline { return s.pipelines }

// Run runs every pipeline until ctx ends, and then drains them. Call it once.
func (s *Service) Run(ctx context.Context) error {
	if s.bigQuery != nil {
		defer s.bigQuery.Close()
	}
	defer outlast(ctx, s.results.Run)()
	errs := make([]error, len(s.pipelines))
	var running sync.WaitGroup
	if !s.options.UntilCaughtUp {
		running.Go(func() { s.checks.run(ctx) })
		running.Go(func() { s.watcher.run(ctx) })
		running.Go(func() { s.keepHistory(ctx) })
	}
	for i, p := range s.pipelines {
		running.Go(func() {
			if err := p.run(ctx, s.options); err != nil {
				errs[i] = fmt.Errorf("pipeline %s: %w", p.config.Name, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// outlast starts something that goes on through the drain. The function that it returns ends it, and waits.
func outlast(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (p *Pipeline) run(ctx context.Context, options Options) error {
	defer outlast(ctx, p.measures.run)()
	defer p.source.Close()
	defer p.closeLetters()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Deliveries go on through the drain.
	delivering, stopDelivering := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	for _, o := range p.outputs {
		helpers.Go(func() { o.pool.Run(delivering) })
	}
	defer p.closeTopics()
	for _, o := range p.slices() {
		helpers.Go(func() { p.follow(ctx, o) })
	}
	helpers.Go(func() { p.letterPool.Run(delivering) })
	helpers.Go(func() {
		p.source.Watch(ctx, func(err error) {
			if err != nil {
				p.journal.warn("the schema cannot be read again, so the last good one stays in use", "", "", zap.Error(err))
			}
		})
	})
	var held error
	if options.UntilCaughtUp {
		helpers.Go(func() {
			held = p.awaitLastingHold(ctx, options.LastingHold)
			if held != nil {
				stop()
				stopDelivering()
			}
		})
	}

	err := p.consumer.Run(ctx)
	stop()
	stopDelivering()
	helpers.Wait()
	return errors.Join(held, err)
}

// awaitLastingHold returns a hold that has lasted, once the rest of the pipeline has finished what it can.
func (p *Pipeline) awaitLastingHold(ctx context.Context, lasting time.Duration) error {
	var progress int64
	movedAt := time.Now()
	for backoff.Sleep(ctx, lasting/20) == nil {
		status := p.Status()
		var moved int64
		for _, t := range status.Topics {
			for _, o := range t.Outputs {
				moved += o.Written + o.DeadLetters
			}
			moved += t.Consumed
		}
		var hold error
		for _, trouble := range status.Troubles {
			if !trouble.Held {
				moved = -1 // what is being retried may yet go through
			} else if time.Since(trouble.Since) >= lasting {
				hold = trouble
				if trouble.Table != "" {
					hold = fmt.Errorf("table %s: %w", trouble.Table, trouble)
				}
			}
		}
		if moved != progress || moved < 0 {
			progress = moved
			movedAt = time.Now()
		}
		if hold != nil && time.Since(movedAt) >= lasting/2 {
			return fmt.Errorf("held: %w", hold)
		}
	}
	return nil
}
