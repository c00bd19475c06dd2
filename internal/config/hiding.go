package config

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// Optional ends a path or a tag that need not be in any schema yet.
	Optional = "?"
	// HeaderPrefix starts an entry of forward that names one header.
	HeaderPrefix = "headers."
)

var policyTagName = regexp.MustCompile(`^projects/[^/]+/locations/[^/]+/taxonomies/[^/]+/policyTags/[^/]+$`)

// Hides reports whether the pipeline keeps any field from anybody.
func (p *Pipeline) Hides() bool {
	return len(p.Sensitive.Fields)+len(p.Sensitive.Tags) > 0 ||
		slices.ContainsFunc(p.Outputs, func(o Output) bool { return p.HidesFrom(&o) || len(o.Columns.PolicyTags) > 0 })
}

// HidesFrom reports whether one of the pipeline's outputs may be denied a field.
func (p *Pipeline) HidesFrom(o *Output) bool {
	isDenied := func(field string) bool { return !containsPath(o.Allow, field) }
	return len(o.Columns.Keep)+len(o.Columns.Drop)+len(o.Columns.Hash)+len(p.Sensitive.Tags) > 0 || slices.ContainsFunc(p.Sensitive.Fields, isDenied)
}

func containsPath(paths []string, wanted string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return strings.EqualFold(strings.TrimSuffix(path, Optional), strings.TrimSuffix(wanted, Optional))
	})
}

func (l *loader) checkSensitive(p *Pipeline, path string) {
	path = join(path, "sensitive")
	l.checkPaths(join(path, "fields"), p.Sensitive.Fields)
	if len(p.Sensitive.Fields)+len(p.Sensitive.Tags) == 0 && l.given(path) && !l.broken[join(path, "fields")] && !l.broken[join(path, "tags")] {
		l.report(path, `"sensitive" names nothing; list "fields" or "tags", or remove it`)
	}
}

func (l *loader) checkPaths(key string, paths []string) {
	for i, field := range paths {
		if strings.ContainsAny(field, "*[") {
			l.report(index(key, i), "%q is not a field's path; a path has no wildcard or index, and covers all that is below it and every element of a list", field)
		} else {
			l.checkFieldPath(index(key, i), strings.TrimSuffix(field, Optional))
		}
	}
}

func (l *loader) checkHiding(p *Pipeline, o *Output, path string) {
	c := &o.Columns
	columns := join(path, "columns")
	for key, paths := range map[string][]string{"columns.keep": c.Keep, "columns.drop": c.Drop, "columns.hash": c.Hash, "allow": o.Allow} {
		l.checkPaths(join(path, key), paths)
		for i, field := range paths {
			if key != "columns.drop" && containsPath(c.Drop, field) {
				l.report(index(join(path, key), i), `%q is also under "drop"; keep it in one of the two`, field)
			}
		}
	}
	if len(c.Keep) == 0 && l.given(join(columns, "keep")) {
		l.report(join(columns, "keep"), `"keep" is empty; list the fields that the output gets, or remove it to give it all`)
	}
	// Other rules can withhold a field too, which allow then releases.
	mayWithhold := len(c.Keep)+len(c.Drop)+len(c.PolicyTags) > 0 || c.HashKey != Secret{}
	if len(o.Allow) > 0 && !mayWithhold && !l.given(join(parent(parent(path)), "sensitive")) {
		l.report(join(path, "allow"), `"allow" has no effect, since the pipeline names nothing "sensitive"`)
	}
	l.checkHashKey(c, columns)
	for field, tag := range c.PolicyTags {
		at := join(columns, "policy_tags."+field)
		l.checkFieldPath(at, strings.TrimSuffix(field, Optional))
		if !policyTagName.MatchString(tag) {
			l.report(at, "%q is not a policy tag's resource name; write projects/P/locations/L/taxonomies/T/policyTags/N", tag)
		}
	}
	l.checkForward(p, o, path)
	l.checkKeyIsShown(p, o, path)
}

// checkKeyIsShown refuses a primary key with a field that the output is denied.
func (l *loader) checkKeyIsShown(p *Pipeline, o *Output, path string) {
	for i, field := range o.PrimaryKey {
		isDenied := containsPath(p.Sensitive.Fields, field) && !containsPath(o.Allow, field) && !containsPath(o.Columns.Hash, field)
		if isDenied || containsPath(o.Columns.Drop, field) {
			l.report(index(join(path, "primary_key"), i), `the primary key's field %q is hidden; let the output have the field or its hash, or choose another`, field)
		}
	}
}

func (l *loader) checkHashKey(c *Columns, path string) {
	hasKey := l.hasSecret(c.HashKey, path, "hash_key")
	if len(c.Hash) > 0 {
		l.require(hasKey, path, "hash_key", "without a secret key, a hash can be undone by trying likely values; set it, or hash_key_file")
	} else if hasKey && !l.broken[join(path, "hash")] {
		l.require(false, path, "hash", "list the fields that the key is for, or remove the key")
	}
}

func (l *loader) checkForward(p *Pipeline, o *Output, path string) {
	var key, headers bool
	for i, entry := range o.Forward {
		switch {
		case entry == "key":
			key = true
		case entry == "headers", strings.HasPrefix(entry, HeaderPrefix) && entry != HeaderPrefix:
			headers = true
		default:
			l.report(index(join(path, "forward"), i), "%q cannot be forwarded; write key, headers, or headers.NAME for one header", entry)
			return
		}
	}
	if o.Topic != "" || l.broken[join(path, "forward")] {
		return
	}
	restricted := p.HidesFrom(o) || l.given(join(path, "forward"))
	for name, is := range map[string]struct{ stored, listed bool }{"key": {o.Metadata.Key, key}, "headers": {o.Metadata.Headers, headers}} {
		if is.stored && !is.listed && restricted {
			l.report(join(path, "metadata."+name), `the record's %[1]s may hold what this output hides; if not, list %[1]s under "forward"`, name)
		} else if isRead := name == "key" && o.Mode == Upsert || len(o.Columns.Add)+len(o.Route) > 0; is.listed && !is.stored && !isRead {
			l.report(join(path, "forward"), "the table has no column for the %[1]s; set metadata: {%[1]s: true}", name)
		}
	}
}
