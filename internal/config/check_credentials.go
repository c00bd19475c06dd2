package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	passwordKeys = []string{"username", "password", "password_file"}
	// saslKeys lists what each mechanism takes.
	saslKeys = map[string][]string{
		"PLAIN": passwordKeys, "SCRAM-SHA-256": passwordKeys, "SCRAM-SHA-512": passwordKeys,
		OAuthBearer: {"token", "token_file", "oauth", "extensions"},
		GoogleIAM:   {"username", "credentials_file", "impersonate"},
		AWSIAM:      nil,
	}

	// These two are RFC 7628's.
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[[:print:]\t\r\n]+$`)
	accountEmail   = regexp.MustCompile(`^[\w.-]+@[\w.-]+$`)
)

func (l *loader) checkSASL(k *Kafka, kafkaPath string) {
	sasl := k.SASL
	path := join(kafkaPath, "sasl")
	sasl.Mechanism = strings.ToUpper(sasl.Mechanism) // the case is reported already, and the rest can still be checked
	takes, known := saslKeys[sasl.Mechanism]
	l.require(sasl.Mechanism != "", path, "mechanism", "use "+either(slices.Sorted(maps.Keys(saslKeys))))
	if !known {
		return
	}
	for _, name := range slices.Concat(passwordKeys, saslKeys[OAuthBearer], saslKeys[GoogleIAM][1:]) {
		if l.given(join(path, name)) && !slices.Contains(takes, name) {
			l.report(join(path, name), "%s takes no %q; remove it, or change the mechanism", sasl.Mechanism, name)
		}
	}
	switch sasl.Mechanism {
	case OAuthBearer:
		l.require(l.checkBearer(sasl.Token, sasl.OAuth, path), path, "token", "set it, token_file or oauth")
		l.checkExtensions(sasl.Extensions, join(path, "extensions"))
	case GoogleIAM:
		l.checkImpersonate(sasl.Impersonate, path)
		if sasl.CredentialsFile == "" && sasl.Impersonate == "" {
			sasl.CredentialsFile = l.config.BigQuery.CredentialsFile
			sasl.Impersonate = l.config.BigQuery.Impersonate
		}
	case AWSIAM:
	default:
		l.require(sasl.Username != "", path, "username", "SASL needs one")
		l.require(l.hasSecret(sasl.Password, path, "password"), path, "password", "set it, or password_file")
	}
	if (sasl.Mechanism == GoogleIAM || sasl.Mechanism == AWSIAM) && k.TLS == nil && !l.isBroken(join(kafkaPath, "tls")) {
		l.report(join(path, "mechanism"), "%s needs TLS; add tls: true", sasl.Mechanism)
	}
}

func (l *loader) hasSecret(secret Secret, path, name string) bool {
	return secret != Secret{} || l.broken[join(path, name)] || l.broken[join(path, name+twinSuffix)]
}

// checkBearer says whether the block at path has a source of tokens.
func (l *loader) checkBearer(token Secret, oauth *OAuth, path string) bool {
	hasToken := l.hasSecret(token, path, "token")
	path = join(path, "oauth")
	if oauth == nil {
		return hasToken || l.broken[path]
	}
	if hasToken {
		l.report(path, `"oauth" gets tokens by itself; remove it, or the token`)
	}
	if l.require(oauth.TokenURL != "", path, "token_url", "give the identity provider's token endpoint") {
		l.checkURL(join(path, "token_url"), oauth.TokenURL, "client_id and client_secret")
	}
	l.require(oauth.ClientID != "", path, "client_id", "the identity provider needs one")
	l.require(l.hasSecret(oauth.ClientSecret, path, "client_secret"), path, "client_secret", "set it, or client_secret_file")
	for _, name := range []string{"grant_type", "scope", "client_id", "client_secret"} {
		if _, set := oauth.Parameters[name]; set {
			l.report(join(join(path, "parameters"), name), "weir sets %q itself; use client_id, client_secret and scopes", name)
		}
	}
	l.checkHTTPS(oauth.TLS, oauth.TokenURL, path)
	return true
}

func (l *loader) checkExtensions(extensions map[string]string, path string) {
	for name, value := range extensions {
		if !extensionName.MatchString(name) || name == "auth" {
			l.report(join(path, name), `an extension's name has only letters, and is not "auth"`)
		} else if !extensionValue.MatchString(value) {
			l.report(join(path, name), "%q must be ASCII text, and not empty", name)
		}
	}
}

func (l *loader) checkImpersonate(email, path string) {
	if email != "" && !accountEmail.MatchString(email) {
		l.report(join(path, "impersonate"), `"impersonate" must be a service account's email, such as weir@acme.iam.gserviceaccount.com`)
	}
}

func (l *loader) checkTLS(tls *TLS, path string) {
	if tls != nil && (tls.CertFile != "" || tls.KeyFile != "") {
		l.require(tls.CertFile != "", path, "cert_file", "a client key needs its certificate")
		l.require(tls.KeyFile != "", path, "key_file", "a client certificate needs its key")
	}
}

// checkHTTPS checks the tls key of a block that has a URL.
func (l *loader) checkHTTPS(tls *TLS, url, path string) {
	l.checkTLS(tls, join(path, "tls"))
	if tls != nil && strings.HasPrefix(url, "http://") {
		l.report(join(path, "tls"), `"tls" has no effect on an http:// URL; use https://`)
	}
}
