//go:build !amd64 || purego

package quality

import "github.com/weir/weir/internal/record/tape"

var hasVectors = false

func addQuads(*quad, *tape.Cell, int) (done int, left uint32) {
	panic("quality: a plan has quads, and the processor no vectors")
}
