package demo

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/service"
)

// Records is how many good records Drain produces.
const Records = 1000

// Demo is a sandbox with a stage set in it, in a temporary folder.
type Demo struct {
	*Stage
	Dir     string
	Sandbox *sandbox.Sandbox
	log     *zap.Logger
}

// Start sets the stage and starts the sandbox. Close removes both.
func Start(ctx context.Context, source traffic.Source, log *zap.Logger) (_ *Demo, err error) {
	d := &Demo{log: log}
	if d.Dir, err = os.MkdirTemp("", "weir-demo"); err != nil {
		return nil, err
	}
	if d.Stage, err = Set(ctx, d.Dir, source); err != nil {
		return nil, errors.Join(fault.Misuse{Err: err}, os.RemoveAll(d.Dir))
	}
	if d.Sandbox, err = sandbox.Start(sandbox.Options{Dir: d.Dir, FreePorts: true, Fleeting: true}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.Dir))
	}
	return d, nil
}

// Close stops the sandbox, and removes its folder.
func (d *Demo) Close() error { return errors.Join(d.Sandbox.Close(), os.RemoveAll(d.Dir)) }

// ConfigFor returns what points a config at a sandbox.
func ConfigFor(e sandbox.Endpoints) *config.Sandbox {
	return &config.Sandbox{Kafka: e.Kafka, Registry: e.Registry, BigQueryHTTP: e.BigQueryHTTP, BigQueryGRPC: e.BigQueryGRPC}
}

func (d *Demo) newService(ctx context.Context, untilCaughtUp bool) (*config.Config, *service.Service, error) {
	c, err := config.Load(d.ConfigFile, config.Options{Sandbox: ConfigFor(d.Sandbox.Endpoints())})
	if err != nil {
		return nil, nil, err
	}
	s, err := service.New(ctx, c, service.Options{Log: d.log, UntilCaughtUp: untilCaughtUp})
	return c, s, err
}

// Drain fills the topic, runs the pipeline until it has caught up, and returns the service that did that.
func (d *Demo) Drain(ctx context.Context) (*service.Service, error) {
	_, s, err := d.newService(ctx, true)
	if err != nil {
		return nil, err
	}
	if err := d.Produce(ctx, d.Sandbox.Endpoints().Kafka, Records); err != nil {
		return nil, err
	}
	return s, errors.Join(s.Run(ctx), ctx.Err())
}

// KeepRunning runs with live traffic until ctx ends. It has serve put the page at listen,
// or else at the usual address or a free one.
func (d *Demo) KeepRunning(ctx context.Context, listen string, serve func(address string, c *config.Config, s *service.Service) (stop func(), err error)) error {
	live, err := d.GoLive(ctx, d.Sandbox, d.Dir)
	if err != nil {
		return err
	}
	// The shop's past is loaded apart, or its burst would flatten the plot of the rate.
	_, past, err := d.newService(ctx, true)
	if err != nil {
		return err
	}
	if err := past.Run(ctx); err != nil {
		return err
	}
	var producing sync.WaitGroup
	defer producing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	producing.Go(func() {
		live.Run(ctx, Calm, func(err error) { d.log.Error("could not keep the traffic going", zap.Error(err)) })
	})
	c, s, err := d.newService(ctx, false)
	if err != nil {
		return err
	}
	stop, err := serve(cmp.Or(listen, c.Listen), c, s)
	if err != nil && listen == "" {
		stop, err = serve("127.0.0.1:0", c, s)
	}
	if err != nil {
		return err
	}
	defer stop()
	return s.Run(ctx)
}
