package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/test/bench/internal/workload"
)

var (
	growthModes = []string{"records", "partitions", "tables", "columns", "hot", "late-acks", "cores", "latency", "idle"}
	allModes    = append([]string{"compare", "shaping", "loading", "growth"}, growthModes...)
)

// options is the command line.
type options struct {
	modes, workloads, sinkNames []string
	// peers has each one's command, by name.
	peers                     map[string]string
	records, runs             int
	duration                  time.Duration
	quick, json               bool
	binary, earlier, profiles string
}

func parseOptions(args []string) (options, error) {
	o := options{peers: map[string]string{}}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	modes := flags.String("mode", "compare", "what to measure, of "+strings.Join(allModes, ",")+"; growth is all that follow it")
	workloads := flags.String("workload", "", "the workloads, of "+strings.Join(workload.Names, ",")+" (default: all to compare, else protobuf)")
	sinks := flags.String("sinks", "", "the sinks, of weir,floor,conventional and the peers (default: all to compare, else weir)")
	var peers []string
	flags.Func("peer", "another sink, as `NAME=COMMAND`; may be repeated", func(value string) error {
		name, command, _ := strings.Cut(value, "=")
		if name == "" || command == "" || slices.Contains(append([]string{weir, earlier, floor, conventional}, peers...), name) {
			return errors.New("it must be NAME=COMMAND, with a name that no other sink has")
		}
		o.peers[name] = command
		peers = append(peers, name)
		return nil
	})
	flags.IntVar(&o.records, "records", 0, "records a run, of which the conventional sink and peers get a tenth to compare (default: 500 MB of them)")
	flags.IntVar(&o.runs, "runs", 0, "runs of each sink or setting (default 5)")
	flags.DurationVar(&o.duration, "duration", 0, "how long latency and idle watch (default 1m)")
	flags.BoolVar(&o.quick, "quick", false, "default to half the records, 3 runs and a duration of 15s")
	flags.BoolVar(&o.json, "json", false, "print JSON lines in place of tables")
	flags.StringVar(&o.binary, "weir", "", "the `path` of a weir binary (default: build one)")
	flags.StringVar(&o.earlier, "earlier", "", "the `path` of another weir binary, to measure as the sink earlier")
	flags.StringVar(&o.profiles, "cpu-profile", "", "a `folder` for weir's CPU profiles, as WORKLOAD-RUN.pprof")
	_ = flags.Parse(args) // it exits on an error

	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is no flag; see --help", flags.Arg(0))
	}
	if o.records < 0 || o.runs < 0 || o.duration < 0 {
		return o, errors.New("--records, --runs and --duration cannot be negative")
	}
	if o.quick {
		o.runs = cmp.Or(o.runs, 3)
		o.duration = cmp.Or(o.duration, 15*time.Second)
	}
	o.runs = cmp.Or(o.runs, 5)
	o.duration = cmp.Or(o.duration, time.Minute)

	allSinks := append([]string{weir, floor, conventional}, peers...)
	if o.earlier != "" {
		allSinks = append(allSinks, earlier)
	}
	usualWorkloads := workload.Names
	usualSinks := allSinks
	if *modes != "compare" {
		usualWorkloads = []string{"protobuf"}
		usualSinks = []string{weir}
	}
	var errs [3]error
	o.modes, errs[0] = choose("mode", *modes, allModes, []string{"compare"})
	o.workloads, errs[1] = choose("workload", *workloads, workload.Names, usualWorkloads)
	o.sinkNames, errs[2] = choose("sinks", *sinks, allSinks, usualSinks)
	if slices.Contains(o.modes, "growth") {
		o.modes = append(o.modes, growthModes...)
	}
	if slices.Contains(o.modes, "latency") && slices.Contains(o.sinkNames, floor) {
		return o, errors.New("the floor's rows have no timestamp to measure latency by; leave it out of --sinks")
	}
	if slices.Contains(o.modes, "loading") && !slices.Equal(o.sinkNames, []string{weir}) {
		return o, errors.New("loading measures weir alone; leave out --sinks")
	}
	if slices.Contains(o.modes, "shaping") && (slices.Contains(o.workloads, "avro") || !slices.Equal(o.sinkNames, []string{weir})) {
		return o, errors.New("shaping measures weir alone, on an order; choose the workload protobuf or json, and leave out --sinks")
	}
	return o, errors.Join(errs[:]...)
}

// choose returns those of all that a list with commas names, or the usual ones for an empty list.
func choose(flagName, list string, all, usual []string) (chosen []string, err error) {
	if list == "" {
		return usual, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("--%s has no %q; choose from %s", flagName, name, strings.Join(all, ","))
		}
		if !slices.Contains(chosen, name) {
			chosen = append(chosen, name)
		}
	}
	return chosen, nil
}
