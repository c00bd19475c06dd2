// Bench measures what weir costs from end to end, beside other sinks and as its load
// grows. docs/benchmarks.md has the method, and docs/sizing.md the modes of growth.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/weir/weir/internal/testkit/offline"
	"github.com/weir/weir/test/bench/internal/workload"
)

const (
	usualBytes      = 500_000_000
	usualPartitions = 8
	// slowShare divides the records of a sink that is expected to cost many times what weir does.
	slowShare = 10
)

// bench is one invocation.
type bench struct {
	options
	sinks  []sink
	report *report
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(args) == 2 && args[0] == referenceVerb {
		return exitCode(runReference(ctx, args[1]))
	}
	o, err := parseOptions(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 2
	}
	// This comes before the guard, since the go command may have modules to fetch.
	if o.binary == "" && slices.Contains(o.sinkNames, weir) {
		dir, err := os.MkdirTemp("", "weir-bench-")
		if err != nil {
			return exitCode(err)
		}
		defer os.RemoveAll(dir)
		o.binary = filepath.Join(dir, "weir")
		build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", o.binary, "github.com/weir/weir/cmd/weir")
		build.Stderr = os.Stderr
		if err := build.Run(); err != nil {
			return exitCode(fmt.Errorf("build weir: %w", err))
		}
	}
	b := &bench{options: o, report: &report{out: os.Stdout, json: o.json}}
	return offline.Guard(runner(func() int { return exitCode(b.run(ctx)) })).Run()
}

type runner func() int

func (r runner) Run() int { return r() }

func exitCode(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "bench:", err)
	return 1
}

func (b *bench) run(ctx context.Context) error {
	if err := b.chooseSinks(); err != nil {
		return err
	}
	if slices.Contains(b.modes, "compare") {
		if err := b.compare(ctx); err != nil || len(b.modes) == 1 {
			return err
		}
	}
	steps := []func(context.Context, *workload.Workload, sink) error{b.grow}
	if slices.Contains(b.modes, "loading") {
		steps = append(steps, b.loading)
	}
	if slices.Contains(b.modes, "shaping") {
		steps = append(steps, b.shape)
	}
	if slices.Contains(b.modes, "latency") {
		steps = append(steps, b.trickle)
	}
	if slices.Contains(b.modes, "idle") {
		steps = append(steps, b.idle)
	}
	for _, name := range b.workloads {
		load, err := workload.New(name, 1)
		if err != nil {
			return err
		}
		for _, s := range b.sinks {
			for _, step := range steps {
				if err := step(ctx, load, s); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (b *bench) chooseSinks() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range b.sinkNames {
		switch name {
		case weir:
			b.sinks = append(b.sinks, weirSink(weir, b.binary, b.profiles))
		case earlier:
			b.sinks = append(b.sinks, weirSink(earlier, b.earlier, ""))
		case floor, conventional:
			b.sinks = append(b.sinks, commandSink(name, self, referenceVerb, name))
		default:
			// The shell gives way to the command, so that the right process is measured.
			b.sinks = append(b.sinks, commandSink(name, "sh", "-c", "exec "+b.peers[name]))
		}
	}
	if b.profiles == "" {
		return nil
	}
	return os.MkdirAll(b.profiles, 0o750)
}

// usual is the setting that sinks are compared in, and that growth is measured from.
func (b *bench) usual(load *workload.Workload, s sink) setting {
	records := b.records
	if records == 0 {
		records = usualBytes / load.RecordBytes
		if b.quick {
			records /= 2
		}
	}
	return setting{load: load, sink: s, records: records, tables: 1, partitions: usualPartitions}
}
