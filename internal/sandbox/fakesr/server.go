// Package fakesr is a schema registry with Confluent's REST API, for Avro, Protobuf
// and JSON Schema. It parses every schema and enforces every compatibility level.
// It has no contexts or modes, and stores rule sets without running them.
package fakesr

import (
	"cmp"
	"net"
	"net/http"
	"sync"
	"time"
)

// Options configure a registry.
type Options struct {
	// Dir keeps the schemas across restarts. If it is empty they live in memory.
	Dir string
	// Addr is where to listen; the default is a free loopback port.
	Addr string
}

// A Server is a running registry.
type Server struct {
	url     string
	http    *http.Server
	routes  http.Handler
	serving sync.WaitGroup

	mu                 sync.Mutex
	requests           int
	fault              func(*http.Request) int
	username, password string
}

// Start loads what Dir holds and starts to serve.
func Start(opts Options) (*Server, error) {
	registry, err := openRegistry(opts.Dir)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cmp.Or(opts.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	s := &Server{url: "http://" + listener.Addr().String(), routes: registry.routes()}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // It ends only on Close.
	return s, nil
}

// URL returns the registry's base URL.
func (s *Server) URL() string { return s.url }

// Close stops the server. Every change that it acknowledged is already on disk.
func (s *Server) Close() error {
	err := s.http.Close()
	s.serving.Wait()
	return err
}

// HangUp is the status, for Fail and FailWhen, that drops the connection unanswered.
const HangUp = -1

// Fail answers every request with an HTTP status, or HangUp. Zero ends the outage.
func (s *Server) Fail(status int) {
	s.FailWhen(func(*http.Request) int { return status })
}

// FailWhen asks fault for the status of each request; zero serves it as usual.
// Calls may be concurrent, and may block to delay an answer. Nil removes the fault.
func (s *Server) FailWhen(fault func(*http.Request) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// RequireBasicAuth refuses requests without these credentials. An empty username lifts that.
func (s *Server) RequireBasicAuth(username, password string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.username = username
	s.password = password
}

// Requests returns how many requests have arrived, refused ones included.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests++
	fault := s.fault
	wantUser := s.username
	wantPassword := s.password
	s.mu.Unlock()

	status := 0
	if fault != nil {
		status = fault(r)
	}
	user, password, _ := r.BasicAuth()
	switch {
	case status == HangUp:
		panic(http.ErrAbortHandler)
	case status == http.StatusInternalServerError:
		writeError(w, refuse(codeStore, "Error in the backend data store"))
	case status != 0:
		writeError(w, refuse(status, "%s", http.StatusText(status)))
	case wantUser != "" && (user != wantUser || password != wantPassword):
		w.Header().Set("WWW-Authenticate", `Basic realm="schema registry"`)
		writeError(w, refuse(http.StatusUnauthorized, "Unauthorized"))
	default:
		s.routes.ServeHTTP(w, r)
	}
}
