//go:build !linux

package child

import "os/exec"

// dieWithParent needs Linux. Elsewhere a test that panics leaves its processes running.
func dieWithParent(*exec.Cmd) {}
