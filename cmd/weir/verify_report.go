package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/verify"
)

// rangesShown bounds a line of findings. --json has more.
const rangesShown = 10

// reportVerified prints the results, and returns what the command ends with.
func reportVerified(w io.Writer, results []*verify.Result, failed error, asJSON bool) error {
	if asJSON {
		for _, r := range results {
			failed = cmp.Or(printJSON(w, r), failed)
		}
	} else if len(results) > 0 {
		printVerified(w, results)
	} else if failed == nil {
		fmt.Fprintln(w, "No topic matches, so nothing was verified.")
	}
	if failed == nil && slices.ContainsFunc(results, func(r *verify.Result) bool {
		return r.Missing+r.Duplicated > 0 || r.Values != nil && r.Values.Differing > 0
	}) {
		return exitCode(exitProblem)
	}
	return failed
}

func printVerified(w io.Writer, results []*verify.Result) {
	var rows [][]string
	var lines []string
	var total verify.Result
	var values verify.Values
	for _, r := range results {
		where := fmt.Sprintf("%s/%d", r.Topic, r.Partition)
		row := []string{r.Pipeline, r.Output, where, "none"}
		if r.To > r.From {
			row[3] = spellOffsets(verify.Range{First: r.From, Last: r.To - 1})
		}
		for _, n := range []int64{r.Stored, r.DeadLettered, r.Skipped, r.Pending, r.Missing, r.Duplicated, r.Unverifiable} {
			row = append(row, strconv.FormatInt(n, 10))
		}
		rows = append(rows, row)
		for _, finding := range slices.Concat(
			spellFindings("missing", r.MissingOffsets), spellFindings("incomplete", r.IncompleteOffsets),
			spellFindings("duplicated", r.DuplicatedOffsets),
			spellFindings("unverifiable", r.UnverifiableOffsets), spellFindings("unexpected", r.UnexpectedOffsets), spellDifferences(r.Values), r.Notes,
		) {
			lines = append(lines, fmt.Sprintf("%s at %s: %s\n", where, r.Output, finding))
		}
		if r.Values != nil {
			values.Compared += r.Values.Compared
			values.Uncompared += r.Values.Uncompared
			values.Differing += r.Values.Differing
		}
		total.Stored += r.Stored
		total.Pending += r.Pending
		total.Missing += r.Missing
		total.DeadLettered += r.DeadLettered
		total.Duplicated += r.Duplicated
		total.Unverifiable += r.Unverifiable
	}
	printTable(w, strings.Fields("PIPELINE OUTPUT PARTITION OFFSETS STORED DEAD-LETTERED SKIPPED PENDING MISSING DUPLICATED UNVERIFIABLE"), rows)
	fmt.Fprintf(w, "\n%s%d missing, %d duplicated, %d unverifiable; %d stored, %d dead-lettered, %d pending.\n",
		strings.Join(lines, ""), total.Missing, total.Duplicated, total.Unverifiable, total.Stored, total.DeadLettered, total.Pending)
	if results[0].Values != nil {
		fmt.Fprintf(w, "Values: %d differing of %s compared; %d with no record to compare with.\n", values.Differing, count(values.Compared, "row"), values.Uncompared)
	}
}

// spellDifferences names columns, and never their values.
func spellDifferences(values *verify.Values) []string {
	if values == nil || values.Differing == 0 {
		return nil
	}
	var columns []string
	for _, name := range slices.Sorted(maps.Keys(values.Columns)) {
		columns = append(columns, fmt.Sprintf("%s (%s)", name, count(values.Columns[name], "row")))
	}
	return append(spellFindings("differing", values.DifferingOffsets), "differing columns: "+strings.Join(columns, ", "))
}

// spellFindings returns a line for each reason.
func spellFindings(kind string, ranges []verify.Range) (lines []string) {
	var reasons []verify.Reason
	spelled := map[verify.Reason][]string{}
	for _, r := range ranges {
		if spelled[r.Reason] == nil {
			reasons = append(reasons, r.Reason)
		}
		spelled[r.Reason] = append(spelled[r.Reason], spellOffsets(r))
	}
	for _, reason := range reasons {
		line := kind + " " + strings.Join(spelled[reason][:min(len(spelled[reason]), rangesShown)], ", ")
		if len(spelled[reason]) > rangesShown {
			line += " and more, which --json lists"
		}
		if reason != "" {
			line += " (" + reason.Explain() + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

func spellOffsets(r verify.Range) string {
	if r.First == r.Last {
		return strconv.FormatInt(r.First, 10)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}
