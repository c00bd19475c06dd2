package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/sink/results"
)

// shownMisses is how many missed records a check prints unasked.
const shownMisses = 20

// checkReport prints the results of one check after another.
type checkReport struct {
	out, notes        io.Writer
	asJSON, everyMiss bool
	checkTally
}

type checkTally struct {
	windows, below, unmet, missed int64
	anyPartial                    bool
	// passedUnmatched is set when a window passed with nothing matched, which only a min_matched of 0 allows.
	passedUnmatched bool
	// err is the first failure of a query, or of printing.
	err error
}

// checkLine is what --json prints.
type checkLine struct {
	Name  string          `json:"name"`
	Tmst  int64           `json:"tmst"`
	Kind  results.Kind    `json:"kind,omitempty"`
	Value json.RawMessage `json:"value"`
}

func (r *checkReport) printOutcome(o check.Outcome) {
	r.windows++
	r.err = cmp.Or(r.err, o.Err)
	r.anyPartial = r.anyPartial || o.Partial && !o.Passed
	if !o.Passed && o.Accuracy != nil {
		r.below++
	} else if !o.Passed && o.Err == nil {
		r.unmet++
	}
	if a := o.Accuracy; a != nil && a.Passed && a.Miss > 0 && a.Matched == 0 {
		r.passedUnmatched = true
	}
	if r.asJSON {
		r.err = cmp.Or(r.err, printJSON(r.out, checkLine{Name: o.Name, Tmst: o.Time.UnixMilli(), Value: o.Value}))
		return
	}
	text := string(o.Value)
	if o.Accuracy != nil {
		text = describeAccuracy(o.Accuracy)
	} else if !o.Passed && o.Err == nil {
		text = "FAILED  " + text
	}
	fmt.Fprintf(r.out, "%s  %s  %s\n", o.Name, o.Time.Format(time.RFC3339Nano), text)
}

func describeAccuracy(a *check.Accuracy) string {
	verdict := "ok"
	if !a.Passed {
		verdict = "FAILED"
	}
	parts := []string{fmt.Sprintf("%s  total %d, matched %d, miss %d", verdict, a.Total, a.Matched, a.Miss)}
	labels := []string{"duplicates", "extras", "null keys", "unverifiable", "undecodable", "future"}
	for i, n := range []int64{a.Duplicates, a.Extras, a.NullKeys, a.Unverifiable, a.Undecodable, a.Future} {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s %d", labels[i], n))
		}
	}
	if a.Incomplete {
		parts = append(parts, "incomplete")
	}
	if a.Partial {
		parts = append(parts, "partial")
	}
	return strings.Join(parts, ", ")
}

func (r *checkReport) printMisses(found []results.Result) error {
	for _, result := range found {
		if result.Kind != results.Miss {
			continue
		}
		r.missed++
		if !r.everyMiss && (r.asJSON || r.missed > shownMisses) {
			continue
		}
		if r.asJSON {
			if err := printJSON(r.out, checkLine{result.Name, result.Time.UnixMilli(), result.Kind, result.Value}); err != nil {
				return err
			}
			continue
		}
		var miss check.Miss
		if err := json.Unmarshal(result.Value, &miss); err != nil {
			return err
		}
		place := fmt.Sprintf("%s:%d", miss.File+miss.Collection, max(miss.Line, miss.Record))
		if miss.Topic != "" {
			place = fmt.Sprintf("%s/%d at offset %d", miss.Topic, *miss.Partition, *miss.Offset)
		} else if miss.Table != "" {
			place = miss.Table
		}
		fmt.Fprintln(r.out, strings.TrimSpace(fmt.Sprintf("%s  missed  %s  %s", result.Name, place, miss.Key)))
	}
	return nil
}

// finish says how a check failed, if it did, and readies the report for the next.
func (r *checkReport) finish() error {
	tally := r.checkTally
	r.checkTally = checkTally{}
	if !r.everyMiss && !r.asJSON && tally.missed > shownMisses {
		fmt.Fprintf(r.notes, "%d of %d missed records are shown; --misses prints them all.\n", shownMisses, tally.missed)
	}
	if tally.passedUnmatched {
		fmt.Fprintln(r.notes, "A window passed in which nothing matched. Set min_matched to make misses fail the check.")
	}
	if tally.anyPartial {
		fmt.Fprintln(r.notes, `A window that failed is partial. If its answers were still on their way, set --to at least "within" ago.`)
	}
	if tally.below > 0 {
		return errors.Join(tally.err, fmt.Errorf("below min_matched in %d of %s", tally.below, count(tally.windows, "window")))
	}
	if tally.unmet > 0 {
		return errors.Join(tally.err, fmt.Errorf("expect is not met in %d of %s", tally.unmet, count(tally.windows, "window")))
	}
	return tally.err
}

func andChecks(checks int) string {
	if checks == 0 {
		return ""
	}
	return " and " + count(checks, "check")
}

func anyCheckUnwell(checks []check.Status) bool {
	return slices.ContainsFunc(checks, func(c check.Status) bool { return c.Error != "" || c.Trouble != nil && c.Trouble.Held })
}

func printCheckStatus(w io.Writer, checks []check.Status) {
	if len(checks) == 0 {
		return
	}
	var rows [][]string
	for _, c := range checks {
		closed := "-"
		matched := "-"
		if !c.ClosedThrough.IsZero() {
			closed = c.ClosedThrough.Format(time.RFC3339)
		}
		if c.MatchedRatio != nil {
			matched = strconv.FormatFloat(*c.MatchedRatio, 'f', 4, 64)
		}
		passed := "-"
		if c.Passed != nil {
			passed = map[bool]string{true: "yes", false: "no"}[*c.Passed]
		}
		rows = append(rows, []string{c.Name, c.State, closed, matched, strconv.FormatInt(c.LagRecords, 10), passed})
	}
	fmt.Fprintln(w)
	printTable(w, []string{"CHECK", "STATE", "CLOSED THROUGH", "MATCHED", "LAG", "PASSED"}, rows)
	for _, c := range checks {
		if t := c.Trouble; t != nil {
			printTrouble(w, "check "+c.Name, pipeline.Trouble{Trouble: *t})
		}
		if c.Error != "" {
			printUnknown(w, "\ncheck "+c.Name+": its query errs", &api.Unknown{Cause: c.Error, Remedy: "mend the query or its source; until then the check judges nothing"})
		}
	}
}
