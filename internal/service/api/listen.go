package api

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/service"
)

type limits struct {
	headerBytes, atOnce     int
	read, wait, write, idle time.Duration
}

var standardLimits = limits{headerBytes: 32 << 10, atOnce: 8, read: 10 * time.Second, wait: 10 * time.Second, write: 30 * time.Second, idle: time.Minute}

// Start serves a service's routes at address, with the access that its config gives, until stop.
// Call it before the service runs, so that the other pods learn the address.
func Start(address, version string, c *config.Config, s *service.Service, log *zap.Logger) (url string, stop func(), err error) {
	at, stop, err := Serve(address, Access{Token: c.Token, Closed: !c.API}, Handler(version, s), log)
	if err != nil {
		return "", nil, err
	}
	url = "http://" + at.String()
	message := "serving probes and metrics"
	if c.API {
		message = "serving the API and metrics"
		s.Announce(identityAt(at).String())
	}
	log.Info(message, zap.String("url", url), zap.String("version", version))
	return url, stop, nil
}

// Serve serves routes at address, behind the guard and within limits, until stop.
func Serve(address string, access Access, routes http.Handler, log *zap.Logger) (at net.Addr, stop func(), err error) {
	if access.hasToken() && !access.Closed {
		if _, err := access.token(); err != nil {
			return nil, nil, err
		}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; choose another address with the key listen", err)
	}
	s := newHTTPServer(listener.Addr(), access, standardLimits, routes, log)
	go func() { _ = s.Serve(listener) }()
	return listener.Addr(), func() { _ = s.Close() }, nil
}

func newHTTPServer(at net.Addr, access Access, l limits, routes http.Handler, log *zap.Logger) *http.Server {
	onLoopback := isLoopbackHost(at.String())
	if !onLoopback && !access.hasToken() && !access.Closed {
		log.Warn("the page and the API show record values to whoever reaches this address; set token_file, or remove api: true", zap.Stringer("listen", at))
	}
	queued := l.queue(routes)
	queuedForGroup := l.queue(routes)
	return &http.Server{
		MaxHeaderBytes: l.headerBytes, ReadTimeout: l.read, WriteTimeout: l.write, IdleTimeout: l.idle,
		ErrorLog: zap.NewStdLog(log),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.ContentLength != 0 && (r.Method == http.MethodGet || r.Method == http.MethodHead):
				w.Header().Set("Connection", "close")
				replyError(w, http.StatusRequestEntityTooLarge, errors.New("weir only reads, and takes no body; send the request without one"))
			case isOpenToAll(r.URL.Path):
				routes.ServeHTTP(w, r)
			case !access.admit(w, r, onLoopback):
			case r.URL.Path == groupPath:
				// It waits for other pods, which may be waiting for this one's status, so it must not take that one's place.
				queuedForGroup(w, r)
			default:
				queued(w, r)
			}
		}),
	}
}

// queue bounds the memory and CPU that replies take from the pipelines.
func (l limits) queue(routes http.Handler) http.HandlerFunc {
	places := make(chan struct{}, l.atOnce)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
			routes.ServeHTTP(w, r)
		case <-r.Context().Done():
		case <-time.After(l.wait):
			w.Header().Set("Retry-After", "1")
			replyError(w, http.StatusServiceUnavailable, fmt.Errorf("weir is busy with %d other requests; try again", l.atOnce))
		}
	}
}
