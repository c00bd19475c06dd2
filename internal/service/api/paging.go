package api

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sink/results"
)

const defaultLimit, largestLimit = 100, 1000

var pageParameters = []string{"from", "to", "limit", "page_token"}

// pageQuery reads from, to, limit and page_token, and refuses any other parameter but those in also.
// Unless ok, it has answered with a 400.
func pageQuery(w http.ResponseWriter, r *http.Request, also ...string) (q results.Query, ok bool) {
	q, err := parsePage(r.URL.RawQuery, also, time.Now())
	if err != nil {
		replyError(w, http.StatusBadRequest, err)
	}
	return q, err == nil
}

func replyError(w http.ResponseWriter, code int, err error) {
	reply(w, code, map[string]string{"error": err.Error()})
}

func parsePage(rawQuery string, also []string, now time.Time) (q results.Query, err error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return q, errors.New("the query is not URL-encoded; join parameters with &, and write a % as %25")
	}
	known := slices.Concat(pageParameters, also)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return q, fmt.Errorf("unknown parameter %.40q; this route takes %s", name, strings.Join(known, ", "))
		} else if len(values[name]) > 1 {
			return q, fmt.Errorf("%s is given more than once; keep one", name)
		}
	}
	if q.From, err = parseBound("from", values.Get("from"), now); err != nil {
		return q, err
	}
	if q.To, err = parseBound("to", values.Get("to"), now); err != nil {
		return q, err
	}
	if !q.To.IsZero() && q.To.Before(q.From) {
		return q, errors.New("from is later than to; swap them")
	}
	q.Limit = defaultLimit
	if text := values.Get("limit"); text != "" {
		if q.Limit, err = strconv.Atoi(text); err != nil || q.Limit < 1 || q.Limit > largestLimit {
			return q, fmt.Errorf("limit must be a number from 1 to %d; follow next_page_token for more", largestLimit)
		}
	}
	q.After, err = parseToken(values.Get("page_token"))
	return q, err
}

func parseBound(name, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	// A zone's + that was not encoded arrives as a space.
	at, err := config.ParseTime(strings.ReplaceAll(text, " ", "+"), now)
	if err != nil {
		return at, fmt.Errorf("%s %w", name, err)
	}
	return at, nil
}

// pageToken names the last item of a page rather than counting items, so that additions
// shift nothing and any pod can give the next page. It is empty for nil.
func pageToken(last *results.Position) string {
	if last == nil {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d/%d/%s", last.Time.Unix(), last.Time.Nanosecond(), last.ID))
}

func parseToken(token string) (*results.Position, error) {
	if token == "" {
		return nil, nil
	}
	text, _ := base64.RawURLEncoding.DecodeString(token)
	if parts := strings.SplitN(string(text), "/", 3); len(parts) == 3 {
		seconds, _ := strconv.ParseInt(parts[0], 10, 64)
		nanos, _ := strconv.ParseInt(parts[1], 10, 64)
		if last := (&results.Position{Time: time.Unix(seconds, nanos), ID: parts[2]}); pageToken(last) == token {
			return last, nil
		}
	}
	return nil, errors.New("page_token is not one that weir gave; pass next_page_token unchanged")
}
