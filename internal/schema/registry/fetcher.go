package registry

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/fault"
)

const (
	fetchTimeout  = time.Minute
	maxFetchBytes = 64 << 20
)

// Fetcher gets one schema by URL: a descriptor set from Stencil or any static
// server, or a schema's text. It is safe for concurrent use, and its errors show
// neither a header's value nor the URL's query.
type Fetcher struct {
	server  *server
	headers map[string]func() (string, error)

	// lock guards the fields below. It is a channel, so that a caller can stop waiting for it.
	lock               chan struct{}
	body               []byte
	etag, lastModified string
}

// NewFetcher checks the URL. Each header's function is called for each request.
func NewFetcher(url string, headers map[string]func() (string, error)) (*Fetcher, error) {
	server, err := newServer("the schema server", url, nil, fetchTimeout, maxFetchBytes)
	if err != nil {
		return nil, err
	}
	server.checkURL = "check schema.url"
	server.checkAccess = "check schema.headers, and any signature in schema.url"
	server.checkTLS = "check the scheme of schema.url; SSL_CERT_FILE can name a private authority"
	server.http.CheckRedirect = server.leaveHeadersBehind
	return &Fetcher{server: server, headers: maps.Clone(headers), lock: make(chan struct{}, 1)}, nil
}

// Close closes idle connections.
func (f *Fetcher) Close() { f.server.http.CloseIdleConnections() }

// Fetch returns the current content, changed or not, which the caller must not
// modify. It has changed if it differs from that of the last successful Fetch.
func (f *Fetcher) Fetch(ctx context.Context) (body []byte, changed bool, err error) {
	select {
	case f.lock <- struct{}{}:
		defer func() { <-f.lock }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	request, err := f.newRequest(ctx)
	if err != nil {
		return nil, false, f.server.failure(err)
	}
	response, err := f.server.http.Do(request)
	if err != nil {
		return nil, false, f.server.failure(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified && f.body != nil {
		return f.body, false, nil
	}
	if response.StatusCode != http.StatusOK {
		return nil, false, f.server.refusal(response.StatusCode, "")
	}
	if body, err = io.ReadAll(response.Body); err != nil {
		return nil, false, f.server.failure(err)
	}
	changed = f.body == nil || !bytes.Equal(body, f.body)
	f.body = body
	f.etag = response.Header.Get("ETag")
	f.lastModified = settledLastModified(response.Header)
	return body, changed, nil
}

func (f *Fetcher) newRequest(ctx context.Context) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.server.url.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent)
	// A fetch often follows a record with a new field, which a cache's copy would not explain.
	request.Header.Set("Cache-Control", "no-cache")
	for name, read := range f.headers {
		value, err := read()
		if err != nil {
			return nil, fault.Hold(fault.PermissionDenied, fmt.Errorf("header %s: %w", name, err), "check schema.headers")
		}
		if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			return nil, fault.Hold(fault.RequestRefused, fmt.Errorf("header %s holds a line break or control character", name), "check schema.headers")
		}
		request.Header.Set(name, value)
		if strings.EqualFold(name, "Host") {
			request.Host = value
		}
	}
	if f.etag != "" {
		request.Header.Set("If-None-Match", f.etag)
	} else if f.lastModified != "" {
		request.Header.Set("If-Modified-Since", f.lastModified)
	}
	return request, nil
}

// settledLastModified ignores the date of a file served in the second that it was
// written: another write in that second would have the same date, and never be seen.
func settledLastModified(header http.Header) string {
	modified, err := http.ParseTime(header.Get("Last-Modified"))
	served, _ := http.ParseTime(header.Get("Date"))
	if err != nil || !served.After(modified) {
		return ""
	}
	return header.Get("Last-Modified")
}
