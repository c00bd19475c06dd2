//go:build interop

package interop

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var shots = flag.String("shots", "", "a `folder` for screenshots of the status page")

func (b *browser) eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result struct {
			Value       any
			Description string
		}
	}
	// One that meets a navigation is refused, and is worth another try.
	for tries := 1; ; tries++ {
		if err := b.try("Runtime.evaluate", object{"expression": expression, "awaitPromise": true}, &answer); err == nil {
			break
		} else if tries == 5 {
			b.t.Fatal(err)
		}
	}
	if answer.Result.Value == nil {
		return answer.Result.Description
	}
	return fmt.Sprint(answer.Result.Value)
}

func (b *browser) visit(route string) {
	b.t.Helper()
	b.call("Page.navigate", object{"url": b.origin + "/#/" + route}, nil)
}

func (b *browser) await(expression, want string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience / 2); b.eval(expression) != want; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s is %q, want %q. The page says:\n%s", expression, b.eval(expression), want, b.eval("document.body.innerText"))
		}
	}
}

// awaitText waits until the element shows all the texts at once, with each run of white space as one space.
func (b *browser) awaitText(selector string, texts ...string) {
	b.t.Helper()
	wanted, _ := json.Marshal(texts)
	b.await(fmt.Sprintf(`%s.filter(text => !document.querySelector(%q)?.innerText.replace(/\s+/g, ' ').includes(text)).join(' | ')`, wanted, selector), "")
}

// press takes the names of keys, which for a character is the character.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		code := map[string]int{"Tab": 9, "Enter": 13}[key]
		text := key
		if code != 0 {
			text = string(rune(code))
		}
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code}, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}, nil)
	}
}

func (b *browser) emulate(width int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// look sees that the view fits a phone and spells no hole in its data, and with -shots saves pictures of it.
func (b *browser) look(name string) {
	b.t.Helper()
	b.await(`document.body.innerText.match(/.*(undefined|NaN|Infinity|\[object|\bnull\b(?! rate)).*/)?.[0] ?? ''`, "")
	b.emulate(375, "light")
	b.await("document.documentElement.scrollWidth", "375")
	if *shots != "" {
		b.photograph(name + "-phone")
		b.emulate(1280, "dark")
		b.photograph(name + "-dark")
	}
	b.emulate(1280, "light")
	if *shots != "" {
		b.photograph(name + "-light")
	}
}

func (b *browser) photograph(name string) {
	var picture struct{ Data []byte }
	clip := object{"x": 0, "y": 0, "width": json.Number(b.eval("innerWidth")), "height": json.Number(b.eval("document.body.scrollHeight")), "scale": 1}
	b.call("Page.captureScreenshot", object{"captureBeyondViewport": true, "clip": clip}, &picture)
	check(b.t, os.WriteFile(filepath.Join(*shots, name+".png"), picture.Data, 0o600))
}

// expectComplaint waits for one that the test has provoked, and forgives it.
func (b *browser) expectComplaint(about string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		b.mu.Lock()
		before := len(b.complaints)
		b.complaints = slices.DeleteFunc(b.complaints, func(text string) bool { return strings.Contains(text, about) })
		found := len(b.complaints) < before
		b.mu.Unlock()
		if found {
			return
		}
	}
	b.t.Fatalf("the browser does not complain of %s", about)
}
