package main

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/fakebq"
)

func newSandboxQueryCommand(dir *string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "query --dir DIR SQL",
		Short: "Read a sandbox's tables with SQL",
		Long: `Run one SELECT, in SQLite's dialect, on a sandbox's tables. A table is named
[[project.]dataset.]table. The sandbox need not be running.`,
		Args: inSandbox(dir, oneArgument("give the SQL as one argument, in quotes")),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := sandbox.Query(cmd.Context(), *dir, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return printResultLines(cmd.OutOrStdout(), result)
			}
			return printResultTable(cmd.OutOrStdout(), result)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a row")
	return cmd
}

// printResultLines builds each object by hand, because a map would lose the columns' order.
func printResultLines(w io.Writer, result *fakebq.Result) error {
	out := bufio.NewWriter(w)
	for _, row := range result.Rows {
		members := make([]string, len(row))
		for i, value := range row {
			name, nameErr := resultJSON(result.Columns[i])
			text, valueErr := resultJSON(value)
			if err := errors.Join(nameErr, valueErr); err != nil {
				return err
			}
			members[i] = name + ":" + text
		}
		if _, err := out.WriteString("{" + strings.Join(members, ",") + "}\n"); err != nil {
			return err
		}
	}
	return out.Flush()
}

func printResultTable(w io.Writer, result *fakebq.Result) error {
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			cell, err := resultCell(value)
			if err != nil {
				return err
			}
			rows[i] = append(rows[i], cell)
		}
	}
	printTable(w, result.Columns, rows)
	return nil
}

// resultCell leaves text bare, unless it would break the table or pass for a null.
func resultCell(value any) (string, error) {
	if value == nil {
		return "NULL", nil
	}
	if text, ok := value.(string); ok && text != "NULL" && !strings.ContainsFunc(text, unicode.IsControl) {
		return text, nil
	}
	return resultJSON(value)
}

func resultJSON(value any) (string, error) {
	var text strings.Builder
	err := printJSON(&text, value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
