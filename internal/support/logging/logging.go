// Package logging makes weir's logger, and keeps a lasting fault from flooding it.
package logging

import (
	"io"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// New returns a logger. An empty format is text on a terminal, and JSON elsewhere.
func New(w io.Writer, level, format string) *zap.Logger {
	settings := zap.NewProductionEncoderConfig()
	settings.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	settings.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(settings)
	if format == "text" || (format == "" && isTerminal(w)) {
		settings.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
		settings.EncodeLevel = zapcore.CapitalLevelEncoder
		encoder = zapcore.NewConsoleEncoder(settings)
	}
	least, _ := zapcore.ParseLevel(level) // info, unless it is valid
	out := zapcore.Lock(zapcore.AddSync(w))
	return zap.New(core{zapcore.NewCore(encoder, out, least), out})
}

type core struct {
	zapcore.Core
	out io.Writer
}

// Lines writes between the entries of a logger from New, whatever its level and format.
// Any other logger gets each write as a message.
func Lines(log *zap.Logger) io.Writer {
	if own, ok := log.Core().(core); ok {
		return own.out
	}
	return zap.NewStdLog(log).Writer()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// Repeats lets each kind of message through once in a while. Its keys must come from a bounded set.
type Repeats[Key comparable] struct {
	mu   sync.Mutex
	seen map[Key]*repeat
}

type repeat struct {
	loggedAt time.Time
	since    int
}

const repeatEvery = 30 * time.Second

// Due reports whether to log now, and how many were held back since the last time.
func (r *Repeats[Key]) Due(key Key) (heldBack int, due bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[Key]*repeat{}
	}
	last := r.seen[key]
	if last != nil && time.Since(last.loggedAt) < repeatEvery {
		last.since++
		return 0, false
	}
	r.seen[key] = (&repeat{loggedAt: time.Now()})
	if last != nil {
		heldBack = last.since
	}
	return heldBack, true
}
