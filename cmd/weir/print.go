package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/pipeline/convert"
)

func printTable(w io.Writer, header []string, rows [][]string) {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	_ = aligned.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// noteUnmatched names the patterns that would otherwise only show as nothing to do.
func noteUnmatched(cmd *cobra.Command, pipelines ...*convert.Definition) {
	for _, p := range pipelines {
		if why := p.Unmatched(cmd.Context()); why != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "Pipeline %s: %s.\n", p.Name(), why)
		}
	}
}

// count spells a number of things, such as "1 row" or "2 rows".
func count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
