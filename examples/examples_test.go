package examples

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startSandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start(sandbox.Options{Dir: t.TempDir(), FreePorts: true, Fleeting: true})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func produce(t *testing.T, box *sandbox.Sandbox, what sandbox.ProduceOptions) {
	t.Helper()
	_, err := sandbox.Produce(t.Context(), box.Endpoints(), what)
	must(t, err)
}

// loadOn reads a config as --sandbox does.
func loadOn(t *testing.T, box *sandbox.Sandbox, path string) *config.Config {
	t.Helper()
	e := box.Endpoints()
	c, err := config.Load(path, config.Options{Sandbox: &config.Sandbox{Kafka: e.Kafka, Registry: e.Registry, BigQueryHTTP: e.BigQueryHTTP, BigQueryGRPC: e.BigQueryGRPC}})
	must(t, err)
	return c
}

// examples says how each folder's topic is filled, and what some queries then give.
var examples = map[string]struct {
	produce sandbox.ProduceOptions
	results map[string]string
}{
	"protobuf": {
		sandbox.ProduceOptions{Topic: "orders", Source: traffic.Source{File: "protobuf/orders.jsonl", SchemaFile: "protobuf/shop.proto"}},
		map[string]string{
			"select order_id, status, total_cents, coupon, created_at from orders order by 1": "[[A-1 PAID 4990 <nil> 2024-02-29T12:00:00.000000Z] [A-2 PLACED 0 FREE 2024-02-29T12:00:01.500000Z]]",
			"select order_id, ship_to ->> 'city' from orders_eu":                              "[[A-1 Kraków]]",
		},
	},
	"avro": {
		sandbox.ProduceOptions{Topic: "billing.eu.payments", Register: true, Source: traffic.Source{File: "avro/payments.jsonl", SchemaFile: "avro/payment.avsc", KeyField: "id"}},
		map[string]string{"select payer, amount, note, message_key from billing_eu.payments order by id": "[[Zoë 1234567890123456.7891 <nil> [49]] [José 0.05 rounding [50]]]"},
	},
	"json-schema": {
		sandbox.ProduceOptions{Topic: "readings", Source: traffic.Source{File: "json-schema/readings.jsonl"}},
		map[string]string{
			"select station, taken_at, temperature from readings order by 1": "[[Málaga 2024-02-29T12:00:00.000000Z 18] [Tromsø 2024-02-29T12:00:00.000000Z -7.5]]",
			"select error_id from weir_dead_letters":                         "[[unmapped]]",
		},
	},
	"opentelemetry": {
		sandbox.ProduceOptions{Topic: "otlp_spans", Source: traffic.Source{File: "opentelemetry/traces.jsonl", SchemaFile: "opentelemetry/traces.proto", Message: "otlp.TracesData"}},
		map[string]string{
			"select service, trace_id, name, start_time from spans order by start_time": "[" +
				"[shop 4bf92f3577b34da6a3ce929d0e0e4736 POST /checkout 2024-02-29T12:00:00.000000Z] " +
				"[shop 4bf92f3577b34da6a3ce929d0e0e4736 SELECT cart 2024-02-29T12:00:00.001000Z] " +
				"[shop 4bf92f3577b34da6a3ce929d0e0e4736 charge 2024-02-29T12:00:00.010000Z] " +
				"[payments 4bf92f3577b34da6a3ce929d0e0e4736 POST /charge 2024-02-29T12:00:00.012000Z] " +
				"[shop 0af7651916cd43dd8448eb211c80319c GET / 2024-02-29T12:00:05.000000Z]]",
			"select span_id, parent_span_id, status ->> 'code' from spans where service = 'payments'": "[[e457b5a2e4d86bd1 53995c3f42cd8ad8 STATUS_CODE_ERROR]]",
		},
	},
	"schemaless": {
		sandbox.ProduceOptions{Topic: "app-events", Source: traffic.Source{File: "schemaless/app-events.jsonl"}},
		map[string]string{
			"select sent_at, load_seconds, properties ->> 'theme', weir_rescued from app_events order by 1": "[[2024-02-29T12:00:00.123000Z 2 dark <nil>] [2024-02-29T12:01:00.000000Z 0.25 <nil> <nil>]]",
		},
	},
}

func TestEveryExampleIsValidAndRunsOnASandbox(t *testing.T) {
	configs, err := filepath.Glob("*/weir.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range configs {
		name := filepath.Dir(path)
		_, err := os.Stat(strings.ReplaceAll(name, "-", "_") + "_test.go")
		if _, listed := examples[name]; !listed && err != nil {
			t.Errorf("no test runs %s", path)
		}
	}
	for name, example := range examples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			path := filepath.Join(name, "weir.yaml")
			asWritten, err := config.Load(path, config.Options{})
			must(t, err)
			_, err = service.Compile(ctx, asWritten)
			must(t, err)

			box := startSandbox(t)
			produce(t, box, example.produce)
			c := loadOn(t, box, path)
			running, err := service.New(ctx, c, service.Options{Log: zaptest.NewLogger(t), UntilCaughtUp: true})
			must(t, err)
			must(t, running.Run(ctx))

			for sql, want := range example.results {
				result, err := box.BigQuery().Query(ctx, sql)
				must(t, err)
				if got := fmt.Sprint(result.Rows); got != want {
					t.Errorf("%s\n got %s\nwant %s", sql, got, want)
				}
			}
		})
	}
}
