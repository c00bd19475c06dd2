package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/tool/draft"
	"github.com/weir/weir/internal/tool/griffin"
)

func newImportGriffinCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "griffin FILE...",
		Short: "Turn Apache Griffin's jobs into a config",
		Long: `Print a config with a check for each measure or rule of some Griffin jobs.

Each FILE is a job, or the environment that has its sinks and its interval; - is
stdin. What is left to do, and what was not carried over, goes to stderr. If
something cannot be translated, it is left out and the exit code is 1. No secret
is copied, and no network is used.`,
		Example: "  weir import griffin env.json accuracy.json > weir.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a job's file, and its environment's")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			var files []*griffin.File
			for _, path := range args {
				file, err := readImported(path, cmd.InOrStdin(), griffin.Read)
				if err != nil {
					return err
				}
				files = append(files, file)
			}
			yaml, notes, err := griffin.Import(cmd.Context(), files)
			if err != nil {
				return usageError(err)
			}
			_, err = cmd.OutOrStdout().Write(yaml)
			printNotes(cmd.ErrOrStderr(), notes, len(files) > 1, "Not translated:")
			if err == nil && !draft.IsWhole(notes) {
				return exitCode(exitProblem)
			}
			return err
		},
	}
}
