package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/lock"
	"github.com/weir/weir/internal/tool/plan"
)

// tense has the words for what is to be done, or has been.
type tense struct{ create, change, register string }

var planned, applied = tense{"create", "change", "register"}, tense{"created", "changed", "registered"}

func printPlan(w io.Writer, p *plan.Plan, asJSON bool, words tense) error {
	if asJSON {
		return cmp.Or(printJSONLines(w, p.Tables), printJSONLines(w, p.Topics))
	}
	if len(p.Tables)+len(p.Topics) == 0 {
		fmt.Fprintln(w, "No table is fed by any topic that exists.")
	}
	for _, t := range p.Tables {
		summary := "up to date"
		switch {
		case len(t.Breaking)+len(t.Doubts) > 0:
			summary = "BREAKING"
		case t.Create:
			summary = words.create
		case len(t.Changes) > 0, t.ChangesSettings():
			summary = words.change
		case len(t.Settings) > 0:
			summary = "differs from the config"
		case t.Unknown:
			summary = "no schema or readable record to plan from yet"
		}
		fmt.Fprintf(w, "%s: %s\n", t.Table, summary)
		for _, step := range t.Changes {
			fmt.Fprintf(w, "  %s %s %s\n", step.Action, step.Column, step.Type)
		}
		for _, difference := range t.Settings {
			fmt.Fprintf(w, "  %s\n", spellDifference(difference))
		}
		for _, column := range t.Unfilled {
			fmt.Fprintf(w, "  no field fills column %s\n", column)
		}
		for _, field := range t.Unmapped {
			fmt.Fprintf(w, "  field %s gets no column, so on_unmapped decides\n", field)
		}
		if t.Streamed != "" {
			fmt.Fprintf(w, "  it is streamed, and billed as such, since %s\n", t.Streamed)
		}
		for _, doubt := range t.Doubts {
			fmt.Fprintf(w, "  ! %s, and their records would be dead letters; if that is meant, give the field that type under columns.types\n", doubt)
		}
		for _, conflict := range t.Breaking {
			fmt.Fprintf(w, "  ! %s\n", conflict)
		}
	}
	printTopicPlans(w, p.Topics, words.register)
	return nil
}

func spellDifference(d table.Difference) string {
	if d.Obstacle != "" {
		return fmt.Sprintf("%s is %s, not %s: %s", d.Key, d.Table, d.Config, d.Obstacle)
	}
	change := fmt.Sprintf("set %s to %s, from %s", d.Key, d.Config, d.Table)
	if d.Effect != "" {
		change += "; " + d.Effect
	}
	return change
}

func printTopicPlans(w io.Writer, topics []*plan.Topic, register string) {
	for _, t := range topics {
		summary := fmt.Sprintf("writes version %d of %s", t.Version, t.Subject)
		switch {
		case len(t.Breaking) > 0:
			summary = "BREAKING"
		case t.Register:
			summary = fmt.Sprintf("%s a new version of %s", register, t.Subject)
		}
		fmt.Fprintf(w, "topic %s: %s\n", t.Topic, summary)
		if t.Unknown {
			fmt.Fprintln(w, "  no schema or record of the source to check against yet")
		}
		if len(t.Unjudged) > 0 && register == planned.register {
			fmt.Fprintf(w, "  its subject's history is checked only once apply has registered %s\n", strings.Join(t.Unjudged, ", "))
		}
		for _, field := range t.Unfilled {
			fmt.Fprintf(w, "  field %s is in no version of the source, so it always has its default\n", field)
		}
		for _, problem := range t.Breaking {
			fmt.Fprintf(w, "  ! %s\n", problem)
		}
	}
}

func printGrants(w io.Writer, grants []lock.Grant, asJSON bool) error {
	if asJSON {
		return printJSONLines(w, grants)
	}
	var rows [][]string
	for _, g := range grants {
		for _, field := range g.Fields {
			rows = append(rows, []string{g.Pipeline, field, g.Output, "value"})
		}
		for _, field := range g.Hashed {
			rows = append(rows, []string{g.Pipeline, field, g.Output, "hash"})
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return slices.Compare(a[:2], b[:2]) })
	fmt.Fprintln(w)
	printTable(w, []string{"PIPELINE", "SOURCE FIELD", "OUTPUT", "AS"}, rows)
	return nil
}

// lockGain is a line of JSON.
type lockGain struct {
	Gain lock.Grant `json:"gain"`
}

// printGains prints what the outputs would gain over a lock file, and returns an error if that is anything.
func printGains(w io.Writer, p *plan.Plan, path string, asJSON bool) error {
	gains, err := p.Gains(path)
	for _, gain := range gains {
		err = fmt.Errorf("an output would gain a field that %[1]s does not list; if that is meant, run `weir apply --lock %[1]s --lock-only` and have the change reviewed", path)
		if asJSON {
			err = errors.Join(err, printJSON(w, lockGain{gain}))
			continue
		}
		for _, field := range gain.Hashed {
			gain.Fields = append(gain.Fields, "the hash of "+field)
		}
		fmt.Fprintf(w, "! pipeline %s, output %s would gain %s\n", gain.Pipeline, gain.Output, strings.Join(gain.Fields, ", "))
	}
	return err
}
