// Weir moves Kafka topics into BigQuery tables.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // expressions name time zones, and the image has no files of them

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
)

// The exit codes besides 0.
const (
	exitProblem = 1
	exitUsage   = 2
)

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal the second has its default effect, and ends the process at once.
	context.AfterFunc(ctx, stop)
	defer stop()

	root := newRootCommand()
	ran := false
	root.PersistentPreRun = func(*cobra.Command, []string) { ran = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if findings, ok := errors.AsType[config.Findings](err); ok {
		fmt.Fprintln(os.Stderr, findings)
		return exitUsage
	}
	if reported, ok := errors.AsType[exitCode](err); ok {
		return int(reported)
	}
	fmt.Fprintln(os.Stderr, "weir:", err)
	if _, misused := errors.AsType[fault.Misuse](err); misused || !ran {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitProblem
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "weir",
		Short:         "Move Kafka topics into BigQuery tables: any schema, no code, nothing lost",
		Version:       currentBuild().String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.Flags().Bool("version", false, "print the version") // cobra's own would also take -v
	root.SetVersionTemplate("{{.Version}}\n")
	cobra.EnableCommandSorting = false
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		newDemoCommand(), withCPUProfile(newRunCommand()), newStatusCommand(), newBackfillCommand(),
		newValidateCommand(), newPreviewCommand(), newPlanCommand(), newApplyCommand(), newEstimateCommand(),
		newDeadLettersCommand(), newVerifyCommand(), newOffsetsCommand(),
		newCheckCommand(), newSuggestCommand(), newLagCommand(), newImportCommand(),
		newSandboxCommand(), newVersionCommand(),
	)
	addCompletion(root)
	return root
}

// usageError marks a mistake on the command line.
func usageError(err error) error { return fault.Misuse{Err: err} }

// exitCode ends a command that has already said what it found.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }
