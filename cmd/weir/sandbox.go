package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/sandbox"
)

func newSandboxCommand() *cobra.Command {
	var opts sandbox.Options
	cmd := &cobra.Command{
		Use:   "sandbox --dir DIR",
		Short: "Run Kafka, a schema registry and a BigQuery stand-in on loopback",
		Long: `Run Kafka, a schema registry and a BigQuery stand-in on loopback, until interrupted.

All three keep their data in DIR. Once they are ready, their addresses are in
DIR/endpoints.json, and --sandbox DIR points any other command at them.`,
		Args: inSandbox(&opts.Dir, func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return unknownSubcommand(cmd, args[0])
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := sandbox.Start(opts)
			if err != nil {
				return err
			}
			e := s.Endpoints()
			printTable(cmd.OutOrStdout(), []string{"SERVICE", "ENDPOINT"}, [][]string{
				{"kafka", e.Kafka},
				{"registry", e.Registry},
				{"bigquery_http", e.BigQueryHTTP},
				{"bigquery_grpc", e.BigQueryGRPC},
			})
			fmt.Fprintf(cmd.ErrOrStderr(), "The sandbox is ready. Point weir at it with --sandbox %s; stop it with Ctrl-C.\n", opts.Dir)
			<-cmd.Context().Done()
			return s.Close()
		},
	}
	cmd.PersistentFlags().StringVar(&opts.Dir, "dir", "", "the sandbox's `folder` (required); --sandbox means the same")
	cmd.Flags().BoolVar(&opts.FreePorts, "free-ports", false, "listen on any free ports, instead of 9092, 8081, 9050 and 9060")
	dir := &opts.Dir
	cmd.AddCommand(
		newSandboxWaitCommand(dir), newSandboxProduceCommand(dir), newSandboxConsumeCommand(dir), newSandboxQueryCommand(dir),
		newSandboxDenyCommand(dir), newSandboxGrantCommand(dir),
	)
	// Every other command names the folder so.
	cmd.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "sandbox" {
			return "dir"
		}
		return pflag.NormalizedName(name)
	})
	return cmd
}

// inSandbox checks a command's own arguments, and then that a folder was named.
func inSandbox(dir *string, own ...cobra.PositionalArgs) cobra.PositionalArgs {
	return cobra.MatchAll(cobra.MatchAll(own...), func(*cobra.Command, []string) error {
		if *dir == "" {
			return errors.New("name the sandbox's folder with --dir")
		}
		return nil
	})
}

func oneArgument(otherwise string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New(otherwise)
		}
		return nil
	}
}

func topicNamed(topic *string) cobra.PositionalArgs {
	return func(*cobra.Command, []string) error {
		if *topic == "" {
			return errors.New("name the topic with --topic")
		}
		return sandbox.CheckTopicName(*topic)
	}
}
