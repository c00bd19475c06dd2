package config

import (
	"net"
	"slices"
)

// This file keeps record values and credentials off the network, unless the config spells out that they may cross it.

// closeUnguardedAPI leaves only probes and metrics on an address that others can reach without a token.
func (l *loader) closeUnguardedAPI() {
	c := l.config
	if !isLoopbackAddress(c.Listen) && c.Token == (Secret{}) && !l.given("api") {
		c.API = false
	}
}

// checkClearText refuses a mechanism that sends its secret as it is, where tls was merely left out.
func (l *loader) checkClearText(k *Kafka, kafkaPath string) {
	if k.TLS != nil || l.given(join(kafkaPath, "tls")) {
		return
	}
	const remedy = "add tls: true, or tls: false if the network is trusted"
	isRemote := slices.ContainsFunc(k.Brokers, func(broker string) bool { return !isLoopbackAddress(broker) })
	key := join(kafkaPath, "sasl.mechanism")
	switch {
	case k.SASL.Mechanism == "PLAIN" && k.SASL.Password != (Secret{}):
		l.report(key, "without TLS, PLAIN sends the password in the clear; %s", remedy)
	case k.SASL.Mechanism == OAuthBearer && isRemote:
		l.report(key, "without TLS, OAUTHBEARER sends the token in the clear; %s", remedy)
	}
}

func isLoopbackAddress(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return isLoopback(host)
}
