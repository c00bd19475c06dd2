package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/quality"
)

// printLanded reads the tables back, so that what it shows is what was stored.
func (d *demonstration) printLanded(ctx context.Context, p *pipeline.Pipeline) error {
	counts := p.Status().Topics[0].Outputs[0]
	if counts.Written > 0 {
		rows, err := d.sandbox.BigQuery().Query(ctx, "select * from `"+d.stage.Name+"` order by message_offset, message_partition limit 3")
		if err != nil {
			return err
		}
		fmt.Fprintf(d.out, "\nThe first rows of the table %s, which weir created:\n", d.stage.Name)
		if err := printResultLines(d.out, rows); err != nil {
			return err
		}
	}
	if counts.DeadLetters > 0 {
		letters, err := d.sandbox.BigQuery().Query(ctx, `select message_partition, message_offset, error_id, reason, message_value from weir_dead_letters limit 3`)
		if err != nil {
			return err
		}
		fmt.Fprintf(d.out, "\n%s in weir_dead_letters, byte for byte:\n", count(counts.DeadLetters, "dead letter"))
		if err := printResultLines(d.out, letters); err != nil {
			return err
		}
	}
	for _, profile := range p.Profiles() {
		fmt.Fprintf(d.out, "\nThe profile of %s, from the same pass:\n", count(profile.Records, "record"))
		printTable(d.out, []string{"COLUMN", "TYPE", "COUNT", "NULLS", "MIN", "MAX", "MEAN"}, profileRows(profile))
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
