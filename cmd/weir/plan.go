package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/sink/table"
)

var errBreaking = errors.New("the change is breaking")

func newPlanCommand() *cobra.Command {
	var schemaFile, message, lockFile string
	var offline, fields bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show the table changes and registrations that the schemas need",
		Long: `Show the tables that weir would create and the columns that it would add or relax.
Check each topic output's schema against its subject, and against every live version of
the source. Nothing is changed. The exit code is 1 if a field does not fit its column, or
if a topic output cannot read the source or asks for a field that it may not have.

With --schema, show what that file would need beyond the present schemas: run it
in a producer's CI. With --offline too, that needs no access to BigQuery.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().StringVar(&schemaFile, "schema", "", "a proposed schema `file`, in the pipeline's format")
	cmd.Flags().StringVar(&message, "message", "", "its Protobuf message's `name`, if that is not the config's")
	cmd.Flags().BoolVar(&offline, "offline", false, "do not read BigQuery; take it that no table exists yet")
	cmd.Flags().BoolVar(&fields, "fields", false, "also show which output receives which source field")
	cmd.Flags().StringVar(&lockFile, "lock", "", "exit 1 if an output would receive a field that this `file` does not list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if schemaFile == "" && message != "" {
			return usageError(errors.New("--message needs --schema"))
		}
		c, pipelines, err := flags.inspect(cmd)
		if err != nil {
			return err
		}
		if schemaFile != "" && len(pipelines) == 0 {
			return errNoPipelines
		}
		if schemaFile != "" && len(pipelines) > 1 {
			return usageError(errors.New("say with --pipeline which pipeline the schema is for"))
		}
		var bigQuery *table.Client
		if !offline {
			if bigQuery, err = pipeline.OpenBigQuery(c); err != nil {
				return fmt.Errorf("%w; or pass --offline", err)
			} else if bigQuery != nil {
				defer bigQuery.Close()
			}
		}
		rehearsal := table.Rehearse(bigQuery)
		plans, err := planAll(cmd.Context(), pipelines, rehearsal)
		if err == nil && schemaFile != "" {
			if offline { // the present schemas stand for the tables, so only what goes beyond them is news
				for _, plan := range plans {
					plan.Create = false
					plan.Changes = nil
				}
			}
			plans, err = planProposal(cmd.Context(), pipelines[0], rehearsal, plans, schemaFile, message)
		}
		if err != nil {
			return err
		}
		r, err := reviewAll(cmd.Context(), pipelines, fields || lockFile != "")
		if err != nil {
			return err
		}
		noteUnmatched(cmd, pipelines...)
		out := cmd.OutOrStdout()
		err = printPlans(out, plans, r, flags.json, planned)
		if fields {
			err = errors.Join(err, r.printFields(out, flags.json))
		}
		if lockFile != "" {
			err = errors.Join(err, r.compare(out, lockFile, flags.json))
		}
		if r.breaks() || slices.ContainsFunc(plans, func(plan *pipeline.TablePlan) bool { return len(plan.Breaking)+len(plan.Doubts) > 0 }) {
			return errors.Join(errBreaking, err)
		}
		return err
	}
	return cmd
}

func planAll(ctx context.Context, pipelines []*pipeline.Pipeline, bigQuery *table.Client) (all []*pipeline.TablePlan, err error) {
	for _, p := range pipelines {
		plans, err := p.Plan(ctx, bigQuery)
		all = append(all, plans...)
		if err != nil {
			return all, fmt.Errorf("pipeline %s: %w", p.Name(), err)
		}
	}
	return all, nil
}

// planProposal plans a schema on top of the present ones, whose doubts are not its doing.
func planProposal(ctx context.Context, p *pipeline.Pipeline, rehearsal *table.Client, present []*pipeline.TablePlan, file, message string) ([]*pipeline.TablePlan, error) {
	if err := p.UseSchema(ctx, descriptor.Location{File: file, Message: message}); err != nil {
		return nil, usageError(fmt.Errorf("read --schema as %s, the pipeline's format: %w", p.Config().Format, err))
	}
	plans, err := p.Plan(ctx, rehearsal)
	if err == nil && len(plans) == 0 && len(p.Config().TableOutputs()) == len(p.Config().Outputs) {
		return nil, fmt.Errorf("pipeline %s feeds no table from any topic that exists, so the schema was not checked", p.Name())
	}
	for _, plan := range plans {
		for _, before := range present {
			if before.Table == plan.Table {
				plan.Doubts = slices.DeleteFunc(plan.Doubts, func(doubt string) bool { return slices.Contains(before.Doubts, doubt) })
				plan.Create = plan.Create || before.Create
				plan.Changes = slices.Insert(plan.Changes, 0, before.Changes...)
			}
		}
	}
	return plans, err
}

// tense has the words for what is to be done, or has been.
type tense struct{ create, change, register string }

var planned, applied = tense{"create", "change", "register"}, tense{"created", "changed", "registered"}

func printPlans(w io.Writer, plans []*pipeline.TablePlan, r *review, asJSON bool, words tense) error {
	if len(plans)+len(r.plans) == 0 && !asJSON {
		fmt.Fprintln(w, "No table is fed by any topic that exists.")
	}
	for _, plan := range plans {
		if asJSON {
			if err := printJSON(w, plan); err != nil {
				return err
			}
			continue
		}
		summary := "up to date"
		switch {
		case len(plan.Breaking)+len(plan.Doubts) > 0:
			summary = "BREAKING"
		case plan.Create:
			summary = words.create
		case len(plan.Changes) > 0:
			summary = words.change
		case plan.Unknown:
			summary = "no schema or readable record to plan from yet"
		}
		fmt.Fprintf(w, "%s: %s\n", plan.Table, summary)
		for _, step := range plan.Changes {
			fmt.Fprintf(w, "  %s %s %s\n", step.Action, step.Column, step.Type)
		}
		for _, field := range plan.Unmapped {
			fmt.Fprintf(w, "  field %s gets no column, so on_unmapped decides\n", field)
		}
		for _, doubt := range plan.Doubts {
			fmt.Fprintf(w, "  ! %s, and their records would be dead letters; if that is meant, give the field that type under columns.types\n", doubt)
		}
		for _, conflict := range plan.Breaking {
			fmt.Fprintf(w, "  ! %s\n", conflict)
		}
	}
	return r.printTopics(w, asJSON, words.register)
}
