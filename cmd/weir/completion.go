package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
)

// letterErrors are the ids that a dead letter can have.
var letterErrors = []fault.ID{
	fault.Undecodable, fault.InvalidValue, fault.OverLimit, fault.Unmapped, fault.RowRefused, fault.NoKey,
	fault.Unsent, fault.Unordered, fault.MessageRefused, fault.FilterFailed, fault.RuleFailed, fault.TableTruncated,
}

var (
	completeFiles   = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	completeFolders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

// flagCompletions go by a flag's name, and placeholderCompletions by the `word` in its usage.
var (
	flagCompletions = map[string]cobra.CompletionFunc{
		"config":   cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		"pipeline": fromConfig(pipelineNames),
		"output":   fromConfig(outputNames),
		"error": func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return offer(letterErrors, typed)
		},
	}
	placeholderCompletions = map[string]cobra.CompletionFunc{"file": completeFiles, "folder": completeFolders}
)

// addCompletion adds `weir completion`, and says how every flag and argument under root completes.
func addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Short = "Print the script that completes weir's commands in a shell"
	cmd.RunE = func(*cobra.Command, []string) error {
		return usageError(errors.New("say bash, zsh, fish or powershell"))
	}
	teachCompletions(root)
}

func teachCompletions(cmd *cobra.Command) {
	teach := func(flag *pflag.Flag) {
		complete := flagCompletions[flag.Name]
		placeholder, _ := pflag.UnquoteUsage(flag)
		if complete == nil {
			complete = placeholderCompletions[placeholder]
		}
		if complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // a flag that has its own keeps it
		}
	}
	cmd.Flags().VisitAll(teach)
	cmd.PersistentFlags().VisitAll(teach)

	switch {
	case cmd.Name() == "check":
		cmd.ValidArgsFunction = firstArgument(fromConfig(checkNames))
	case strings.HasSuffix(cmd.Use, " FILE"), strings.HasSuffix(cmd.Use, " [FILE]"):
		cmd.ValidArgsFunction = firstArgument(completeFiles)
	}
	for _, sub := range cmd.Commands() {
		teachCompletions(sub)
	}
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// fromConfig offers names from the config that the command line gives so far. It dials nothing.
func fromConfig(names func(*cobra.Command, *config.Config) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		path, _ := cmd.Flags().GetString("config")
		return offer(names(cmd, config.Peek(path)), typed)
	}
}

func offer[Name ~string](names []Name, typed string) (offered []string, _ cobra.ShellCompDirective) {
	for _, name := range names {
		if name != "" && strings.HasPrefix(string(name), typed) {
			offered = append(offered, oneLine(string(name)))
		}
	}
	slices.Sort(offered)
	return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
}

func pipelineNames(_ *cobra.Command, c *config.Config) (names []string) {
	for _, p := range c.Pipelines {
		names = append(names, p.Name)
	}
	return names
}

func outputNames(cmd *cobra.Command, c *config.Config) (names []string) {
	only, _ := cmd.Flags().GetString("pipeline")
	for _, p := range c.Pipelines {
		if only == "" || only == p.Name {
			names = append(names, p.OutputNames()...)
		}
	}
	return names
}

func checkNames(_ *cobra.Command, c *config.Config) (names []string) {
	for _, check := range c.Checks {
		names = append(names, check.Name)
	}
	return names
}
