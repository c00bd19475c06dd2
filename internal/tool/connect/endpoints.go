package connect

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// This file says how to reach Kafka, the registry and BigQuery. A variable stands for each secret, and for a user's name, which may be an API key.

func (im *importer) kafka() block {
	const protocol = clientPrefix + "security.protocol"
	security := im.choice(protocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if im.isManaged {
		security = "SASL_SSL"
	}
	var tls, sasl block
	if strings.HasSuffix(security, "SSL") {
		tls = im.tls(clientPrefix)
		if tls == nil {
			tls = draft.Key("tls", "true", protocol)
		}
	} else if security == "SASL_PLAINTEXT" {
		tls = draft.Key("tls", "false", protocol)
	}
	if strings.HasPrefix(security, "SASL") {
		sasl = im.sasl()
	}
	return draft.Mapping("kafka", im.brokers(), im.duration("session_timeout", clientPrefix+"session.timeout.ms", 1),
		draft.Key("client_id", im.copied(clientPrefix+"client.id", "KAFKA_CLIENT_ID", "weir"), clientPrefix+"client.id"),
		draft.Key("rack", im.copied(clientPrefix+"client.rack", "KAFKA_RACK", "zone"), clientPrefix+"client.rack"),
		tls, sasl)
}

func (im *importer) brokers() block {
	name := im.either(clientPrefix+"bootstrap.servers", "kafka.endpoint")
	if reference.MatchString(im.secret(name)) {
		return draft.Key("brokers", "["+im.variable(name, "KAFKA_BROKER", "kafka.invalid:9092")+"]", name)
	}
	brokers, hasCredentials := draft.Brokers(im.secret(name))
	if hasCredentials {
		im.reject(name, "holds credentials; leave only host:port")
	}
	if len(brokers) > 0 {
		return draft.Key("brokers", draft.List(brokers), name)
	}
	advice := ", or pass the worker's properties with --worker, which also brings its TLS and SASL"
	if im.isManaged {
		advice = ""
	}
	im.note(draft.ToDo, "bootstrap.servers", "the connector's config lacks it; set the variable KAFKA_BROKER to a host:port%s", advice)
	return draft.Key("brokers", "['${KAFKA_BROKER:-localhost:9092}']", name)
}

// tls returns nil for a client that has no store of its own.
func (im *importer) tls(prefix string) block {
	check := prefix + "ssl.endpoint.identification.algorithm"
	if _, isSet := im.settings[check]; im.secret(check) == "" && isSet {
		im.note(draft.Differs, check, "weir always checks a server's name; if its certificate has another, set tls.server_name")
	}
	trusted := im.pemFile(prefix+"ssl.truststore", draft.TrustStore)
	own := im.pemFile(prefix+"ssl.keystore", draft.KeyStore)
	return draft.Mapping("tls", draft.Key("ca_file", trusted, prefix+"ssl.truststore.location"),
		draft.Key("cert_file", own, prefix+"ssl.keystore.location"), draft.Key("key_file", own, prefix+"ssl.keystore.location"))
}

func (im *importer) pemFile(prefix string, store draft.Store) string {
	location := im.text(prefix + ".location")
	if strings.EqualFold(im.text(prefix+".type"), "PEM") || location == "" {
		return draft.Scalar(location)
	}
	file, advice := store.ToPEM(location)
	im.note(draft.ToDo, prefix+".location", "%s", advice)
	return draft.Scalar(file)
}

func (im *importer) sasl() block {
	const name, jaas = clientPrefix + "sasl.mechanism", clientPrefix + "sasl.jaas.config"
	mechanism := strings.ToUpper(im.text(name))
	user := jaas
	password := jaas
	switch {
	case im.isManaged:
		mechanism = "PLAIN"
		user = "kafka.api.key"
		password = "kafka.api.secret"
	case mechanism == "AWS_MSK_IAM":
		im.secret(jaas)
		im.secret(clientPrefix + "sasl.client.callback.handler.class")
		im.note(draft.Differs, jaas, "weir takes its AWS credentials from its own environment")
		return draft.Mapping("sasl", draft.Key("mechanism", mechanism, name))
	case !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, mechanism):
		im.secret(jaas)
		im.refuse(name, "only PLAIN, SCRAM and AWS_MSK_IAM are imported; write kafka.sasl as docs/security.md#kafka says")
		return nil
	}
	return draft.Mapping("sasl", draft.Key("mechanism", mechanism, name),
		draft.Key("username", im.variable(user, "KAFKA_USERNAME", "user"), user),
		draft.Key("password", im.variable(password, "KAFKA_PASSWORD", "password"), password))
}

func (im *importer) registry() block {
	name := im.either("value.converter.schema.registry.url", "key.converter.schema.registry.url", "schema.registry.url")
	prefix := strings.TrimSuffix(name, "schema.registry.url")
	if !im.isFramed && !im.has(name) {
		return nil
	}
	if other := im.secret("key.converter.schema.registry.url"); other != "" && other != im.secret(name) {
		im.refuse("key.converter.schema.registry.url", "weir reads keys and values by one registry, which is that of the values")
	}
	first, _, isList := strings.Cut(im.secret(name), ",")
	login := im.either(prefix+"basic.auth.user.info", prefix+"schema.registry.basic.auth.user.info")
	var yaml string
	address, err := url.Parse(strings.TrimSpace(first))
	switch {
	case err != nil || address.Host == "" || address.RawQuery+address.Fragment != "" || strings.Count(im.secret(name), "@") > 0 && address.User == nil:
		yaml = im.variable(name, "REGISTRY_URL", "https://registry.invalid")
	case address.User != nil:
		login = name
		address.User = nil
		yaml = draft.Scalar(address.String())
	default:
		yaml = draft.Scalar(address.String())
	}
	if isList {
		im.note(draft.Differs, name, "weir takes one URL, and has the first")
	}
	var user, password string
	if im.has(login) || im.isManaged {
		user = im.variable(login, "REGISTRY_USERNAME", "user")
		password = im.variable(login, "REGISTRY_PASSWORD", "password")
	}
	return draft.Mapping("registry", draft.Key("url", yaml, name), draft.Key("username", user, login), draft.Key("password", password, login),
		im.tls(prefix+"schema.registry."))
}

// filePath tells a file's name from a key, which may also be in base64 or blanked out with stars.
var filePath = regexp.MustCompile(`^(/[\w .@/-]{1,200}|[\w .@/:\\-]{1,200}\.json)$`)

func (im *importer) bigQuery() block {
	dataset := im.either("defaultDataset", "datasets")
	for _, name := range []string{"project", dataset} {
		if !im.has(name) {
			im.required(name)
		}
	}
	// Before its second release, the open-source connector chose datasets by patterns.
	if only, isForAll := strings.CutPrefix(im.secret(dataset), ".*="); isForAll {
		s := im.settings[dataset]
		s.value = only
		im.settings[dataset] = s
	}
	var credentials string
	source := im.choice("keySource", "FILE", "JSON", "APPLICATION_DEFAULT", "WIF_JSON")
	switch keyfile := im.secret("keyfile"); {
	case keyfile == "", source == "APPLICATION_DEFAULT":
	case source == "FILE" && !im.isManaged && filePath.MatchString(keyfile):
		credentials = draft.Scalar(keyfile)
	default:
		im.note(draft.ToDo, "keyfile", "weir reads the key from a file; save it in one, and set the variable GOOGLE_APPLICATION_CREDENTIALS to its path")
	}
	return draft.Mapping("bigquery", draft.Key("project", im.copied("project", "BIGQUERY_PROJECT", "project"), "project"),
		draft.Key("dataset", im.copied(dataset, "BIGQUERY_DATASET", "dataset"), dataset), draft.Key("credentials_file", credentials, "keyfile"))
}
