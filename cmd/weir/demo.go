package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/internal/tool/demo"
)

const demoRecords = 1000

// demonstration is a sandbox with a stage set in it.
type demonstration struct {
	out     io.Writer
	log     *zap.Logger
	dir     string
	sandbox *sandbox.Sandbox
	stage   *demo.Stage
	config  *config.Config
}

func newDemoCommand() *cobra.Command {
	var source traffic.Source
	var keep bool
	var listen string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See weir work, with nothing else installed",
		Long: `Start a sandbox, fill a topic with made-up records and one broken one, run the real
pipeline on it, and print what landed. Everything stays on loopback.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if source.SchemaFile == "" && source.Message != "" {
				return usageError(errors.New("--message needs --schema"))
			}
			if listen != "" && !keep {
				return usageError(errors.New("--listen needs --keep"))
			}
			d := &demonstration{out: cmd.OutOrStdout(), log: logging.New(cmd.ErrOrStderr(), "error", "text")}
			if d.dir, err = os.MkdirTemp("", "weir-demo"); err != nil {
				return err
			}
			defer os.RemoveAll(d.dir)
			if d.stage, err = demo.Set(cmd.Context(), d.dir, source); err != nil {
				return usageError(err)
			}
			if d.sandbox, err = sandbox.Start(sandbox.Options{Dir: d.dir, FreePorts: true, Fleeting: true}); err != nil {
				return err
			}
			defer d.sandbox.Close()
			if err := d.drain(cmd.Context()); err != nil || !keep {
				return err
			}
			return d.keepRunning(cmd.Context(), listen)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&source.SchemaFile, "schema", "", "your own .proto, descriptor set or .avsc `file`")
	flags.StringVar(&source.Message, "message", "", "the Protobuf message's `name`, if the schema has several")
	flags.StringArrayVar(&source.ImportPaths, "import-path", nil, "a `folder` of Protobuf imports; may be repeated")
	flags.BoolVar(&keep, "keep", false, "stay up with live traffic, and serve the status page")
	flags.StringVar(&listen, "listen", "", "the page's `address` (default 127.0.0.1:9464, or a free port)")
	return cmd
}

func (d *demonstration) newService(ctx context.Context, untilCaughtUp bool) (_ *pipeline.Service, err error) {
	if d.config, err = config.Load(d.stage.ConfigFile, config.Options{Sandbox: sandboxOf(d.sandbox.Endpoints())}); err != nil {
		return nil, err
	}
	return pipeline.New(ctx, d.config, pipeline.Options{Log: d.log, UntilCaughtUp: untilCaughtUp})
}

func (d *demonstration) drain(ctx context.Context) error {
	service, err := d.newService(ctx, true)
	if err != nil {
		return err
	}
	if err := d.stage.Produce(ctx, d.sandbox.Endpoints().Kafka, demoRecords); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "Produced %d records and a broken one to the topic %s, and ran weir on it.\n\n", demoRecords, d.stage.Name)
	if err := errors.Join(service.Run(ctx), ctx.Err()); err != nil {
		return err
	}
	if err := printSummary(d.out, service, false); err != nil {
		return err
	}
	return d.printLanded(ctx, service.Pipelines()[0])
}

func (d *demonstration) keepRunning(ctx context.Context, listen string) error {
	live, err := d.stage.GoLive(ctx, d.sandbox, d.dir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var producing sync.WaitGroup
	defer producing.Wait()
	defer cancel()
	// The shop's past is loaded apart, or its burst would flatten the plot of the rate.
	service, err := d.newService(ctx, true)
	if err == nil {
		err = service.Run(ctx)
	}
	producing.Go(func() {
		live.Run(ctx, demo.Calm, func(err error) { d.log.Error("could not keep the traffic going", zap.Error(err)) })
	})
	if err == nil {
		service, err = d.newService(ctx, false)
	}
	if err != nil {
		return err
	}
	url, stop, err := serve(cmp.Or(listen, d.config.Listen), d.config, service, d.log)
	if err != nil && listen == "" {
		url, stop, err = serve("127.0.0.1:0", d.config, service, d.log)
	}
	if err != nil {
		return err
	}
	defer stop()
	fmt.Fprintf(d.out, `
Still running, with a second pipeline, two checks and a watched consumer; stop with Ctrl-C.
After every %.0f seconds of calm, things go wrong on purpose for %.0f.
  The page:   %s
  The tables: weir sandbox query --dir %s 'select count(*) from %s'
`, demo.Calm.Seconds(), demo.Incident.Seconds(), url, d.dir, "`"+d.stage.Name+"`")
	return service.Run(ctx)
}
