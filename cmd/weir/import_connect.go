package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/tool/connect"
	"github.com/weir/weir/internal/tool/draft"
)

func newImportConnectCommand() *cobra.Command {
	var workerPath string
	cmd := &cobra.Command{
		Use:   "connect FILE",
		Short: "Turn a Kafka Connect BigQuery sink's settings into a config",
		Long: `Print a config that takes over a BigQuery sink connector's group, tables and columns.

FILE has the connector's JSON, as Connect's REST API takes or gives it, or its
properties; - is stdin. What is left to do, and what was not carried over, goes
to stderr. If something cannot be reproduced, the pipeline is paused and the
exit code is 1. No secret is copied, and no network is used.`,
		Example: "  weir import connect orders-sink.json --worker connect-distributed.properties > weir.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one connector's file, or - for stdin")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&workerPath, "worker", "", "the worker's properties `file`, for the brokers, their security and the default converters")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		connector, err := readImported(args[0], cmd.InOrStdin(), connect.Read)
		if err != nil {
			return err
		}
		var worker *connect.File
		if workerPath != "" {
			worker, err = readImported(workerPath, cmd.InOrStdin(), connect.Read)
			if err != nil {
				return err
			}
		}
		yaml, notes, err := connect.Import(cmd.Context(), connector, worker)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(yaml)
		printNotes(cmd.ErrOrStderr(), notes, false, "Not reproduced, so the pipeline is paused:")
		if err == nil && !draft.IsWhole(notes) {
			return exitCode(exitProblem)
		}
		return err
	}
	return cmd
}
