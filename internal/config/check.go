package config

import (
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	minMemory         = 16 << 20
	minPipelineMemory = 256 << 10
)

var hostName = regexp.MustCompile(`^[\w.:%-]*$`)

// report records a finding, unless the key or a parent of it could not be read.
func (l *loader) report(path, format string, args ...any) {
	if !l.isBroken(path) {
		l.findings.add(l.config.source.nearest(path), format, args...)
	}
}

func (l *loader) isBroken(path string) bool {
	for ; path != ""; path = parent(path) {
		if l.broken[path] {
			return true
		}
	}
	return false
}

// given says whether the file sets the key, or tries to.
func (l *loader) given(path string) bool { return l.config.source.has(path) || l.broken[path] }

// require reports the key name under path unless it is set, and returns set.
func (l *loader) require(set bool, path, name, remedy string) bool {
	if full := join(path, name); !set && l.given(full) {
		l.report(full, "%q is empty; %s", name, remedy)
	} else if !set {
		l.report(full, "%q is missing; %s", name, remedy)
	}
	return set
}

// check finds the mistakes that no single value shows, and fills in the
// defaults that depend on other keys.
func (l *loader) check() {
	c := l.config
	l.checkAddress("listen", c.Listen, true)
	for _, name := range []string{"token", "token" + twinSuffix} {
		if l.given(name) { // an unset variable must not open the API
			l.require(l.hasSecret(c.Token, "", "token"), "", name, "set it, or remove the key to serve without a token")
		}
	}
	l.closeUnguardedAPI()
	if !l.given("memory") && l.ContainerMemory > 0 {
		c.Memory = Bytes(max(l.ContainerMemory/3, minMemory))
	}
	if c.Memory < minMemory {
		l.report("memory", `"memory" must be at least %dMiB`, minMemory>>20)
	} else if n := len(c.Pipelines); int64(c.Memory) < int64(n)*minPipelineMemory {
		l.report("memory", `%d pipelines need 256KiB each; set "memory" to at least %dMiB, and give the container three times that`, n, (n+3)/4)
	}
	l.require(len(c.Pipelines)+len(c.Checks)+len(c.Watch)+len(l.Groups) > 0 || l.broken["checks"] || l.broken["watch"], "", "pipelines", "add one, with a name, topics and a format")

	if l.Sandbox == nil {
		l.checkEndpoints()
	}
	l.checkBigQuery()
	for i := range c.Pipelines {
		l.checkPipeline(&c.Pipelines[i], index("pipelines", i))
	}
	l.checkPipelinesApart()
	l.checkDeadLettersApart()
	l.checkLoadQuotas()
	l.checkLetterTopics()
	l.checkLetterRetention()
	l.checkOutputTopics()
	l.checkChecks()
	l.checkResults()
	l.checkWatch()
}

// checkURL never quotes the URL, which may hold a secret.
func (l *loader) checkURL(path, text, credentialKeys string) {
	u, err := url.Parse(text)
	name := lastKey(path)
	switch {
	case err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https"):
		l.report(path, "%q must start with http:// or https:// and name a host", name)
	case u.User != nil:
		l.report(path, "%q holds credentials, which would show in logs; move them to %s", name, credentialKeys)
	}
}

// checkAddress accepts host:port. A listener may leave out the host, and ask for port 0.
func (l *loader) checkAddress(path, address string, listener bool) {
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	switch {
	case strings.Contains(address, "://"):
		l.report(path, "an address is host:port, without a scheme such as http://")
	case strings.Contains(address, ","):
		l.report(path, "%q is several addresses; give each its own entry", address)
	case splitErr != nil || portErr != nil || !hostName.MatchString(host) || !listener && (host == "" || port == 0):
		l.report(path, "%q is not host:port", address)
	}
}

// checkPipelinesApart refuses pipelines that would take each other's partitions.
func (l *loader) checkPipelinesApart() {
	c := l.config
	byGroup := map[string][]int{}
	for i, p := range c.Pipelines {
		path := index("pipelines", i)
		if p.Name == "" {
			continue
		}
		at := c.source.nearest(path)
		if first, taken := c.source.pipelines[p.Name]; taken {
			l.report(join(path, "name"), "the pipeline at %s is also named %q; rename one", c.source.nearest(first).from(at), p.Name)
			continue
		}
		c.source.pipelines[p.Name] = path
		for _, j := range byGroup[p.Group] {
			other := c.Pipelines[j]
			if sameCluster(&p, &other) {
				l.report(join(path, "group"), "pipeline %q also uses the group %q on this cluster; give each its own", other.Name, p.Group)
				break
			}
		}
		byGroup[p.Group] = append(byGroup[p.Group], i)
	}
}
