package config

import (
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Result is a destination for profiles, check results, missed records and lag readings.
// After Load exactly one of Log, Table, Topic, Elasticsearch and Bucket is set.
type Result struct {
	// `true` prints a JSON line for each result on stderr, whatever `log.level` and `log.format` are.
	Log bool `yaml:"log"`
	// A BigQuery table, as `[[project.]dataset.]table`.
	Table string `yaml:"table"`
	// A topic on the top-level `kafka`. Every pod reads it back. See docs/results.md#topic.
	Topic string `yaml:"topic"`
	// An Elasticsearch or OpenSearch cluster. See docs/results.md#elasticsearch.
	Elasticsearch *Elasticsearch `yaml:"elasticsearch"`
	// `file://`, `gs://` or `s3://`, written as for `dead_letters`.
	URL    string  `yaml:"url"`
	Bucket *Bucket `yaml:"-"` // what URL says
	// For a topic or a table that weir creates. At least `1h`. See docs/results.md#retention.
	// Default: for a topic the longest `history`, from `24h`; for a table, for good.
	Retention Duration `yaml:"retention"`
}

// Elasticsearch names a cluster that takes the bulk API.
type Elasticsearch struct {
	// The cluster's address. Redirects are not followed. Required.
	URL string `yaml:"url"`
	// Each kind of result goes to `<index>-<kind>`, such as `weir-check`. Data streams are not supported.
	Index string `yaml:"index" default:"weir"`
	// For basic authentication.
	Username string `yaml:"username"`
	// That user's password. A file is read for each request.
	Password Secret `yaml:"password"`
	// In place of a user: an API key in its `encoded` form. A file is read for each request.
	APIKey Secret `yaml:"api_key"`
	// For an `https://` URL. Default: the system's roots.
	TLS *TLS `yaml:"tls"`
}

var (
	resultPlaces = []string{"log", "table", "topic", "elasticsearch", "url"}
	indexName    = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,199}$`)
)

// ResultPlace is the same for two destinations that write to the same place.
func (c *Config) ResultPlace(r Result) any {
	switch {
	case r.Table != "":
		return c.tableID(r.Table)
	case r.Elasticsearch != nil:
		return [2]string{strings.TrimRight(r.Elasticsearch.URL, "/"), r.Elasticsearch.Index}
	case r.Bucket != nil:
		return *r.Bucket
	}
	return r.Topic // empty for the log
}

// resultLists returns every list of destinations, by its path.
func (c *Config) resultLists() map[string]*[]Result {
	lists := map[string]*[]Result{"results": &c.Results}
	for i := range c.Checks {
		lists[join(index("checks", i), "results")] = &c.Checks[i].Results
	}
	return lists
}

// ResultTables returns the tables that results go to.
func (c *Config) ResultTables() (tables []string) {
	for _, list := range c.resultLists() {
		for _, r := range *list {
			if r.Table != "" {
				tables = append(tables, r.Table)
			}
		}
	}
	return tables
}

func (l *loader) checkResults() {
	c := l.config
	lists := l.config.resultLists()
	settings := map[any]Result{}
	// Backwards, so that the top level comes before the checks.
	for _, list := range slices.Backward(slices.Sorted(maps.Keys(lists))) {
		named := map[any]bool{}
		for i := range *lists[list] {
			r := &(*lists[list])[i]
			path := index(list, i)
			before := len(l.findings)
			l.checkResult(r, path)
			if len(l.findings) > before || l.hasBrokenKey(path) {
				continue
			}
			place := c.ResultPlace(*r)
			bare := Result{Elasticsearch: r.Elasticsearch, Retention: r.Retention}
			first, seen := settings[place]
			if named[place] {
				l.report(path, "this destination is already in the list; remove one")
			} else if seen && !reflect.DeepEqual(first, bare) {
				l.report(path, "this destination has other settings elsewhere in the config; make them the same")
			}
			named[place] = true
			settings[place] = bare
		}
		if l.Sandbox != nil {
			keepInSandbox(lists[list])
		}
	}
}

func (l *loader) hasBrokenKey(path string) bool {
	return l.isBroken(path) || slices.ContainsFunc(slices.Collect(maps.Keys(l.broken)), func(key string) bool { return strings.HasPrefix(key, path+".") })
}

func (l *loader) checkResult(r *Result, path string) {
	given := slices.DeleteFunc(slices.Clone(resultPlaces), func(key string) bool { return !l.given(join(path, key)) })
	if len(given) == 0 {
		l.report(path, "this entry names no destination; give it one of %s", either(resultPlaces))
		return
	} else if len(given) > 1 {
		l.report(join(path, given[1]), "an entry names one destination; give %q and %q an entry each", given[0], given[1])
		return
	}
	key := join(path, given[0])
	switch given[0] {
	case "log":
		if !r.Log {
			l.report(key, `"log" can only be true; remove the entry to log no results`)
		}
	case "table":
		if l.require(r.Table != "", path, "table", "name a table, or remove the entry") {
			l.checkResultTable(key, r.Table)
		}
	case "topic":
		if l.require(r.Topic != "", path, "topic", "name a topic, or remove the entry") {
			l.checkResultTopic(key, r.Topic)
		}
	case "url":
		if l.require(r.URL != "", path, "url", "give one, or remove the entry") {
			r.Bucket = l.checkBucket(key, r.URL)
		}
	default:
		if r.Elasticsearch != nil {
			l.checkElasticsearch(r.Elasticsearch, key)
		}
	}
	switch key := join(path, "retention"); {
	case !l.given(key):
	case given[0] != "topic" && given[0] != "table":
		l.report(key, `"retention" is for a topic or a table; weir deletes nothing elsewhere, so set it at the destination`)
	case r.Retention < time.Hour:
		l.report(key, `"retention" must be at least 1h`)
	}
}

func (l *loader) checkElasticsearch(e *Elasticsearch, path string) {
	key := join(path, "url")
	if l.require(e.URL != "", path, "url", "give the cluster's address") {
		l.checkURL(key, e.URL, "username and password, or api_key")
		if strings.ContainsAny(e.URL, "?#") {
			l.report(key, `"url" takes no parameters; give only the cluster's address`)
		}
	}
	if !indexName.MatchString(e.Index) {
		l.report(join(path, "index"), "%q cannot begin an index's name; use up to 200 lower-case letters, digits, dots, _ and -, from a letter or digit on", e.Index)
	}
	switch password := l.hasSecret(e.Password, path, "password"); {
	case e.APIKey != Secret{} && (password || e.Username != ""):
		l.report(join(path, "username"), `keep either "api_key", or "username" and "password"`)
	case password || e.Username != "":
		l.require(e.Username != "", path, "username", "a password needs one")
		l.require(password, path, "password", "set it, or password_file")
	}
	l.checkHTTPS(e.TLS, e.URL, path)
}

// keepInSandbox sends to the log what would leave this machine.
func keepInSandbox(list *[]Result) {
	before := len(*list)
	*list = slices.DeleteFunc(*list, func(r Result) bool {
		if r.Elasticsearch != nil {
			u, err := url.Parse(r.Elasticsearch.URL)
			return err != nil || !isLoopback(u.Hostname())
		}
		return r.Bucket != nil && r.Bucket.Scheme != "file" && !r.Bucket.Local
	})
	if len(*list) < before && !slices.ContainsFunc(*list, func(r Result) bool { return r.Log }) {
		*list = append(*list, Result{Log: true})
	}
}
