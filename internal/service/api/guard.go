package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/config"
)

// Access says who may read the page and the API. Probes and metrics are open to all.
type Access struct {
	Token  config.Secret
	Closed bool
}

func (a Access) hasToken() bool { return a.Token != config.Secret{} }

// token reads the file each time, so that rotation needs no restart.
func (a Access) token() (string, error) {
	token, err := a.Token.Reveal()
	if err != nil {
		return "", fmt.Errorf("token_file: %w; mount the file, or remove the key", err)
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", errors.New("the token is empty; put a long random one in token or token_file")
	}
	return token, nil
}

func isOpenToAll(path string) bool {
	return path == "/metrics" || path == "/healthz" || path == "/readyz"
}

// admit answers a request that it turns away.
func (a Access) admit(w http.ResponseWriter, r *http.Request, onLoopback bool) bool {
	switch {
	case a.Closed:
		replyError(w, http.StatusNotFound, errors.New(
			"only /metrics, /healthz and /readyz are served, since the config says api: false, or listens beyond loopback with neither a token nor api: true"))
	case a.hasToken():
		return a.admitToken(w, r)
	case onLoopback && !isLoopbackHost(r.Host):
		// Any web site can point its own name at 127.0.0.1, and would then be of the same origin.
		replyError(w, http.StatusForbidden, errors.New("without a token, weir answers only to localhost and loopback addresses; use one of those, or set token"))
	default:
		return true
	}
	return false
}

func (a Access) admitToken(w http.ResponseWriter, r *http.Request) bool {
	token, err := a.token()
	if err != nil { // the caller is a stranger, and is not told the path
		replyError(w, http.StatusServiceUnavailable, errors.New("weir's token_file is empty or cannot be read; restore it"))
		return false
	}
	// Digests are of one length, so the time tells nothing of the token's.
	want := sha256.Sum256([]byte(token))
	got := sha256.Sum256([]byte(offeredToken(r)))
	if subtle.ConstantTimeCompare(want[:], got[:]) == 1 || isFromPod(r, token) {
		return true
	}
	if r.Header.Get("X-Requested-With") == "" { // the page's own polls are not to raise a prompt
		w.Header().Add("WWW-Authenticate", `Basic realm="weir", charset="UTF-8"`)
	}
	w.Header().Add("WWW-Authenticate", `Bearer realm="weir"`)
	replyError(w, http.StatusUnauthorized, errors.New("the token is missing or wrong; send it as a bearer token, or in a browser as the password, with any user name"))
	return false
}

func offeredToken(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return strings.TrimSpace(password)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func isLoopbackHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}
