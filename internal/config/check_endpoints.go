package config

import (
	"regexp"
	"time"
)

// checkEndpoints covers what a sandbox replaces.
func (l *loader) checkEndpoints() {
	c := l.config
	inherited := false
	for i, p := range c.Pipelines {
		path := index("pipelines", i)
		if p.Kafka != nil {
			l.checkKafka(p.Kafka, join(path, "kafka"))
		}
		if p.Registry != nil {
			l.checkRegistry(p.Registry, join(path, "registry"))
		}
		inherited = inherited || !l.given(join(path, "kafka"))
	}
	if l.given("kafka") {
		l.checkKafka(&c.Kafka, "kafka")
	} else {
		l.require(!inherited, "", "kafka", "add kafka: {brokers: [host:9092]}, or pass --sandbox")
	}
	if l.given("registry") {
		l.checkRegistry(&c.Registry, "registry")
	}
	if emulator := c.BigQuery.Emulator; emulator != nil {
		for name, address := range map[string]string{"http": emulator.HTTP, "grpc": emulator.GRPC} {
			if l.require(address != "", "bigquery.emulator", name, "give its host:port") {
				l.checkAddress("bigquery.emulator."+name, address, false)
			}
		}
		for name, value := range map[string]string{"credentials_file": c.BigQuery.CredentialsFile, "impersonate": c.BigQuery.Impersonate} {
			if value != "" {
				l.report("bigquery."+name, `an emulator takes no credentials; remove %q or "emulator"`, name)
			}
		}
	}
	l.checkImpersonate(c.BigQuery.Impersonate, "bigquery")
}

var kafkaName = regexp.MustCompile(`^[\w.-]{0,200}$`)

func (l *loader) checkKafka(k *Kafka, path string) {
	l.require(len(k.Brokers) > 0, path, "brokers", "list at least one host:port")
	for i, broker := range k.Brokers {
		l.checkAddress(index(join(path, "brokers"), i), broker, false)
	}
	// These are the limits of Kafka's client and protocol. A broker's own are narrower, but only it knows them.
	if timeout := k.SessionTimeout; timeout < 100*time.Millisecond || timeout > 24*24*time.Hour {
		l.report(join(path, "session_timeout"), `"session_timeout" is %s, and must be from 100ms to 24d; by default, brokers allow 6s to 30m`, timeout)
	}
	for _, name := range []struct{ key, value string }{{"instance_id", k.InstanceID}, {"client_id", k.ClientID}} {
		if !kafkaName.MatchString(name.value) || name.value == "." || name.value == ".." {
			l.report(join(path, name.key), "%q can have up to 200 letters, digits, dots, underscores and hyphens", name.key)
		}
	}
	l.checkTLS(k.TLS, join(path, "tls"))
	if k.SASL != nil {
		before := len(l.findings)
		l.checkSASL(k, path)
		if len(l.findings) == before {
			l.checkClearText(k, path)
		}
	}
}

func (l *loader) checkRegistry(r *Registry, path string) {
	if l.require(r.URL != "", path, "url", "give the registry's address") {
		l.checkURL(join(path, "url"), r.URL, "username and password")
	}
	if r.Password != (Secret{}) {
		l.require(r.Username != "", path, "username", "a password needs one")
	}
	if l.checkBearer(r.Token, r.OAuth, path) && r.Username != "" {
		l.report(join(path, "username"), `a request has a password or a token; remove "username", or "token" and "oauth"`)
	}
	l.checkHeaders(r.Headers, path)
	l.checkHTTPS(r.TLS, r.URL, path)
}
