// Package child starts processes that do not outlive the test.
package child

import (
	"os/exec"
	"runtime"
)

// Start starts cmd, and closes exited when it ends. Then cmd.ProcessState says how it went.
func Start(cmd *exec.Cmd, exited chan<- struct{}) error {
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// The parent, to Linux, is the thread that forked. Keep it until the process exits.
		runtime.LockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // a signal is the usual end
		}
	}()
	return <-started
}
