package config

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Bucket is an object store's URL, taken apart.
type Bucket struct {
	Scheme string // file, gs or s3, or hdfs in a check
	// Name is empty for file, whose Prefix is an absolute path.
	Name, Prefix     string
	Endpoint, Region string
	// Local says that Endpoint is a loopback address.
	Local bool
}

var (
	bucketName       = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$`)
	regionName       = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
	bucketParameters = map[string][]string{"file": nil, "gs": {"endpoint"}, "s3": {"endpoint", "region"}}
)

func (l *loader) checkBucket(key, text string) *Bucket {
	b, err := parseBucket(`"url"`, text, filepath.Dir(l.config.source.nearest(key).file))
	if err != nil {
		l.report(key, "%s", err)
	}
	return b
}

// ParseFolder reads a folder as Spark's users write one: a path, which is relative to dir, or a URL,
// with s3a:// and s3n:// for s3://. Its errors call the text by name, such as --table.
func ParseFolder(name, text, dir string) (*Bucket, error) {
	scheme, rest, isURL := strings.Cut(text, ":/")
	switch {
	case text == "":
		return nil, fmt.Errorf("%s is empty; give a folder's path, or a gs:// or s3:// URL", name)
	case !isURL || strings.Contains(scheme, "/"):
		if !filepath.IsAbs(text) {
			text = filepath.Join(dir, text)
		}
		absolute, err := filepath.Abs(text)
		return &Bucket{Scheme: "file", Prefix: absolute}, err
	case scheme == "s3a" || scheme == "s3n":
		text = "s3:/" + rest
	case slices.Contains([]string{"dbfs", "hdfs", "abfs", "abfss", "wasb", "wasbs"}, scheme):
		return nil, fmt.Errorf("%s must start with file://, gs:// or s3://; mount %s storage, and give the folder's path", name, scheme)
	}
	return parseBucket(name, text, dir)
}

// parseBucket never quotes the URL, which may hold a secret.
func parseBucket(name, text, dir string) (*Bucket, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, fmt.Errorf(`%s is not a URL; write file:///folder, gs://bucket/prefix or s3://bucket/prefix, and a %% as %%25`, name)
	}
	parameters, known := bucketParameters[u.Scheme]
	query, err := url.ParseQuery(u.RawQuery)
	unknown := func(name string) bool { return !slices.Contains(parameters, name) || len(query[name]) > 1 }
	b := &Bucket{Scheme: u.Scheme, Name: u.Host, Prefix: strings.Trim(u.Path, "/"), Endpoint: query.Get("endpoint"), Region: query.Get("region")}
	switch {
	case !known || u.Opaque != "":
		return nil, fmt.Errorf(`%s must start with file://, gs:// or s3://`, name)
	case u.User != nil:
		return nil, fmt.Errorf(`%s holds credentials, which would show in logs; weir takes them from its environment`, name)
	case placeholder.MatchString(text):
		return nil, fmt.Errorf(`%s takes no placeholders; weir makes a folder for each pipeline`, name)
	case u.Fragment != "" || (u.Scheme == "file" && u.RawQuery != ""):
		return nil, fmt.Errorf(`%s has a # or ? that would cut its path short; write them as %%23 and %%3F`, name)
	case err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(query)), unknown):
		return nil, fmt.Errorf(`%s has an unknown or repeated parameter; %s:// takes %s`, name, u.Scheme, either(parameters))
	case u.Scheme == "file" && u.Host+u.Path == "":
		return nil, fmt.Errorf(`%s names no folder; write file:///folder`, name)
	case u.Scheme == "file":
		b.Name = ""
		b.Prefix = folderOf(dir, u)
		return b, nil
	case !bucketName.MatchString(b.Name):
		return nil, fmt.Errorf(`%s names no bucket; one has 3 or more lower-case letters, digits, dots, _ and -, and a server goes in ?endpoint=`, name)
	case b.Prefix != "" && (path.Clean(b.Prefix) != b.Prefix || b.Prefix == "." || slices.Contains(strings.Split(b.Prefix, "/"), "..")):
		return nil, fmt.Errorf(`%s has an empty, . or .. step in its path; remove it`, name)
	case query.Has("region") && !regionName.MatchString(b.Region):
		return nil, fmt.Errorf(`the region in %s must be a name such as eu-west-1`, name)
	case query.Has("endpoint") && !b.checkEndpoint():
		return nil, fmt.Errorf(`the endpoint in %s must be http://host:port or https://host, without credentials or parameters`, name)
	default:
		return b, nil
	}
}

// folderOf reads file://dead and file://./dead as beside the config, like its other paths.
func folderOf(dir string, u *url.URL) string {
	if u.Host == "" || u.Host == "localhost" && u.Path != "" {
		return filepath.Clean(u.Path)
	}
	folder := filepath.Join(dir, u.Host, u.Path)
	if absolute, err := filepath.Abs(folder); err == nil {
		return absolute
	}
	return folder
}

func (b *Bucket) checkEndpoint() bool {
	u, err := url.Parse(b.Endpoint)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return false
	}
	b.Endpoint = u.String()
	b.Local = isLoopback(u.Hostname())
	return true
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback())
}
