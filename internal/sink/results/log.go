package results

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

type log struct{ out io.Writer }

// NewLog returns a destination that gives out one write, of one line, for each result.
func NewLog(out io.Writer) Destination { return &log{out} }

func (*log) Name() string                { return "log" }
func (*log) Check(context.Context) error { return nil }
func (*log) Close() error                { return nil }
func (*log) linger() time.Duration       { return 0 }

func (l *log) write(_ context.Context, items []*item) ([]error, error) {
	each := make([]error, len(items))
	var err error
	for i, it := range items {
		if err == nil {
			_, err = l.out.Write(slices.Concat(it.line, []byte("\n")))
		}
		if err != nil {
			each[i] = fmt.Errorf("write to the log: %w", err)
		}
	}
	return each, nil
}
