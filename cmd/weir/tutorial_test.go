//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/offline"
)

const walkthroughTimeout = 2 * time.Minute

// A step is one of the tutorial's sh blocks. Words after the language say more: `exit=N` that its last
// command fails so, and `soon` that it reads what a background weir writes, and so may be tried again.
type step struct {
	line     int
	commands string
	soon     bool
	exit     string
	// output is the text block that follows. Without one the step must print nothing.
	output string
}

type walkthrough struct {
	title string
	steps []step
}

// TestTutorial pastes each walk-through into a shell, between the page's first and last sections.
func TestTutorial(t *testing.T) {
	t.Parallel()
	sections := readTutorial(t, filepath.Join("..", "..", "docs", "tutorial.md"))
	if len(sections) < 3 || sections[0].title != "Before each" || sections[len(sections)-1].title != "After each" {
		t.Fatal(`the page needs the sections "Before each" and "After each" around its walk-throughs`)
	}
	before := sections[0]
	after := sections[len(sections)-1]
	for _, w := range sections[1 : len(sections)-1] {
		t.Run(w.title, func(t *testing.T) {
			t.Parallel()
			if len(w.steps) == 0 {
				t.Fatal("the section has no commands")
			}
			sh := startShell(t)
			for _, s := range slices.Concat(before.steps, w.steps, after.steps) {
				sh.follow(t, s)
			}
		})
	}
}

func readTutorial(t *testing.T, path string) (sections []*walkthrough) {
	page, err := os.ReadFile(path)
	must(t, err)
	var block *string
	for i, line := range strings.Split(string(page), "\n") {
		info, isFence := strings.CutPrefix(line, "```")
		title, isHeading := strings.CutPrefix(line, "## ")
		switch words := strings.Fields(info); {
		case block != nil && isFence:
			block = nil
		case block != nil:
			*block += line + "\n"
		case isHeading:
			sections = append(sections, &walkthrough{title: title})
		case isFence && (len(sections) == 0 || len(words) == 0):
			t.Fatalf("line %d: a block needs a section and a language", i+1)
		case isFence:
			block = sections[len(sections)-1].addBlock(t, i+1, words)
		}
	}
	return sections
}

// addBlock returns where the block's lines go.
func (w *walkthrough) addBlock(t *testing.T, line int, words []string) *string {
	if last := len(w.steps) - 1; words[0] == "text" && last >= 0 && w.steps[last].output == "" {
		return &w.steps[last].output
	}
	if words[0] != "sh" {
		t.Fatalf("line %d: this block would be neither run nor compared", line)
	}
	s := step{line: line, soon: slices.Contains(words, "soon")}
	for _, word := range words {
		if code, ok := strings.CutPrefix(word, "exit="); ok {
			s.exit = code
		}
	}
	w.steps = append(w.steps, s)
	return &w.steps[len(w.steps)-1].commands
}

// A shell is a reader's terminal, which keeps its variables and jobs from one block to the next.
type shell struct {
	in       io.Writer
	codes    *bufio.Scanner
	dir      string
	listen   string
	deadline time.Time
}

func startShell(t *testing.T) *shell {
	sh := &shell{dir: t.TempDir(), listen: unusedAddress(t), deadline: time.Now().Add(walkthroughTimeout)}
	cmd := exec.Command("bash")
	cmd.Dir = filepath.Join(sh.dir, "work")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(offline.Env(), "PATH="+os.Getenv("PATH"), "HOME="+sh.dir, "GOCOVERDIR="+os.Getenv("GOCOVERDIR"), "GORACE=atexit_sleep_ms=0")
	must(t, os.Mkdir(cmd.Dir, 0o750))
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	sh.in = in
	sh.codes = bufio.NewScanner(out)

	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // with its jobs
	overdue := time.AfterFunc(walkthroughTimeout+10*time.Second, kill)
	t.Cleanup(func() {
		overdue.Stop()
		kill()
		_ = cmd.Wait()
		if log, err := os.ReadFile(filepath.Join(cmd.Dir, "weir.log")); err == nil && t.Failed() {
			t.Logf("weir.log:\n%s", log)
		}
	})
	_, err = fmt.Fprintln(in, `set -o pipefail; trap 'codes="$codes $?"' ERR`)
	must(t, err)
	return sh
}

// unusedAddress lies below the ports that the system hands out, so nothing takes it before weir does.
func unusedAddress(t *testing.T) string {
	for range 100 {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 12000+rand.IntN(20000))); err == nil {
			must(t, listener.Close())
			return listener.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

func (sh *shell) follow(t *testing.T, s step) {
	for {
		output, codes := sh.paste(t, s.commands)
		if codes == s.exit && looksLike(output, s.output) {
			return
		}
		if !s.soon || time.Now().After(sh.deadline) {
			t.Fatalf("the block at line %d failed with [%s] and printed\n%s\nThe page says [%s] and\n%s", s.line, codes, output, s.exit, s.output)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

var logLine = regexp.MustCompile(`(?m)^\{"level":.*\n`)

// paste returns what the commands print, and the exit codes of those that fail.
func (sh *shell) paste(t *testing.T, commands string) (output, codes string) {
	// The one change to the page: side by side, the walk-throughs cannot all have the default port.
	const config = "cat > weir.yaml <<'END'\n"
	commands = strings.ReplaceAll(commands, config, config+"listen: "+sh.listen+"\n")
	_, err := fmt.Fprintf(sh.in, "codes=\n{\n%s} < /dev/null > ../output 2>&1\necho $codes\n", commands)
	must(t, err)
	if !sh.codes.Scan() {
		t.Fatalf("the shell ended, or was stopped for taking too long, in\n%s", commands)
	}
	printed, err := os.ReadFile(filepath.Join(sh.dir, "output"))
	must(t, err)
	return logLine.ReplaceAllString(string(printed), ""), sh.codes.Text()
}

var padding = regexp.MustCompile(` +`)

// looksLike ignores the width of columns. A … stands for any part of a line or, on a line of its own, for any lines.
func looksLike(output, shown string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(padding.ReplaceAllString(shown, " ")) {
		if strings.TrimSpace(line) == "…" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(padding.ReplaceAllString(output, " "))
}
