package child

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Server is a process that runs until its test ends.
type Server struct {
	tb     testing.TB
	log    string
	exited chan struct{}
}

// Serve starts cmd, and keeps what it prints.
func Serve(tb testing.TB, cmd *exec.Cmd) *Server {
	s := &Server{tb: tb, log: filepath.Join(tb.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(s.log)
	if err != nil {
		tb.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := Start(cmd, s.exited); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-s.exited
	})
	return s
}

// Output returns what the server has printed so far.
func (s *Server) Output() string {
	text, _ := os.ReadFile(s.log) // Serve has created it
	return string(text)
}

// Await waits for a condition, and fails the test if the server exits first.
func (s *Server) Await(isReady func() bool) {
	const patience = 5 * time.Minute
	for timeout := time.After(patience); !isReady(); {
		select {
		case <-s.exited:
			s.tb.Fatalf("the server has exited:\n%s", s.Output())
		case <-timeout:
			s.tb.Fatalf("the server is not ready after %s:\n%s", patience, s.Output())
		case <-time.After(100 * time.Millisecond):
		}
	}
}
