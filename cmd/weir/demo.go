package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/internal/tool/demo"
)

const stillRunning = `
Still running, with a second pipeline, two checks and a watched consumer; stop with Ctrl-C.
After every %.0f seconds of calm, things go wrong on purpose for %.0f.
  The page:   %s
  The tables: weir sandbox query --dir %s 'select count(*) from %s'
`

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
		RunE: func(cmd *cobra.Command, _ []string) error {
			if source.SchemaFile == "" && source.Message != "" {
				return usageError(errors.New("--message needs --schema"))
			}
			if listen != "" && !keep {
				return usageError(errors.New("--listen needs --keep"))
			}
			ctx := cmd.Context()
			out := cmd.OutOrStdout()
			log := logging.New(cmd.ErrOrStderr(), "error", "text")
			d, err := demo.Start(ctx, source, log)
			if err != nil {
				return err
			}
			defer d.Close()
			drained, err := d.Drain(ctx)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "Produced %d records and a broken one to the topic %s, and ran weir on it.\n\n", demo.Records, d.Name)
			if err := printLanded(ctx, out, d, drained); err != nil || !keep {
				return err
			}
			return d.KeepRunning(ctx, listen, func(address string, c *config.Config, s *service.Service) (func(), error) {
				url, stop, err := api.Start(address, currentVersion(), c, s, log)
				if err == nil {
					fmt.Fprintf(out, stillRunning, demo.Calm.Seconds(), demo.Incident.Seconds(), url, d.Dir, "`"+d.Name+"`")
				}
				return stop, err
			})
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
