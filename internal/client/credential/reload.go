// Package credential keeps secrets, certificates and tokens current while weir runs.
// Its errors never quote one.
package credential

import (
	"errors"
	"os"
	"sync"
	"time"
)

const (
	// settleFor is how long a changed file must stay as it is, to be taken for whole.
	settleFor = 100 * time.Millisecond
	// settleTries bounds the wait for a file that goes on changing.
	settleTries = 10
)

// Reloading returns a function that reads on every call, and parses what has changed.
// Once it has had a value, it keeps that one over what it cannot read or parse, which
// is how a file looks halfway through a rotation.
func Reloading[Raw comparable, T any](read func() (Raw, error), parse func(Raw) (T, error)) func() (T, error) {
	var (
		mu    sync.Mutex
		seen  Raw
		value T
		has   bool
	)
	return func() (T, error) {
		mu.Lock()
		defer mu.Unlock()
		raw, err := read()
		if err == nil && has && raw != seen {
			raw, err = settle(raw, read)
		}
		if err == nil && (!has || raw != seen) {
			var parsed T
			seen = raw
			if parsed, err = parse(raw); err == nil {
				value = parsed
				has = true
			}
		}
		if has {
			return value, nil
		}
		return value, err
	}
}

// settle waits for a writer to finish, since half a password looks like a password.
func settle[Raw comparable](raw Raw, read func() (Raw, error)) (Raw, error) {
	for range settleTries {
		time.Sleep(settleFor)
		again, err := read()
		if err != nil || again == raw {
			return again, err
		}
		raw = again
	}
	return raw, errors.New("the file is still changing")
}

// Secret is Reloading for a password or token, which is never empty.
func Secret(read func() (string, error)) func() (string, error) {
	return Reloading(read, func(secret string) (string, error) {
		if secret == "" {
			return "", errors.New("it is empty")
		}
		return secret, nil
	})
}

// File reads a file, for Reloading.
func File(path string) func() (string, error) {
	return func() (string, error) {
		content, err := os.ReadFile(path)
		return string(content), err
	}
}
