package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weir/weir/internal/testkit/child"
	"github.com/weir/weir/internal/testkit/offline"
)

const logTailBytes = 6 << 10

// Weir is one process of the binary. If its test fails, the end of its log is printed.
type Weir struct {
	rig            *Rig
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
	url            string
}

// Start runs weir with the arguments, in the folder of the configs. It inherits no
// environment, so that a variable such as GOGC cannot change what is tested.
func (r *Rig) Start(args ...string) *Weir {
	r.tb.Helper()
	return r.StartIn(r.dir, nil, args...)
}

// StartIn is Start in another folder, with some variables, each as NAME=value.
func (r *Rig) StartIn(dir string, env []string, args ...string) *Weir {
	r.tb.Helper()
	// The test's one process has the broker and every stand-in, and would be starved by dozens of equals.
	w := &Weir{rig: r, cmd: exec.Command("nice", slices.Concat([]string{"-n", "5", obtain(r.tb, shared.binary)}, args)...), exited: make(chan struct{})}
	w.cmd.Dir = dir
	w.cmd.Env = append(append(offline.Env(), "HOME="+r.dir), env...)
	w.cmd.Stdout = &w.stdout
	w.cmd.Stderr = &w.stderr
	r.must(child.Start(w.cmd, w.exited))
	r.tb.Cleanup(func() {
		w.Kill()
		log := w.Stderr()
		if r.tb.Failed() {
			r.tb.Logf("%s (%s) logged:\n%s", w, w.cmd.ProcessState, log[max(len(log)-logTailBytes, 0):])
		}
	})
	return w
}

// Drain runs a config with --until-caught-up, and expects it to succeed.
func (r *Rig) Drain(config string, flags ...string) *Weir {
	r.tb.Helper()
	w := r.Start(append([]string{"run", "--until-caught-up", "-c", config}, flags...)...)
	w.ExpectExit(0)
	return w
}

func (w *Weir) String() string { return fmt.Sprintf("weir %d", w.cmd.Process.Pid) }

// Signal sends a signal, unless the process has exited, and does not wait.
func (w *Weir) Signal(signal os.Signal) {
	w.rig.tb.Helper()
	if err := w.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		w.rig.must(err)
	}
}

// Stop sends SIGTERM, and expects a clean exit.
func (w *Weir) Stop() {
	w.rig.tb.Helper()
	w.rig.must(Want(w.Running(), "%s exited before it was stopped", w))
	w.Signal(syscall.SIGTERM)
	w.ExpectExit(0)
}

// Kill ends the process as a crash would, and waits for it.
func (w *Weir) Kill() {
	_ = w.cmd.Process.Kill() // it may have exited
	<-w.exited
}

// Running says whether the process has yet to exit.
func (w *Weir) Running() bool {
	select {
	case <-w.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to exit by itself, and returns its state.
func (w *Weir) Wait() *os.ProcessState {
	w.rig.tb.Helper()
	select {
	case <-w.exited:
	case <-time.After(w.rig.Patience):
		w.rig.tb.Fatalf("%s still runs after %s", w, w.rig.Patience)
	}
	return w.cmd.ProcessState
}

// ExpectExit waits for an exit code, which is -1 for death by a signal.
func (w *Weir) ExpectExit(code int) {
	w.rig.tb.Helper()
	if state := w.Wait(); state.ExitCode() != code {
		w.rig.tb.Fatalf("%s ended with %s, want exit code %d", w, state, code)
	}
}

// PeakResident returns the most memory, in bytes, that the running process has had. It needs
// Linux. The figure in an exited process's rusage is no use: it starts at the parent's.
func (w *Weir) PeakResident() int64 {
	w.rig.tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.cmd.Process.Pid))
	w.rig.must(err)
	var kib int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	w.rig.must(err)
	return kib << 10
}

// Stdout returns the results printed so far.
func (w *Weir) Stdout() string { return w.stdout.String() }

// Stderr returns the log and diagnostics printed so far.
func (w *Weir) Stderr() string { return w.stderr.String() }

// LogLine is a line of the log, by field.
type LogLine map[string]any

// Logged returns the log's lines whose message holds the text.
func (w *Weir) Logged(text string) []LogLine {
	var lines []LogLine
	for raw := range strings.Lines(w.Stderr()) {
		var line LogLine
		if json.Unmarshal([]byte(raw), &line) == nil && strings.Contains(fmt.Sprint(line["msg"]), text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// AwaitLog waits for a message that holds the text, and returns the first.
func (w *Weir) AwaitLog(text string) LogLine {
	w.rig.tb.Helper()
	w.rig.Await(func() error {
		running := w.Running()
		found := len(w.Logged(text)) > 0
		if !running && !found {
			w.rig.tb.Fatalf("%s exited without logging %q", w, text)
		}
		return Want(found, "%s has not logged %q", w, text)
	})
	return w.Logged(text)[0]
}

// transcript is output that can be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
