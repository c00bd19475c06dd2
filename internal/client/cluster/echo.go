package cluster

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A broker's reason for refusing a login is worth showing, but may repeat what it was sent.

const rememberSecrets = 256

// sent holds the latest secrets that any client gave a broker. It is not a client's own, since errors do not say whose they are.
var sent secrets

type secrets struct {
	mu     sync.Mutex
	latest []string
}

func (s *secrets) add(secret string) {
	if secret == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = append(slices.DeleteFunc(s.latest, func(known string) bool { return known == secret }), secret)
	s.latest = slices.Delete(s.latest, 0, max(len(s.latest)-rememberSecrets, 0))
}

func (s *secrets) blank(text string) string {
	s.mu.Lock()
	known := slices.Clone(s.latest)
	s.mu.Unlock()
	// Longest first, since one may be the start of another.
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range known {
		pairs = append(pairs, secret, "[redacted]", url.QueryEscape(secret), "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// refusedLogin is a broker's refusal, with the secrets blanked.
type refusedLogin string

func (r refusedLogin) Error() string { return string(r) }
func (refusedLogin) Unwrap() error   { return kerr.SaslAuthenticationFailed }

func withoutSecrets(err error) error {
	if !errors.Is(err, kerr.SaslAuthenticationFailed) {
		return err
	}
	return refusedLogin(sent.blank(err.Error()))
}

// WithLogger returns a config whose clients log to log, but never a secret.
func WithLogger(c Config, log kgo.Logger) Config { return With(c, kgo.WithLogger(discreet{log})) }

type discreet struct{ kgo.Logger }

func (d discreet) Log(level kgo.LogLevel, message string, fields ...any) {
	fields = slices.Clone(fields)
	for i, field := range fields {
		// By the text, since the client also logs errors inside strings.
		if text := fmt.Sprint(field); strings.Contains(text, kerr.SaslAuthenticationFailed.Message) {
			fields[i] = sent.blank(text)
		}
	}
	d.Logger.Log(level, message, fields...)
}
