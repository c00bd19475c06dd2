package beast

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

func (p *process) kafka() block {
	servers := p.prefix + "BOOTSTRAP_SERVERS"
	protocol := p.prefix + "SECURITY_PROTOCOL"
	timeout := p.prefix + "SESSION_TIMEOUT_MS"
	brokers, hasCredentials := draft.Brokers(p.required(servers))
	if hasCredentials {
		p.refuse(servers, "holds credentials; leave only host:port")
	}
	var tls, sasl block
	switch strings.ToUpper(p.text(protocol)) {
	case "", "PLAINTEXT":
	case "SSL":
		tls = p.tls()
	case "SASL_PLAINTEXT":
		tls = p.key("tls", "false", protocol)
		sasl = p.sasl(brokers)
	case "SASL_SSL":
		tls = p.tls()
		sasl = p.sasl(brokers)
	default:
		p.refuse(protocol, "must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	return draft.Mapping("kafka",
		p.key("brokers", cmp.Or(draft.List(brokers), "[]"), servers), p.key("session_timeout", p.duration(timeout, 1), timeout), tls, sasl)
}

func (p *process) tls() block {
	check := p.prefix + "SSL_ENDPOINT_IDENTIFICATION_ALGORITHM"
	if _, isSet := p.variables[check]; p.secret(check) == "" && isSet {
		p.note(draft.Differs, check, "weir always checks a broker's name; if its certificate has another, set kafka.tls.server_name")
	}
	trusted := p.prefix + "SSL_TRUSTSTORE_LOCATION"
	own := p.prefix + "SSL_KEYSTORE_LOCATION"
	ca := p.pemFile("SSL_TRUSTSTORE", "SSL_TRUSTSTORE_CERTIFICATES", draft.TrustStore)
	pair := p.pemFile("SSL_KEYSTORE", "SSL_KEYSTORE_KEY", draft.KeyStore)
	if ca == "" && pair == "" {
		return p.key("tls", "true", p.prefix+"SECURITY_PROTOCOL")
	}
	return draft.Mapping("tls", p.key("ca_file", draft.Scalar(ca), trusted), p.key("cert_file", draft.Scalar(pair), own), p.key("key_file", draft.Scalar(pair), own))
}

// pemFile names the PEM file that stands for a Java store, and says how to make it.
func (p *process) pemFile(store, inline string, conversion draft.Store) string {
	variable := p.prefix + store + "_LOCATION"
	location := p.path(variable)
	isPEM := strings.EqualFold(p.text(p.prefix+store+"_TYPE"), "PEM")
	switch {
	case p.secret(p.prefix+inline) != "":
		file := p.name + "." + strings.ToLower(strings.TrimPrefix(store, "SSL_")) + ".pem"
		sources := p.prefix + inline
		if chain := p.prefix + store + "_CERTIFICATE_CHAIN"; p.secret(chain) != "" {
			sources += ", " + chain
		}
		p.note(draft.ToDo, sources, "save the PEM text as %s, beside the config and without a password", file)
		return file
	case location == "" || isPEM:
		return location
	}
	file, advice := conversion.ToPEM(location)
	p.note(draft.ToDo, variable, "%s", advice)
	return file
}

// path returns a file's name, which Beast took from its working folder.
func (p *process) path(name string) string {
	file := p.text(name)
	if file != "" && !path.IsAbs(file) {
		p.note(draft.Differs, name, "weir takes a relative path from the config's folder")
	}
	return file
}

// jaasOption takes each value whole, so that nothing inside a password passes for an option.
var (
	jaasOption = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;"']+))`)
	escape     = regexp.MustCompile(`\\(.)`)
	userName   = regexp.MustCompile(`^[^\s=\\{]+$`)
)

func (p *process) sasl(brokers []string) block {
	variable := p.prefix + "SASL_MECHANISM"
	jaas := p.prefix + "SASL_JAAS_CONFIG"
	mechanism := strings.ToUpper(p.text(variable))
	if !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, mechanism) {
		p.refuse(variable, "must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512; weir has neither OAUTHBEARER nor GSSAPI, which is Java's default")
		return nil
	}
	var user string
	for _, option := range jaasOption.FindAllStringSubmatch(p.secret(jaas), -1) {
		if option[1] == "username" && user == "" {
			user = escape.ReplaceAllString(option[2]+option[3]+option[4], "$1")
		}
	}
	// Event Hubs has the one user whose name starts as a variable's does.
	if !userName.MatchString(user) || p.variables[jaas].dangling && strings.Contains(user, "$") && user != "$ConnectionString" {
		p.refuse(jaas, `must name the user, as in: PlainLoginModule required username="beast"; the password may be left out`)
		return nil
	}
	account := fmt.Sprint(brokers, user)
	if p.passwordFiles[account] == "" {
		p.passwordFiles[account] = p.name + ".kafka-password"
		p.note(draft.ToDo, jaas, "save its password as %s, beside the config; or replace password_file with password: ${A_VARIABLE}", p.passwordFiles[account])
	}
	return draft.Mapping("sasl",
		p.key("mechanism", mechanism, variable), p.key("username", draft.Scalar(user), jaas), p.key("password_file", draft.Scalar(p.passwordFiles[account]), jaas))
}
