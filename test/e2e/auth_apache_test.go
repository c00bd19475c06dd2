//go:build interop

package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/identity"
	"github.com/weir/weir/internal/testkit/kafka"
	"github.com/weir/weir/internal/testkit/rig"
)

// startSecureKafka starts a broker with an authorizer. Its plaintext listener, which the rig uses, may do anything.
func startSecureKafka(t *testing.T, authority *identity.Authority) *kafka.Broker {
	const modules = "org.apache.kafka.common.security."
	cert, key := authority.Issue("127.0.0.1")
	broker, err := kafka.Start(t.TempDir(), map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS;User:root",

		"ssl.keystore.type": "PEM", "ssl.keystore.certificate.chain": cert, "ssl.keystore.key": key,
		"ssl.truststore.type": "PEM", "ssl.truststore.certificates": authority.PEM,
		"listener.name.mutual.ssl.client.auth": "required", "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/,DEFAULT",

		"listener.name.login.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.login.plain.sasl.jaas.config":         modules + `plain.PlainLoginModule required user_root="` + rightSecret + `";`,
		"listener.name.login.scram-sha-256.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
		"listener.name.login.scram-sha-512.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
		"listener.name.login.oauthbearer.sasl.jaas.config":   modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
	}, kafka.Listener{Name: "TLS", Protocol: "SSL"}, kafka.Listener{Name: "MUTUAL", Protocol: "SSL"}, kafka.Listener{Name: "LOGIN", Protocol: "SASL_SSL"})
	must(t, err)
	t.Cleanup(broker.Kill)
	return broker
}

// unsecuredToken is a JWT that Kafka's own validator for tests accepts until it expires.
func unsecuredToken(life time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":"root","exp":%d}`, time.Now().Add(life).Unix())) + "."
}

func allow(t *testing.T, r *rig.Rig, acls *kadm.ACLBuilder, pattern kadm.ACLPattern, operations ...kadm.ACLOperation) {
	t.Helper()
	created, err := r.Admin.CreateACLs(t.Context(), acls.Allow("User:"+r.Name).AllowHosts().ResourcePatternType(pattern).Operations(operations...))
	for _, one := range created {
		err = errors.Join(err, one.Err)
	}
	must(t, err)
}

func TestSigningInToApacheKafka(t *testing.T) {
	t.Parallel()
	authority := identity.NewAuthority()
	broker := startSecureKafka(t, authority)
	at := func(listener string, tls, sasl any) rig.Keys {
		return rig.Keys{"brokers": []string{broker.AddrOf(listener)}, "tls": tls, "sasl": sasl}
	}
	run := func(name string, test func(t *testing.T, r *rig.Rig, topic *rig.Topic, trust rig.Keys)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.On(t, broker.Addr())
			test(t, r, r.Topic(1), rig.Keys{"ca_file": r.WriteFile("ca.pem", authority.PEM)})
		})
	}
	mended := func(t *testing.T, r *rig.Rig, topic *rig.Topic, kafka rig.Keys, words string, mend func()) {
		t.Helper()
		expectHoldUntilMended(t, r, topic, topic.Send(10), r.Config(topic, rig.Config{Top: debugLog, Kafka: kafka}), words, mend)
	}
	certify := func(r *rig.Rig, by *identity.Authority, name string, trust rig.Keys) rig.Keys {
		cert, key := by.Issue(name)
		trust["cert_file"] = r.WriteFile("cert.pem", cert)
		trust["key_file"] = r.WriteFile("key.pem", key)
		return trust
	}

	run("TLS", func(t *testing.T, r *rig.Rig, topic *rig.Topic, trust rig.Keys) {
		r.WriteFile("ca.pem", identity.NewAuthority().PEM)
		mended(t, r, topic, at("TLS", trust, nil), "unknown authority", func() { r.WriteFile("ca.pem", authority.PEM) })
	})
	run("mutual TLS", func(t *testing.T, r *rig.Rig, topic *rig.Topic, trust rig.Keys) {
		mended(t, r, topic, at("MUTUAL", certify(r, identity.NewAuthority(), "root", trust), nil), "tls:", func() { certify(r, authority, "root", trust) })
	})
	for mechanism, scram := range map[string]kadm.ScramMechanism{"PLAIN": 0, "SCRAM-SHA-256": kadm.ScramSha256, "SCRAM-SHA-512": kadm.ScramSha512} {
		run(mechanism, func(t *testing.T, r *rig.Rig, topic *rig.Topic, trust rig.Keys) {
			if scram != 0 {
				altered, err := r.Admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "root", Mechanism: scram, Iterations: 4096, Password: rightSecret}})
				must(t, errors.Join(err, altered.Error()))
			}
			sasl := rig.Keys{"mechanism": mechanism, "username": "root", "password_file": r.WriteFile("password", wrongSecret)}
			mended(t, r, topic, at("LOGIN", trust, sasl), "SASL_AUTHENTICATION_FAILED", func() { r.WriteFile("password", rightSecret) })
		})
	}
	run("OAUTHBEARER", func(t *testing.T, r *rig.Rig, topic *rig.Topic, trust rig.Keys) {
		sasl := rig.Keys{"mechanism": "OAUTHBEARER", "token_file": r.WriteFile("token", unsecuredToken(-time.Hour)), "extensions": rig.Keys{"pool": "p"}}
		mended(t, r, topic, at("LOGIN", trust, sasl), "invalid_token", func() { r.WriteFile("token", unsecuredToken(time.Hour)) })
	})

	awaitRemedy := func(w *rig.Weir, words string) {
		w.AwaitStatus("the remedy "+words, func(s rig.Status) bool {
			return slices.ContainsFunc(s.Troubles, func(trouble rig.Trouble) bool { return trouble.Held && strings.Contains(trouble.Remedy, words) })
		})
	}
	run("a pipeline needs Read on its topic", func(t *testing.T, r *rig.Rig, topic *rig.Topic, trust rig.Keys) {
		sent := topic.Send(10)
		allow(t, r, kadm.NewACLs().Groups(r.Group), kadm.ACLPatternLiteral, kadm.OpRead)
		allow(t, r, kadm.NewACLs().Topics(topic.Name), kadm.ACLPatternLiteral, kadm.OpDescribe)
		w := r.Start("run", "-c", r.Config(topic, rig.Config{Kafka: at("MUTUAL", certify(r, authority, r.Name, trust), nil)}))
		awaitRemedy(w, "Read and Describe on the topic")
		allow(t, r, kadm.NewACLs().Topics(topic.Name), kadm.ACLPatternLiteral, kadm.OpRead)
		topic.AwaitCommitted()
		r.ExpectOnce(rig.Table, sent)
	})
	run("it needs Read on its group, and the other ACLs are enough", func(t *testing.T, r *rig.Rig, topic *rig.Topic, trust rig.Keys) {
		sent := sendStamped(topic, 9)
		topic.Produce(&kgo.Record{Value: []byte{0xff}})
		allow(t, r, kadm.NewACLs().Topics(topic.Name), kadm.ACLPatternLiteral, kadm.OpRead)
		allow(t, r, kadm.NewACLs().Topics(r.Name+"-dead"), kadm.ACLPatternLiteral, kadm.OpWrite, kadm.OpDescribeConfigs, kadm.OpCreate)
		config := r.Config(topic, rig.Config{
			Kafka:    at("MUTUAL", certify(r, authority, r.Name, trust), nil),
			Pipeline: rig.Keys{"delivery": "exactly-once", "dead_letters": rig.Keys{"topic": r.Name + "-dead"}},
		})
		w := r.Start("run", "-c", config)
		awaitRemedy(w, "Read on the consumer group")
		allow(t, r, kadm.NewACLs().Groups(r.Group), kadm.ACLPatternLiteral, kadm.OpRead)
		topic.AwaitCommitted()
		w.Stop()
		r.ExpectOnce(rig.Table, sent)

		allow(t, r, kadm.NewACLs().Topics(r.Name+"-dead"), kadm.ACLPatternLiteral, kadm.OpRead)
		allow(t, r, kadm.NewACLs().Groups(r.Group+"-backfill-"), kadm.ACLPatternPrefixed, kadm.OpRead)
		r.Start(backfillArgs(config, 0, 100, "--table", "refilled")...).ExpectExit(0)
		r.ExpectOnce("refilled", sent)
		r.Start("verify", "-c", config).ExpectExit(0)
	})
}
