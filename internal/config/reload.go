package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// This file tells a running process whether its config has changed, and in which parts.

// Files has the digest of each of some files, by name.
type Files map[string][sha256.Size]byte

// followedFile matches the keys of files that their users read again by themselves, or that only commands read.
// Any other file is read once, so its pipeline or check starts again when it changes.
var followedFile = regexp.MustCompile(`\.(tls\.\w+|credentials_file|schema\.file|import_paths\[\d+\])$`)

// noteFile remembers a file that a key names, if that is read only once. Secrets are followed, but for the key of hashes.
func (l *loader) noteFile(keyPath string, k Key, name string) {
	if followedFile.MatchString(keyPath) || k.Twin && k.Name != "hash_key"+twinSuffix {
		return
	}
	l.config.source.readOnce[keyPath] = name
	l.config.source.files.add(name)
}

// add reads no pipe, since that would take its content from whoever needs it. A file that cannot be read has the zero digest.
func (f Files) add(name string) {
	f[name] = [sha256.Size]byte{}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return
	}
	if text, err := readLimited(name); err == nil {
		f[name] = sha256.Sum256(text)
	}
}

// FilesAsLoaded returns the config's own files, and those that it names and that are read once, as Load found them.
func (c *Config) FilesAsLoaded() Files { return c.source.files }

// FilesNow reads those files again, and any that have joined the config's folder. It goes by content, so
// it sees the swap of links by which a mounted ConfigMap changes.
func (c *Config) FilesNow() Files {
	files := Files{}
	for _, name := range newLoader(Options{}).list(c.source.root) {
		files.add(name)
	}
	for _, name := range c.source.readOnce {
		files.add(name)
	}
	return files
}

func (c *Config) filesBelow(keyPath string) Files {
	files := Files{}
	for key, name := range c.source.readOnce {
		if strings.HasPrefix(key, keyPath+".") {
			files[name] = c.source.files[name]
		}
	}
	return files
}

// Basis is all that a pipeline, a check or a watch is made from.
type Basis []any

// Equal reports whether what runs on one basis may go on running on the other.
func (b Basis) Equal(other Basis) bool { return reflect.DeepEqual(b, other) }

// PipelineBasis returns the basis of the pipeline at an index.
func (c *Config) PipelineBasis(i int) Basis {
	p := c.Pipelines[i]
	return Basis{p, c.filesBelow(c.source.pipelines[p.Name]), c.reservedFrom(&p)}
}

// CheckBasis returns the basis of the check at an index.
func (c *Config) CheckBasis(i int) Basis {
	return Basis{c.Checks[i], c.filesBelow(index("checks", i)), c.Kafka, c.Registry, c.Scratch}
}

// WatchBasis returns the basis of the watch at an index.
func (c *Config) WatchBasis(i int) Basis { return Basis{c.Watch[i]} }

var anyPlaceholder = regexp.MustCompile(`\{[^}]*\}`)

// reservedFrom returns the tables of dead letters that a placeholder of the pipeline could name, and which it must not write.
func (c *Config) reservedFrom(p *Pipeline) map[string]bool {
	fullName := func(spec string) string {
		project, dataset, table := c.TableName(spec)
		return project + "." + dataset + "." + table
	}
	reserved := map[string]bool{}
	for _, o := range p.Outputs {
		if !anyPlaceholder.MatchString(o.Table) {
			continue
		}
		glob := fullName(anyPlaceholder.ReplaceAllString(o.Table, "*"))
		for i := range c.Pipelines {
			letters := fullName(c.Pipelines[i].DeadLetters.Table)
			if matches, _ := path.Match(glob, letters); matches {
				reserved[letters] = true
			}
		}
	}
	return reserved
}

// RequireReloadable refuses each change from the running config that only a restart can apply. The error is a Findings.
// The chart rolls its pods for the same keys.
func (c *Config) RequireReloadable(running *Config) error {
	var findings Findings
	now := c.fixedAtStart()
	before := running.fixedAtStart()
	for _, key := range slices.Sorted(maps.Keys(now)) {
		old, wasFixed := before[key]
		if !wasFixed || reflect.DeepEqual(now[key], old) {
			continue
		}
		what := fmt.Sprintf("%q", key)
		switch key {
		case "checks":
			what = `the set of destinations under the checks' "results"`
		case "kafka":
			what = `"kafka", which has a topic of results,`
		}
		findings = append(findings, c.Finding("", key, what+" cannot change while weir runs; restart weir, or undo that change"))
	}
	if len(findings) > 0 {
		return findings.sorted()
	}
	return nil
}

// RequireSafeguards refuses a config in which a pipeline lacks an output, a filter or a hidden field that it has in the
// running one. It is for files that may be half written, which can leave a valid config. The error is a Findings.
func (c *Config) RequireSafeguards(running *Config) error {
	before := map[string][]string{}
	for i := range running.Pipelines {
		before[running.Pipelines[i].Name] = running.Pipelines[i].safeguards()
	}
	var findings Findings
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		now := p.safeguards()
		lost := slices.DeleteFunc(before[p.Name], func(safeguard string) bool { return slices.Contains(now, safeguard) })
		if len(lost) > 0 {
			findings = append(findings, c.Finding(p.Name, "name", fmt.Sprintf("pipeline %s has lost %s, and a file that was changed in place may be half written; "+
				"if that is meant, send weir SIGHUP, or write beside the file and rename", p.Name, lost[0])))
		}
	}
	if len(findings) > 0 {
		return findings.sorted()
	}
	return nil
}

// safeguards names the settings without which records would be passed over for good, or values shown.
func (p *Pipeline) safeguards() (names []string) {
	each := func(key string, values []string) {
		for _, value := range values {
			names = append(names, fmt.Sprintf("%q under %s", value, key))
		}
	}
	each("sensitive.fields", p.Sensitive.Fields)
	each("sensitive.tags", p.Sensitive.Tags)
	for i, o := range p.Outputs {
		at := index("outputs", i)
		names = append(names, at)
		if o.Filter != "" {
			names = append(names, join(at, "filter"))
		}
		if len(o.Columns.Keep) > 0 {
			names = append(names, join(at, "columns.keep"))
		}
		each(join(at, "columns.drop"), o.Columns.Drop)
		each(join(at, "columns.hash"), o.Columns.Hash)
		each(join(at, "columns.policy_tags"), slices.Sorted(maps.Keys(o.Columns.PolicyTags)))
	}
	return names
}

// fixedAtStart returns, by key, the settings of what all pipelines share.
func (c *Config) fixedAtStart() map[string]any {
	ofChecks := map[any]Result{}
	hasTopic := slices.ContainsFunc(c.Results, func(r Result) bool { return r.Topic != "" })
	for _, check := range c.Checks {
		for _, r := range check.Results {
			ofChecks[c.ResultPlace(r)] = r
			hasTopic = hasTopic || r.Topic != ""
		}
	}
	fixed := map[string]any{
		"listen": c.Listen, "token": c.Token, "api": c.API, "memory": c.Memory, "drain_timeout": c.Drain, "log": c.Log,
		"bigquery": c.BigQuery, "results": c.Results, "checks": ofChecks,
	}
	if hasTopic {
		fixed["kafka"] = c.Kafka
	}
	return fixed
}
