//go:build interop

package interop

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

type object = map[string]any

// browser drives one tab of headless Chromium over the DevTools protocol, on a pair of pipes.
type browser struct {
	t        *testing.T
	origin   string
	password string
	commands *os.File
	answers  chan message

	mu         sync.Mutex
	session    string
	serial     int
	requests   []string
	complaints []string
}

type message struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

// openBrowser fails the test at its end if the page has thrown, broken its policy or left its origin.
func openBrowser(t *testing.T, origin, password string) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf(`%v; run eval "$(.ci/install)" first`, err)
	}
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(), "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--hide-scrollbars",
		"--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		// Chromium calls home even so. With no proxy and no names, that ends inside it.
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	check(t, err)
	answers, theirAnswers, err := os.Pipe()
	check(t, err)
	cmd := command(context.WithoutCancel(t.Context()), t, program, args...)
	// Its helpers inherit stderr, so Wait also waits for them to stop writing to the profile.
	var stderr strings.Builder
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	cmd.Stderr = &stderr
	cmd.WaitDelay = 20 * time.Second
	check(t, cmd.Start())
	_ = theirCommands.Close()
	_ = theirAnswers.Close()

	b := &browser{t: t, origin: origin, password: password, commands: commands, answers: make(chan message, 1024)}
	go b.listen(answers)
	t.Cleanup(func() {
		_ = commands.Close() // which ends Chromium
		defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		err := cmd.Wait()
		if t.Failed() {
			t.Logf("chromium: %v\n%s", err, &stderr)
		}
		b.judge()
	})
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.mu.Lock()
	b.session = tab.SessionID
	b.mu.Unlock()
	b.call("Runtime.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	b.call("Fetch.enable", object{"handleAuthRequests": true}, nil)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	b.emulate(1280, "light")
	return b
}

func (b *browser) listen(answers *os.File) {
	defer close(b.answers)
	defer answers.Close()
	for reader := bufio.NewReader(answers); ; {
		text, err := reader.ReadBytes(0)
		var m message
		if err != nil || json.Unmarshal(text[:len(text)-1], &m) != nil {
			return
		}
		if m.ID > 0 {
			b.answers <- m
		} else {
			b.onEvent(m)
		}
	}
}

func (b *browser) onEvent(m message) {
	var event struct {
		RequestID string
		Request   struct{ URL string }
		Entry     struct{ Source, Level string }
	}
	_ = json.Unmarshal(m.Params, &event)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case m.Method == "Fetch.requestPaused":
		b.requests = append(b.requests, event.Request.URL)
		b.send(0, "Fetch.continueRequest", object{"requestId": event.RequestID})
	case m.Method == "Fetch.authRequired": // where a person would see a prompt
		b.send(0, "Fetch.continueWithAuth", object{"requestId": event.RequestID,
			"authChallengeResponse": object{"response": "ProvideCredentials", "username": "on-call", "password": b.password}})
	case m.Method == "Runtime.exceptionThrown", m.Method == "Log.entryAdded" && event.Entry.Level == "error" && event.Entry.Source != "network":
		b.complaints = append(b.complaints, string(m.Params))
	}
}

func (b *browser) judge() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, complaint := range b.complaints {
		b.t.Errorf("the browser complains: %s", complaint)
	}
	if len(b.requests) == 0 {
		b.t.Error("no request was seen")
	}
	for _, url := range b.requests {
		if !strings.HasPrefix(url, b.origin+"/") || b.password != "" && strings.Contains(url, b.password) {
			b.t.Errorf("the page asked for %s", url)
		}
	}
}

// send needs the lock. The answer to id 0 is passed over.
func (b *browser) send(id int, method string, params object) {
	command := object{"id": id, "method": method}
	if params != nil {
		command["params"] = params
	}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, _ := json.Marshal(command)
	_, _ = b.commands.Write(append(text, 0)) // call sees that Chromium has gone
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	check(b.t, b.try(method, params, result))
}

func (b *browser) try(method string, params object, result any) error {
	b.mu.Lock()
	b.serial++
	b.send(b.serial, method, params)
	b.mu.Unlock()
	select {
	case m, alive := <-b.answers:
		if !alive || m.Error != nil {
			return fmt.Errorf("%s: Chromium has gone, or refuses: %s", method, m.Error)
		} else if result != nil {
			return json.Unmarshal(m.Result, result)
		}
	case <-time.After(patience):
		b.t.Fatalf("%s: no answer", method)
	}
	return nil
}
