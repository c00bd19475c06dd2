package main

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline"
)

func TestStatusNamesConflictsAndDivertedPaths(t *testing.T) {
	var printed strings.Builder
	printStatus(&printed, "", []pipeline.Status{{
		Name: "shop",
		Conflicts: []pipeline.BadRecords{{
			Output: "orders", ID: fault.SchemaConflict, Count: 1,
			Example: pipeline.BadRecord{Topic: "orders", Partition: 2, Offset: 41, Reason: "schema 7 does not fit the output: field amount"},
		}},
		Paths: []pipeline.DivertedPath{{Table: "acme.raw.orders", Path: "price", Outcome: "widened", Column: "price_float64"}},
	}})
	for _, want := range []string{"topic orders, partition 2, offset 41", "schema 7", "field amount", "table acme.raw.orders: price is widened to price_float64"} {
		if !strings.Contains(printed.String(), want) {
			t.Errorf("%s\nlacks %q", &printed, want)
		}
	}
}
