//go:build debezium && linux

package debezium

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/testkit/rig"
)

const (
	patience     = 5 * time.Minute
	logTailBytes = 8 << 10
)

func TestMain(m *testing.M) { rig.Main(m) }

// world is the sandbox's broker and registry, and the programs that feed them.
type world struct {
	*testing.T
	dir      string
	box      *sandbox.Sandbox
	registry *sr.Client
	programs []*program
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, dir: t.TempDir()}
	var err error
	w.box, err = sandbox.Start(sandbox.Options{Dir: filepath.Join(w.dir, "sandbox"), FreePorts: true, Fleeting: true})
	w.must(err)
	t.Cleanup(func() { w.must(w.box.Close()) })
	w.registry, err = sr.NewClient(sr.URLs(w.box.Endpoints().Registry))
	w.must(err)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// program is a server that ends with the test.
type program struct {
	name, log string
	// stop asks it to finish, and waits. It may be called again.
	stop   func()
	exited chan struct{}
}

func (w *world) start(name string, cmd *exec.Cmd, stopWith syscall.Signal) *program {
	p := &program{name: name, log: filepath.Join(w.dir, name+".log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	w.must(err)
	defer log.Close()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	w.must(cmd.Start())
	go func() {
		_ = cmd.Wait() // await reports an early end
		close(p.exited)
	}()
	p.stop = func() {
		_ = cmd.Process.Signal(stopWith)
		select {
		case <-p.exited:
		case <-time.After(patience):
			w.Errorf("%s had to be killed", name)
			_ = cmd.Process.Kill()
		}
	}
	w.Cleanup(func() {
		p.stop()
		if w.Failed() {
			w.Log(p.tail())
		}
	})
	w.programs = append(w.programs, p)
	return p
}

func (p *program) output() string {
	written, _ := os.ReadFile(p.log)
	return string(written)
}

func (p *program) tail() string {
	written := p.output()
	return fmt.Sprintf("the log of %s ends:\n%s", p.name, written[max(0, len(written)-logTailBytes):])
}

// await gives up as soon as a program has exited.
func (w *world) await(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		for _, p := range w.programs {
			select {
			case <-p.exited:
				w.Fatalf("%s exited before %s", p.name, what)
			default:
			}
		}
		if time.Now().After(deadline) {
			w.Fatalf("waited in vain until %s", what)
		}
	}
}
