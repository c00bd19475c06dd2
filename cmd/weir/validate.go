package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/tool/validate"
)

// validation is what `validate --json` prints.
type validation struct {
	OK       bool               `json:"ok"`
	Findings []config.Finding   `json:"findings"`
	Reached  []validate.Reached `json:"connections,omitempty"`
	// Unevaluated has, by pipeline, the constraints that are not checked.
	Unevaluated map[string][]convert.Unevaluated `json:"unevaluated_rules,omitempty"`
}

func newValidateCommand() *cobra.Command {
	var connect bool
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "List every mistake in the config",
		Long: `List every mistake in the config and its schema files, with line and column.
Also list the constraints of schemas and contracts that weir cannot evaluate.

With --connect, also try the brokers, topics, registry, tables and permissions.
Nothing is changed.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().BoolVar(&connect, "connect", false, "also try everything that the config names")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := cmd.OutOrStdout()
		c, pipelines, err := flags.compile(cmd)
		if findings, ok := errors.AsType[config.Findings](err); ok && flags.json {
			return errors.Join(printJSON(out, validation{Findings: findings}), exitCode(exitUsage))
		} else if err != nil {
			return err
		}

		result := validation{Findings: []config.Finding{}, Unevaluated: map[string][]convert.Unevaluated{}}
		for _, p := range pipelines {
			if listed := p.ListUnevaluated(cmd.Context(), connect); len(listed) > 0 {
				result.Unevaluated[p.Name()] = listed
			}
		}
		if connect {
			result.Reached = validate.Reach(cmd.Context(), c, pipelines)
		}
		result.OK = !slices.ContainsFunc(result.Reached, func(r validate.Reached) bool { return !r.OK })
		if flags.json {
			err = printJSON(out, result)
		} else {
			fmt.Fprintf(out, "%s is valid: %s.\n", flags.path, count(len(pipelines), "pipeline")+andChecks(len(c.Checks)))
			for _, p := range pipelines {
				if len(p.Config.Outputs) == 0 {
					fmt.Fprintf(out, "Pipeline %s has no outputs, so it measures its topics and writes no rows.\n", p.Name())
				}
				printUnevaluated(out, p.Name(), result.Unevaluated[p.Name()])
			}
			printReached(cmd, result.Reached)
		}
		if !result.OK {
			return errors.New("some of what the config names cannot be used")
		}
		return err
	}
	return cmd
}

func printUnevaluated(w io.Writer, pipeline string, listed []convert.Unevaluated) {
	for i, u := range listed {
		if i == 0 || u.Topic != listed[i-1].Topic {
			fmt.Fprintf(w, "\n%s: these rules cannot be evaluated, so no record is checked against them:\n", strings.TrimSuffix(pipeline+", topic "+u.Topic, ", topic "))
		}
		fmt.Fprintf(w, "  %s: %s\n", u.Rule, u.Reason)
	}
}

func printReached(cmd *cobra.Command, reached []validate.Reached) {
	var rows [][]string
	for _, r := range reached {
		result := "ok"
		if !r.OK {
			result = "FAILED"
		}
		rows = append(rows, []string{r.Pipeline, r.What, result, r.Detail})
	}
	if len(rows) > 0 {
		printTable(cmd.OutOrStdout(), []string{"PIPELINE", "WHAT", "RESULT", "DETAIL"}, rows)
	}
}
