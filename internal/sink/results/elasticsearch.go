package results

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
)

// indexMapping keeps values of every shape from clashing. Only a value's top-level scalars are indexed, in types
// that take any other scalar. What is nested is stored unparsed, so a wide profile adds no fields to the mapping.
// A miss's key is declared, since a list of mixed types cannot create a field.
const indexMapping = `{"mappings": {
  "date_detection": false,
  "dynamic_templates": [
    {"nested":   {"path_match": "value.*", "match_mapping_type": "object", "mapping": {"type": "object", "enabled": false}}},
    {"integers": {"match_mapping_type": "long",    "mapping": {"type": "double", "ignore_malformed": true}}},
    {"floats":   {"match_mapping_type": "double",  "mapping": {"type": "double", "ignore_malformed": true}}},
    {"booleans": {"match_mapping_type": "boolean", "mapping": {"type": "keyword", "ignore_above": 1024}}},
    {"strings":  {"match_mapping_type": "string",  "mapping": {"type": "keyword", "ignore_above": 1024}}}
  ],
  "properties": {
    "tmst":    {"type": "date", "format": "epoch_millis", "ignore_malformed": true},
    "time":    {"type": "date", "ignore_malformed": true},
    "emitted": {"type": "date"},
    "format":  {"type": "integer"},
    "value":   {"properties": {"key": {"type": "keyword", "ignore_above": 1024}}}
  }
}}`

var errClash = errors.New("it does not fit index")

// illegalArgument is Elasticsearch's error for some bad documents, and also for every document if the index can take none.
const illegalArgument = "illegal_argument_exception"

// Elasticsearch names a cluster and the way in.
type Elasticsearch struct {
	URL string
	// Index begins the name of each kind's index.
	Index    string
	Username string
	// Password and APIKey are called for each request, so they may change. Either may be nil.
	Password, APIKey func() (string, error)
	TLS              *tls.Config
}

type elasticsearch struct {
	Elasticsearch
	client *http.Client
}

// NewElasticsearch returns a destination in which a repeated result replaces its document.
func NewElasticsearch(settings Elasticsearch) Destination {
	settings.URL = strings.TrimRight(settings.URL, "/")
	return &elasticsearch{settings, &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings.TLS, IdleConnTimeout: time.Minute},
		Timeout:   time.Minute,
		// A redirect would turn the POST into a GET, or take results to a host that the config does not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (e *elasticsearch) Name() string        { return "elasticsearch " + e.URL + "/" + e.Index + "-*" }
func (*elasticsearch) linger() time.Duration { return time.Second }

func (e *elasticsearch) Close() error {
	e.client.CloseIdleConnections()
	return nil
}

func (e *elasticsearch) indexOf(kind Kind) string { return e.Index + "-" + string(kind) }

// Check asks for an index's mapping, which tells a missing index from a server that is not Elasticsearch.
func (e *elasticsearch) Check(ctx context.Context) error {
	a, err := e.call(ctx, http.MethodGet, e.indexOf(Check)+"/_mapping", nil)
	switch {
	case err != nil:
		return err
	case a.Error.Type == "index_not_found_exception", a.Status == http.StatusOK && json.Valid(a.body):
		return nil
	}
	return a.explain("look at index " + e.indexOf(Check))
}

// prepare makes sure that the index exists before every write, since the bulk
// API would recreate a deleted index without the mapping.
func (e *elasticsearch) prepare(ctx context.Context, index string) error {
	a, err := e.call(ctx, http.MethodHead, index, nil)
	if err != nil || a.Status == http.StatusOK || a.Status == http.StatusForbidden {
		return err // an account that may only write leaves the index to someone else
	}
	if a.Status == http.StatusNotFound {
		a, err = e.call(ctx, http.MethodPut, index, []byte(indexMapping))
		if err != nil || a.Status == http.StatusOK || a.Error.Type == "resource_already_exists_exception" {
			return err
		}
	}
	return a.explain("prepare index " + index)
}

// write indexes the items. It sends a document that clashes with the mapping again
// with its value nested, where Elasticsearch does not parse it.
func (e *elasticsearch) write(ctx context.Context, items []*item) ([]error, error) {
	each, err := e.bulk(ctx, items, false)
	var nested []*item
	var places []int
	latest := map[string]int{}
	for i, it := range items {
		latest[it.key] = i
	}
	for i, refused := range each {
		if errors.Is(refused, errClash) && latest[items[i].key] == i {
			again := *items[i]
			again.Value = slices.Concat([]byte(`{"unindexed":`), again.Value, []byte("}"))
			again.encode()
			nested = append(nested, &again)
			places = append(places, i)
		}
	}
	if len(nested) > 0 {
		for i, outcome := range writeEach(ctx, e.bulkOf(true), nested) {
			each[places[i]] = outcome
		}
	}
	return each, err
}

func (e *elasticsearch) bulkOf(unparsed bool) writeFunc {
	return func(ctx context.Context, items []*item) ([]error, error) { return e.bulk(ctx, items, unparsed) }
}

// bulk sends one bulk request. If the values are nested, and so not parsed, an illegal argument cannot be a document's fault.
func (e *elasticsearch) bulk(ctx context.Context, items []*item, unparsed bool) ([]error, error) {
	var body bytes.Buffer
	prepared := map[Kind]bool{}
	for _, it := range items {
		if !prepared[it.Kind] {
			if err := e.prepare(ctx, e.indexOf(it.Kind)); err != nil {
				return nil, err
			}
			prepared[it.Kind] = true
		}
		fmt.Fprintf(&body, `{"index":{"_index":%q,"_id":%q}}`+"\n%s\n", e.indexOf(it.Kind), it.key, it.line)
	}
	a, err := e.call(ctx, http.MethodPost, "_bulk?filter_path=error.type,items.*.status,items.*.error.type", body.Bytes())
	switch {
	case err != nil:
		return nil, err
	case a.Status == http.StatusRequestEntityTooLarge && len(items) > 1:
		return inHalves(ctx, e.bulkOf(unparsed), items), nil
	case a.Status == http.StatusRequestEntityTooLarge:
		return []error{refusal(items[0], errors.New("it is too large for a request"), "raise http.max_content_length, or the limit of a proxy on the way")}, nil
	case a.Status != http.StatusOK:
		return nil, a.explain("write")
	}
	var reply struct{ Items []struct{ Index outcome } }
	if json.Unmarshal(a.body, &reply) != nil || len(reply.Items) != len(items) {
		return nil, fault.Hold(fault.ResultRefused, errors.New("elasticsearch: write: the answer is not the bulk API's"), checkURL)
	}
	each := make([]error, len(items))
	for i, it := range items {
		switch o := reply.Items[i].Index; {
		case o.Status == http.StatusOK, o.Status == http.StatusCreated:
		case o.Status == http.StatusBadRequest && !indexFaults[o.Error.Type] && (!unparsed || o.Error.Type != illegalArgument):
			each[i] = refusal(it, fmt.Errorf("%w %s: %s", errClash, e.indexOf(it.Kind), o), "make the index's mapping take it, or delete the index for weir to create")
		default:
			each[i] = o.explain("write to index " + e.indexOf(it.Kind))
		}
	}
	return each, nil
}
