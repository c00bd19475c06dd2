package service

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/weir/weir/internal/config"
)

// FitCollector lets the process's garbage fill the room that its budget leaves, and no more, until ctx ends.
func FitCollector(ctx context.Context, c *config.Config) {
	if os.Getenv("GOGC") == "" && len(c.Pipelines) > 0 { // only pipelines have buffers
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	budget := int64(c.Memory)
	debug.SetMemoryLimit(budget + leastRoom)
	// A limit that is close to what is in use would have the collector run all the time.
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				debug.SetMemoryLimit(max(budget, inUse()+max(budget/4, leastRoom)))
			}
		}
	}()
}

// leastRoom is for garbage under the smallest budget.
const leastRoom = 16 << 20

// inUse returns what a collection would leave: live objects, stacks, and the runtime's own memory.
func inUse() int64 {
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	const heap = "/memory/classes/heap/"
	besidesObjects := read("/memory/classes/total:bytes") - read(heap+"released:bytes") - read(heap+"free:bytes") - read(heap+"objects:bytes")
	return besidesObjects + read("/gc/heap/live:bytes")
}
