//go:build !purego

package quality

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/weir/weir/internal/record/tape"
)

var hasVectors = cpu.X86.HasAVX2

// addQuads adds four cells to each of n quads, which must be at least 1. It stops after a quad with values
// that it could not take: of another kind, not finite, or 2^50 from the first. Left has a bit for each such lane.
//
//go:noescape
func addQuads(quads *quad, cells *tape.Cell, n int) (done int, left uint32)

// These stop compiling if a cell is no longer laid out as addQuads reads it.
var (
	_ [16]byte = [unsafe.Sizeof(tape.Cell{})]byte{}
	_ [0]byte  = [unsafe.Offsetof(tape.Cell{}.Word)]byte{}
	_ [12]byte = [unsafe.Offsetof(tape.Cell{}.Kind)]byte{}
)
