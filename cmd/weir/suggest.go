package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/tool/suggest"
)

func newSuggestCommand() *cobra.Command {
	var topic string
	var limit int
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Print quality rules that a topic's recent records meet",
		Long: `Print quality rules that the newest records of a pipeline's topics all meet, as config
to paste into the pipeline. Nothing is written or committed, and hidden fields get no rule.

The rules say what the records were like, so keep only those that must stay true.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().StringVar(&topic, "topic", "", "only this `topic`")
	cmd.Flags().IntVarP(&limit, "limit", "n", 1000, "the `number` of records to take from each topic")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, pipelines, err := flags.compile(cmd)
		switch {
		case err != nil:
			return err
		case len(pipelines) == 0:
			return errNoPipelines
		case limit < 1:
			return usageError(errors.New("--limit must be at least 1"))
		}
		var all []suggest.Suggestion
		for _, p := range pipelines {
			topics, err := p.Topics(cmd.Context())
			if err != nil {
				return err
			}
			if topic != "" && !slices.Contains(topics, topic) {
				continue
			} else if topic != "" {
				topics = []string{topic}
			}
			suggestion, err := suggest.Rules(cmd.Context(), p, topics, limit)
			if err != nil {
				return err
			}
			all = append(all, suggestion)
		}
		if len(all) == 0 {
			return usageError(fmt.Errorf("no pipeline reads a topic named %q", topic))
		}
		for i, suggestion := range all {
			if flags.json {
				err = errors.Join(err, printJSON(cmd.OutOrStdout(), suggestion))
				continue
			}
			if i > 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "---")
			}
			printSuggestion(cmd.OutOrStdout(), suggestion)
		}
		return err
	}
	return cmd
}

func printSuggestion(w io.Writer, s suggest.Suggestion) {
	if len(s.Rules) == 0 {
		fmt.Fprintf(w, "# Pipeline %s has no new rule to suggest, from %s that can be read.\n", s.Pipeline, count(s.Records, "record"))
		return
	}
	fmt.Fprintf(w, "# Pipeline %s: these rules hold for its newest %s.\nquality:\n  rules:\n", s.Pipeline, count(s.Records, "record"))
	for _, rule := range s.Rules {
		fmt.Fprintf(w, "    - name: %s\n      expect: '%s'\n", rule.Name, strings.ReplaceAll(rule.Expect, "'", "''"))
	}
}
