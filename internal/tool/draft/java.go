package draft

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

var listenerName = regexp.MustCompile(`^\w+://`)

// Brokers reads bootstrap.servers. It leaves out an address that holds credentials.
func Brokers(servers string) (brokers []string, hasCredentials bool) {
	for broker := range strings.SplitSeq(servers, ",") {
		broker = listenerName.ReplaceAllString(strings.TrimSpace(broker), "")
		if strings.Contains(broker, "@") {
			hasCredentials = true
		} else if broker != "" {
			brokers = append(brokers, broker)
		}
	}
	return brokers, hasCredentials
}

// Store is a kind of Java store, given as the command that turns one into a PEM file.
type Store string

// The kinds of store.
const (
	TrustStore Store = "keytool -list -rfc -keystore %[1]s > %[2]s"
	KeyStore   Store = "keytool -importkeystore -srckeystore %[1]s -destkeystore client.p12 -deststoretype PKCS12 && openssl pkcs12 -in client.p12 -nodes -out %[2]s"
)

// ToPEM names the PEM file that stands for a store, and says how to make it.
func (s Store) ToPEM(location string) (file, advice string) {
	file = strings.TrimSuffix(location, path.Ext(location)) + ".pem"
	if file == location {
		file += ".pem"
	}
	return file, "weir reads PEM, not Java's stores; run: " + fmt.Sprintf(string(s), ShellWord(location), ShellWord(file))
}

var plainWord = regexp.MustCompile(`^[\w/.][\w/.-]*$`)

// ShellWord quotes text for a shell, if it needs that.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
