package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/monitor/lag"
)

// maxLag is the flag --max-lag.
type maxLag struct {
	limit time.Duration
	// typed is empty unless the flag was given.
	typed string
}

func addMaxLag(cmd *cobra.Command) *maxLag {
	m := &maxLag{}
	cmd.Flags().Var(m, "max-lag", "exit 1 unless the lag is known and at most this `duration`, and nothing is lost")
	return m
}

func (m *maxLag) Set(text string) (err error) {
	m.typed = text
	m.limit, err = parseDuration(text)
	return err
}

func (m *maxLag) String() string { return m.typed }

func (*maxLag) Type() string { return "duration" }

// judge names on w each consumer that fails the flag, and returns the exit code. Without
// the flag only a consumer that could not be measured fails.
func (m *maxLag) judge(w io.Writer, readings ...lag.Reading) (err error) {
	for _, r := range readings {
		switch {
		case m.typed == "" && !r.Failed(), m.typed != "" && r.Within(m.limit):
			continue
		case r.State == lag.Lost:
			fmt.Fprintf(w, "weir: %s: records were deleted before it read them\n", r.Name)
		case r.State == lag.NotKnown || !r.LagSeconds.Known():
			fmt.Fprintf(w, "weir: %s: the lag is unknown\n", r.Name)
		default:
			fmt.Fprintf(w, "weir: %s: %s behind, which is over --max-lag %s\n", r.Name, spellSeconds(r.LagSeconds), m)
		}
		err = exitCode(exitProblem)
	}
	return err
}

// printReadings prints a table with the worst first, and below it what a row has no room for.
func printReadings(w io.Writer, readings []lag.Reading) {
	lag.SortWorstFirst(readings)
	var rows [][]string
	var notes []string
	for _, r := range readings {
		best := r.Best()
		rows = append(rows, []string{
			r.Name, string(r.Kind), string(r.State), spellBacklog(r),
			bounded(">=", r.LagSeconds, best.LagSeconds, spellSeconds), spellHeadroom(r.Headroom, best), spellSeconds(r.CatchUp),
		})
		for _, note := range notesOn(r) {
			notes = append(notes, r.Name+": "+note)
		}
	}
	printTable(w, []string{"NAME", "KIND", "STATE", "LAG", "BEHIND", "HEADROOM", "CATCH UP"}, rows)
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
}

func notesOn(r lag.Reading) (notes []string) {
	var lost lag.Figure
	for _, p := range r.Partitions {
		lost += p.LostRecords.Or(0)
	}
	if lost > 0 {
		notes = append(notes, count(int64(lost), "offset")+" deleted unread")
	}
	if r.Members != nil && *r.Members == 0 {
		notes = append(notes, "the group has no members")
	}
	if r.OpenRecords > 0 {
		notes = append(notes, count(int64(r.OpenRecords), "offset")+" more behind an open transaction")
	}
	for _, gap := range r.Gaps {
		note := fmt.Sprintf("%s (%s)", gap.Detail, gap.Reason)
		if gap.Partitions > 1 {
			note = fmt.Sprintf("%s (%s, in %d partitions)", gap.Detail, gap.Reason, gap.Partitions)
		}
		if !slices.Contains(notes, note) && (gap.Reason != lag.NoRateYet || gap.Figure != lag.CatchUpFigure) {
			notes = append(notes, note)
		}
	}
	return notes
}

func printPartitions(w io.Writer, readings []lag.Reading) {
	var rows [][]string
	for _, r := range readings {
		partitions := slices.Clone(r.Partitions)
		slices.SortStableFunc(partitions, lag.ComparePartitions)
		for _, p := range partitions {
			behind := spellSeconds(p.LagSeconds)
			if p.Estimated {
				behind = "~" + behind
			}
			rows = append(rows, []string{
				r.Name, p.Topic, strconv.Itoa(int(p.Partition)), spellCount(p.Start), spellCount(p.Position), spellCount(p.End),
				spellCount(p.LagRecords), behind, spellHeadroom(p.Headroom, p.Figures), spellSeconds(p.HeadroomAtMost),
			})
		}
	}
	printTable(w, []string{"NAME", "TOPIC", "PARTITION", "START", "POSITION", "END", "LAG", "BEHIND", "HEADROOM", "AT MOST"}, rows)
}

// bounded spells a figure, or else the bound that the partitions which were measured put on it.
func bounded(sign string, whole, part lag.Figure, spell func(lag.Figure) string) string {
	if whole.Known() || !part.Known() || part == lag.Never {
		return spell(whole)
	}
	return sign + spell(part)
}

func spellBacklog(r lag.Reading) string {
	records := bounded(">=", r.LagRecords, r.Best().LagRecords, spellCount)
	switch {
	case r.Stream == nil || !r.VersionsBehind.Known():
		return records
	case len(r.Partitions) == 0:
		return count(int64(r.VersionsBehind), "version")
	}
	return records + ", " + count(int64(r.VersionsBehind), "version")
}

func spellHeadroom(whole lag.Figure, best lag.Figures) string {
	if whole == lag.Never {
		return "unlimited"
	}
	text := bounded("<=", whole, best.Headroom, spellSeconds)
	if best.Limit == lag.BySize || best.Limit == lag.ByLogStart {
		text += " by " + string(best.Limit)
	}
	return text
}

func spellCount(n lag.Figure) string {
	if !n.Known() {
		return "unknown"
	}
	return strconv.FormatInt(int64(n), 10)
}

// spellSeconds keeps the two largest units, as in 6d23h.
func spellSeconds(seconds lag.Figure) string {
	const minute, hour, day = 60, 3600, 86400
	switch s := int64(min(seconds.Or(0), 1e15)); {
	case !seconds.Known():
		return "unknown"
	case seconds == lag.Never:
		return "never"
	case s >= day:
		return fmt.Sprintf("%dd%dh", s/day, s%day/hour)
	case s >= hour:
		return fmt.Sprintf("%dh%dm", s/hour, s%hour/minute)
	case s >= minute:
		return fmt.Sprintf("%dm%ds", s/minute, s%minute)
	case s == 0 && seconds > 0:
		return "<1s"
	default:
		return fmt.Sprintf("%ds", s)
	}
}
