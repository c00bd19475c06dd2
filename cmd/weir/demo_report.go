package main

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/demo"
	"github.com/weir/weir/quality"
)

// printLanded reads the tables back, so that what it shows is what was stored.
func printLanded(ctx context.Context, out io.Writer, d *demo.Demo, drained *service.Service) error {
	if err := printSummary(out, drained, false); err != nil {
		return err
	}
	p := drained.Pipelines()[0]
	counts := p.Status().Topics[0].Outputs[0]
	if counts.Written > 0 {
		rows, err := d.Sandbox.BigQuery().Query(ctx, "select * from `"+d.Name+"` order by message_offset, message_partition limit 3")
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\nThe first rows of the table %s, which weir created:\n", d.Name)
		if err := printResultLines(out, rows); err != nil {
			return err
		}
	}
	if counts.DeadLetters > 0 {
		letters, err := d.Sandbox.BigQuery().Query(ctx, `select message_partition, message_offset, error_id, reason, message_value from weir_dead_letters limit 3`)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n%s in weir_dead_letters, byte for byte:\n", count(counts.DeadLetters, "dead letter"))
		if err := printResultLines(out, letters); err != nil {
			return err
		}
	}
	for _, profile := range p.Profiles() {
		fmt.Fprintf(out, "\nThe profile of %s, from the same pass:\n", count(profile.Records, "record"))
		printTable(out, []string{"COLUMN", "TYPE", "COUNT", "NULLS", "MIN", "MAX", "MEAN"}, profileRows(profile))
	}
	return nil
}

func profileRows(profile quality.Profile) (rows [][]string) {
	for _, c := range profile.Columns {
		row := []string{c.Name, c.Type, strconv.FormatInt(c.Count, 10), strconv.FormatInt(c.Nulls, 10), measure(c.Min), measure(c.Max), measure(c.Mean)}
		if c.Length != nil {
			row[4] = count(c.Length.Min, "byte")
			row[5] = count(c.Length.Max, "byte")
			row[6] = fmt.Sprintf("%.1f bytes", c.Length.Mean)
		}
		rows = append(rows, row)
	}
	return rows
}

func measure(value any) string {
	switch value := value.(type) {
	case nil:
		return "-"
	case float64:
		return strconv.FormatFloat(value, 'g', 6, 64)
	default:
		return fmt.Sprint(value)
	}
}
