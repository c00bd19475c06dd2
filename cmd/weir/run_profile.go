package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/pprof"

	"github.com/spf13/cobra"
)

// withCPUProfile gives a command the hidden flag that the benchmark profiles it by.
func withCPUProfile(cmd *cobra.Command) *cobra.Command {
	const name = "cpu-profile"
	path := cmd.Flags().String(name, "", "write a CPU profile to this file on exit")
	cmd.Flags().Lookup(name).Hidden = true
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *path == "" {
			return run(cmd, args)
		}
		file, err := os.Create(*path)
		if err != nil {
			return usageError(fmt.Errorf("--%s: %w", name, err))
		}
		if err = pprof.StartCPUProfile(file); err == nil {
			err = run(cmd, args)
			pprof.StopCPUProfile()
		}
		return errors.Join(err, file.Close())
	}
	return cmd
}
