package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/check"
)

// addRangeFlags adds the flags of every command that reads history: from From, up to but
// without To. Each is zero where it was not given.
func addRangeFlags(cmd *cobra.Command) *check.Range {
	r := &check.Range{}
	cmd.Flags().Var(timeFlag{&r.From}, "from", "from this time on: RFC 3339, a date, epoch milliseconds, a duration ago such as 2h, or now")
	cmd.Flags().Var(timeFlag{&r.To}, "to", "up to this time, which is left out")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !r.To.IsZero() && !r.From.Before(r.To) {
			return usageError(errors.New("--from must be earlier than --to; a duration counts back from now"))
		}
		return nil
	}
	return r
}

type timeFlag struct{ time *time.Time }

func (timeFlag) Type() string { return "time" }

func (f timeFlag) String() string {
	if f.time.IsZero() {
		return ""
	}
	return f.time.Format(time.RFC3339Nano)
}

func (f timeFlag) Set(text string) error {
	at, err := config.ParseTime(text, time.Now().Truncate(time.Millisecond))
	*f.time = at.UTC()
	return err
}

// parseDuration reads a duration as the config does, and also takes zero.
func parseDuration(text string) (time.Duration, error) {
	if text == "0" || text == "0s" {
		return 0, nil
	}
	duration, err := config.ParseDuration(text)
	if err != nil {
		return 0, errors.New("write a duration such as 90s, 15m or 2d")
	}
	return duration, nil
}

type durationFlag struct{ duration *time.Duration }

func addDurationFlag(cmd *cobra.Command, duration *time.Duration, name string, usual time.Duration, usage string) {
	*duration = usual
	cmd.Flags().Var(durationFlag{duration}, name, usage)
}

func (durationFlag) Type() string { return "duration" }

func (f durationFlag) String() string {
	if *f.duration == 0 {
		return "" // so that help shows no default
	}
	return f.duration.String()
}

func (f durationFlag) Set(text string) (err error) {
	*f.duration, err = parseDuration(text)
	return err
}
