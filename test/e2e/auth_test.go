package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/identity"
	"github.com/weir/weir/internal/testkit/rig"
)

const rightSecret, wrongSecret = identity.Marker + "-right", identity.Marker + "-wrong"

var debugLog = rig.Keys{"log": rig.Keys{"level": "debug"}}

// expectHoldUntilMended runs a config with a wrong credential, mends that, and looks for secrets in all that weir said.
func expectHoldUntilMended(t *testing.T, r *rig.Rig, topic *rig.Topic, sent []rig.Sent, config, words string, mend func()) {
	t.Helper()
	w := r.Start("run", "-c", config)
	held := w.AwaitStatus("a hold that says "+words, func(s rig.Status) bool {
		return s.State == "held" && slices.ContainsFunc(s.Troubles, func(trouble rig.Trouble) bool {
			return trouble.Held && trouble.Remedy != "" && strings.Contains(trouble.Cause, words)
		})
	})
	status := r.Start("status", "--url", w.URL())
	validate := r.Start("validate", "--connect", "-c", config)
	status.ExpectExit(1)
	validate.ExpectExit(1)
	expectText(t, "validate's output", validate.Stdout(), "FAILED")
	_, api := w.Get("/api/v1/status")
	_, metrics := w.Get("/metrics")

	mend()
	topic.AwaitCommitted()
	r.ExpectOnce(rig.Table, sent)
	w.AwaitState("running")
	w.Stop()
	for _, said := range []string{fmt.Sprint(held), api, metrics, w.Stderr(), status.Stdout(), status.Stderr(), validate.Stdout(), validate.Stderr()} {
		for line := range strings.Lines(said) {
			if strings.Contains(line, identity.Marker) {
				t.Errorf("a secret shows: %s", line)
			}
		}
	}
}

func TestAWrongKafkaCredentialHoldsUntilItsFileIsReplaced(t *testing.T) {
	t.Parallel()
	if rig.RealKafka {
		t.Skip("these have brokers of their own")
	}
	issuer := identity.StartIssuer(t, "weir", rightSecret)
	google := identity.StartGoogle(t)
	extensions := []string{"identityPoolId=p", "logicalCluster=c"}
	for name, c := range map[string]struct {
		mechanism, wrong, right, words string
		sasl                           func(file string) rig.Keys
		accept                         func(token string, extensions []string) bool
	}{
		"a password": {
			"PLAIN", wrongSecret, rightSecret + "\n", "[redacted]",
			func(file string) rig.Keys {
				return rig.Keys{"mechanism": "PLAIN", "username": "weir", "password_file": file}
			}, nil,
		},
		"a token": {
			"OAUTHBEARER", wrongSecret, rightSecret, "Bearer [redacted]",
			func(file string) rig.Keys { return rig.Keys{"mechanism": "OAUTHBEARER", "token_file": file} },
			func(token string, _ []string) bool { return token == rightSecret },
		},
		"an OAuth client": {
			"OAUTHBEARER", wrongSecret, rightSecret, "invalid_client",
			func(file string) rig.Keys {
				return rig.Keys{"mechanism": "OAUTHBEARER", "extensions": rig.Keys{"logicalCluster": "c", "identityPoolId": "p"}, "oauth": rig.Keys{
					"token_url": issuer.URL, "client_id": "weir", "client_secret_file": file, "scopes": []string{"read"}, "parameters": rig.Keys{"audience": "kafka"},
				}}
			},
			func(token string, sent []string) bool {
				return issuer.Granted(token) == identity.Grant{Subject: "weir@kafka", Scope: "read"} && slices.Equal(sent, extensions)
			},
		},
		"Google's key": {
			"OAUTHBEARER", google.NewKey("weir@acme.test"), google.NewKey("weir@acme.test"), "invalid_grant",
			func(file string) rig.Keys { return rig.Keys{"mechanism": "GOOGLE_IAM", "credentials_file": file} },
			func(token string, _ []string) bool { return google.KafkaPrincipal(token) == "weir@acme.test" },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			authority := identity.NewAuthority()
			file := identity.NewFile(t, c.wrong)
			broker := identity.StartBroker(t, c.mechanism, func(message string) bool {
				if c.accept == nil {
					return message == "\x00weir\x00"+rightSecret
				}
				return c.accept(identity.OAuthBearer(message))
			}, kfake.TLS(authority.Server(nil)))
			r := rig.On(t, broker, kgo.DialTLSConfig(authority.Client()))
			topic := r.Topic(1)
			kafka := rig.Keys{"tls": rig.Keys{"ca_file": r.WriteFile("ca.pem", authority.PEM)}, "sasl": c.sasl(file.Path)}
			expectHoldUntilMended(t, r, topic, topic.Send(10), r.Config(topic, rig.Config{Top: debugLog, Kafka: kafka}), c.words, func() { file.Write(c.right) })
		})
	}
}

// guardedRegistry has one schema, which it shows to a client certificate named weir whose request passes accept.
func guardedRegistry(t *testing.T, authority *identity.Authority, accept func(*http.Request) bool) (url string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.TLS.PeerCertificates[0].Subject.CommonName != "weir" || !accept(r):
			_, password, _ := r.BasicAuth()
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error_code": 40101, "message": %q}`, "not for "+password+r.Header.Get("Authorization"))
		case r.URL.Path == "/schemas/ids/1":
			fmt.Fprintf(w, `{"schema": %q}`, `{"type": "record", "name": "Event", "fields": [{"name": "id", "type": "long"}]}`)
		default:
			fmt.Fprint(w, "[]")
		}
	}))
	server.TLS = authority.Server(authority)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// The pipeline has no output, so that no client of BigQuery is made.
func TestBigQuerysCredentialsFileSignsInToGooglesKafka(t *testing.T) {
	t.Parallel()
	if rig.RealKafka {
		t.Skip("this has a broker of its own")
	}
	google := identity.StartGoogle(t)
	authority := identity.NewAuthority()
	var principal atomic.Value
	broker := identity.StartBroker(t, "OAUTHBEARER", func(message string) bool {
		token, _ := identity.OAuthBearer(message)
		principal.Store(google.KafkaPrincipal(token))
		return true
	}, kfake.TLS(authority.Server(nil)))
	r := rig.On(t, broker, kgo.DialTLSConfig(authority.Client()))
	topic := r.Topic(1)
	topic.Send(3)
	r.Drain(r.Config(topic, rig.Config{
		Top:      rig.Keys{"bigquery": rig.Keys{"credentials_file": r.WriteFile("key.json", google.NewKey("weir@acme.test"))}},
		Kafka:    rig.Keys{"tls": rig.Keys{"ca_file": r.WriteFile("ca.pem", authority.PEM)}, "sasl": rig.Keys{"mechanism": "GOOGLE_IAM"}},
		Pipeline: rig.Keys{"outputs": nil},
	}))
	expectEqual(t, "the commits", topic.Committed(), []int64{3})
	expectEqual[any](t, "who signed in", principal.Load(), "weir@acme.test")
}

func TestAWrongRegistryCredentialHoldsUntilItsFileIsReplaced(t *testing.T) {
	t.Parallel()
	if rig.RealKafka {
		t.Skip("the broker plays no part")
	}
	issuer := identity.StartIssuer(t, "weir", rightSecret)
	authority := identity.NewAuthority()
	for name, c := range map[string]struct {
		keys   func(file string) rig.Keys
		accept func(*http.Request) bool
	}{
		"a password": {
			func(file string) rig.Keys { return rig.Keys{"username": "weir", "password_file": file} },
			func(r *http.Request) bool {
				user, password, _ := r.BasicAuth()
				return user == "weir" && password == rightSecret
			},
		},
		"a token": {
			func(file string) rig.Keys { return rig.Keys{"token_file": file} },
			func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+rightSecret },
		},
		"an OAuth client": {
			func(file string) rig.Keys {
				return rig.Keys{"headers": rig.Keys{"target-sr-cluster": "c"}, "oauth": rig.Keys{"token_url": issuer.URL, "client_id": "weir", "client_secret_file": file}}
			},
			func(r *http.Request) bool {
				return issuer.Bearer(r.Header.Get("Authorization")).Subject == "weir" && r.Header.Get("Target-Sr-Cluster") == "c"
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			file := identity.NewFile(t, wrongSecret)
			topic := r.Topic(1)
			sent := topic.SendEach(10, func(id int64) *kgo.Record { return &kgo.Record{Value: []byte{0, 0, 0, 0, 1, byte(2 * id)}} })
			// The certificate is wrong too, though the handshake passes, so its connection must not be kept.
			useCertificate := func(name string) rig.Keys {
				cert, key := authority.Issue(name)
				return rig.Keys{"ca_file": r.WriteFile("ca.pem", authority.PEM), "cert_file": r.WriteFile("cert.pem", cert), "key_file": r.WriteFile("key.pem", key)}
			}
			registry := c.keys(file.Path)
			registry["url"] = guardedRegistry(t, authority, c.accept)
			registry["tls"] = useCertificate("stranger")
			config := r.Config(topic, rig.Config{Top: debugLog, Pipeline: rig.Keys{"format": "avro", "schema": nil, "registry": registry}})
			expectHoldUntilMended(t, r, topic, sent, config, "401", func() {
				file.Write(rightSecret)
				useCertificate("weir")
			})
		})
	}
}
