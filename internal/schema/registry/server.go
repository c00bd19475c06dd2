package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/fault"
)

const (
	userAgent    = "weir"
	maxRedirects = 5
)

// server is the HTTP server of a Client or Fetcher. It sends their requests, and words their failures.
type server struct {
	url  *url.URL
	http *http.Client
	// name is safe to show.
	name string
	// The remedies, in terms of the config.
	checkURL, checkAccess, checkTLS string
}

func newServer(role, address string, tlsConfig *tls.Config, timeout time.Duration, maxBytes int64) (*server, error) {
	// The parser's error would quote the URL, secrets and all.
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return nil, fmt.Errorf("the URL of %s must be http://host or https://host, with an optional port and path", role)
	}
	// The default transport follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY, and never proxies loopback.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if tlsConfig != nil {
		transport.TLSClientConfig = tlsConfig.Clone()
	}
	return &server{
		url: parsed, name: role + " at " + redact(parsed),
		http: &http.Client{Transport: limited{transport, maxBytes}, Timeout: timeout},
	}, nil
}

// redact leaves out the parts of a URL that carry passwords and signatures.
func redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

var errBadLocation = errors.New("it redirects to a malformed URL")

// limited bounds each body, after decompression.
type limited struct {
	*http.Transport
	maxBytes int64
}

func (l limited) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// The client would quote a Location that it cannot parse.
	if _, err := url.Parse(response.Header.Get("Location")); err != nil {
		response.Body.Close()
		return nil, errBadLocation
	}
	if response.ContentLength > l.maxBytes {
		response.Body.Close()
		return nil, &http.MaxBytesError{Limit: l.maxBytes}
	}
	response.Body = http.MaxBytesReader(nil, response.Body, l.maxBytes)
	return response, nil
}

func (s *server) isOrigin(u *url.URL) bool {
	return u.Scheme == s.url.Scheme && strings.EqualFold(u.Host, s.url.Host)
}

// stayOnOrigin follows redirects within the configured scheme, host and port.
func (s *server) stayOnOrigin(next *http.Request, via []*http.Request) error {
	if !s.isOrigin(next.URL) {
		return s.errRedirect("to another server, " + next.URL.Scheme + "://" + next.URL.Host)
	}
	return s.limitRedirects(via)
}

// leaveHeadersBehind follows redirects anywhere but out of TLS, and tells other servers nothing.
func (s *server) leaveHeadersBehind(next *http.Request, via []*http.Request) error {
	if next.URL.Scheme != "https" && next.URL.Scheme != via[len(via)-1].URL.Scheme {
		return s.errRedirect("to " + next.URL.Scheme + "://" + next.URL.Host + ", without TLS")
	}
	isElsewhere := func(r *http.Request) bool { return !s.isOrigin(r.URL) }
	if isElsewhere(next) || slices.ContainsFunc(via, isElsewhere) {
		next.Header = http.Header{"User-Agent": {userAgent}}
	}
	return s.limitRedirects(via)
}

func (s *server) limitRedirects(via []*http.Request) error {
	if len(via) > maxRedirects {
		return s.errRedirect(fmt.Sprintf("more than %d times", maxRedirects))
	}
	return nil
}

func (s *server) errRedirect(how string) error {
	return fault.Hold(fault.RequestRefused, fmt.Errorf("%s redirects %s", s.name, how), s.checkURL)
}

// refusal turns an HTTP status into an error with a fault class and a remedy.
func (s *server) refusal(status int, detail string) error {
	cause := fmt.Errorf("%s answered %s%s", s.name, strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))), detail)
	switch {
	case status == http.StatusTooManyRequests:
		return fault.Wait(fault.Quota, cause)
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return fault.Wait(fault.Unavailable, cause)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.Hold(fault.PermissionDenied, cause, s.checkAccess)
	case status == http.StatusProxyAuthRequired:
		return fault.Hold(fault.PermissionDenied, cause, "check the proxy's credentials in HTTP_PROXY, or list the host in NO_PROXY")
	case status == http.StatusNotFound || status == http.StatusGone:
		return fault.Hold(fault.NotFound, cause, s.checkURL)
	default:
		return fault.Hold(fault.RequestRefused, cause, s.checkURL)
	}
}

// failure classes an exchange that gave no usable answer.
func (s *server) failure(err error) error {
	if classed, ok := errors.AsType[*fault.Error](err); ok {
		return classed
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.Hold(fault.BadSchema, fmt.Errorf("%s answered with more than %d MiB", s.name, tooLarge.Limit>>20), s.checkURL)
	}
	// Each layer above the cause quotes the whole URL.
	if located, ok := errors.AsType[*url.Error](err); ok {
		err = located.Err
	} else if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	// The client has two spellings of its timeout, by which of its timers fires first.
	if late, ok := errors.AsType[net.Error](err); ok && late.Timeout() {
		err = fmt.Errorf("no answer in time: %w", err)
	}
	cause := fmt.Errorf("reach %s: %w", s.name, err)
	switch {
	case credential.IsTLSRefusal(err):
		return fault.Hold(fault.RequestRefused, cause, s.checkTLS)
	case errors.Is(err, errBadLocation):
		return fault.Hold(fault.RequestRefused, cause, s.checkURL)
	default:
		return fault.Wait(fault.Unavailable, cause)
	}
}
