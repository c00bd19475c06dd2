package load

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/table"
)

// This file spells the names of objects, and of streams in commits. Both are stored formats.

// What a table's folder holds.
const (
	chainName    = "chain.json"
	offersFolder = "offers/"
	filesFolder  = "files/"
)

// stream is the files of one owner of one partition, for one table.
type stream struct {
	// Partition is a digest of the topic and the partition's number. ID is random, so no name is ever used twice.
	Partition string `json:"partition"`
	ID        string `json:"stream"`
}

// offer asks for a stream's first segments to be loaded. It is an empty object.
type offer struct {
	stream
	Segments int64 `json:"segments"`
	// Chain is the id of the only chain that may take it, and Hour when it was made, in Unix hours.
	Chain string `json:"chain"`
	Hour  int64  `json:"hour"`
}

func (o offer) name() string {
	return fmt.Sprintf("%s%s.%s.%d.%d.%s", offersFolder, o.Partition, o.ID, o.Segments, o.Hour, o.Chain)
}

func hourOf(at time.Time) int64 { return at.Unix() / 3600 }

// file is a part of a segment. Both count from 1. The last part says so, which shows whether any is missing.
type file struct {
	stream
	segment, part int64
	isLast        bool
}

func (f file) name() string {
	ending := "avro"
	if f.isLast {
		ending = "last.avro"
	}
	return fmt.Sprintf("%s%s.%s.%d.%d.%s", filesFolder, f.Partition, f.ID, f.segment, f.part, ending)
}

// fieldsOf splits an object's name into its stream and its two numbers, which are zero where it has none.
func fieldsOf(name string) (s stream, first, second int64) {
	fields := append(strings.Split(path.Base(name), "."), "", "", "")
	first, _ = strconv.ParseInt(fields[2], 10, 64)
	second, _ = strconv.ParseInt(fields[3], 10, 64)
	return stream{fields[0], fields[1]}, first, second
}

// offersIn and filesIn pass over objects that weir did not write.
func offersIn(names []string) (offers []offer) {
	for _, name := range names {
		s, segments, hour := fieldsOf(name)
		o := offer{s, segments, strings.TrimPrefix(path.Ext(name), "."), hour}
		if o.name() == name {
			offers = append(offers, o)
		}
	}
	return offers
}

func filesIn(names []string) (files []file) {
	for _, name := range names {
		s, segment, part := fieldsOf(name)
		f := file{s, segment, part, strings.HasSuffix(name, ".last.avro")}
		if f.name() == name {
			files = append(files, f)
		}
	}
	return files
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return fmt.Sprintf("%x", sum[:6])
}

func randomID() string { return strings.ToLower(rand.Text()[:14]) }

// place is where one group stages the rows of one table.
type place struct {
	table table.Name
	// staging is a bucket's name and a prefix, and group a digest of the group's name.
	staging, group string
}

func (p place) folder() string { return fmt.Sprintf("%s/%s.%s/", p.staging, p.table, p.group) }

// token names a stream in a commit. It has all that is needed to load it, so that a config without load still can.
type token struct {
	place
	chain string
	stream
}

func (t token) String() string {
	parts := []string{t.table.Project, t.table.Dataset, t.table.Table, t.staging, t.group, t.chain, t.Partition, t.ID}
	for i, part := range parts {
		parts[i] = url.QueryEscape(part)
	}
	return committer.Staged + strings.Join(parts, "/")
}

func parseToken(text string) (token, error) {
	parts := strings.Split(strings.TrimPrefix(text, committer.Staged), "/")
	var unescaped [8]string
	for i, part := range parts[:min(len(parts), len(unescaped))] {
		unescaped[i], _ = url.QueryUnescape(part)
	}
	name := table.Name{Project: unescaped[0], Dataset: unescaped[1], Table: unescaped[2]}
	t := token{place{name, unescaped[3], unescaped[4]}, unescaped[5], stream{unescaped[6], unescaped[7]}}
	if t.String() != text || t.ID == "" {
		return t, fault.Hold(fault.RequestRefused, fmt.Errorf("the group's commit names %q, which is no stream", text),
			"commit the same offset again with Kafka's own tools, while weir is stopped")
	}
	return t, nil
}

// IsStaged reports whether a stream that a commit names is files, and not one of BigQuery's.
func IsStaged(stream string) bool { return strings.HasPrefix(stream, committer.Staged) }

// TableOf returns the table of a stream that a commit names, whether it is staged or one of BigQuery's.
func TableOf(text string) table.Name {
	if t, err := parseToken(text); err == nil {
		return t.table
	}
	return table.TableOf(text)
}
