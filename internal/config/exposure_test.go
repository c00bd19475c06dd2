package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/config"
)

// loadWithPipeline loads some top-level keys beside one pipeline. It dials nothing.
func loadWithPipeline(t *testing.T, keys string) (*config.Config, error) {
	path := filepath.Join(t.TempDir(), "weir.yaml")
	text := keys + "\nbigquery: {project: acme, dataset: raw}\npipelines: [{name: a, topics: [a], format: json, outputs: [{table: a}]}]\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path, config.Options{})
}

func TestRecordValuesReachTheNetworkOnlyWithATokenOrByRequest(t *testing.T) {
	for keys, serves := range map[string]bool{
		"":                                  true,
		"listen: localhost:1":               true,
		`listen: "[::1]:1"`:                 true,
		"listen: 0.0.0.0:1":                 false,
		`listen: ":1"`:                      false,
		`listen: "[::]:1"`:                  false,
		"listen: weir.example.test:1":       false,
		"listen: 0.0.0.0:1\napi: true":      true,
		"listen: 0.0.0.0:1\ntoken: a-token": true,
	} {
		c, err := loadWithPipeline(t, "kafka: {brokers: [\"127.0.0.1:1\"]}\n"+keys)
		if err != nil {
			t.Fatal(err)
		}
		if c.API != serves {
			t.Errorf("with %q the API is served: %t", keys, c.API)
		}
	}
}

func TestASecretCrossesTheNetworkInTheClearOnlyByRequest(t *testing.T) {
	const (
		remote = `brokers: ["kafka.example.test:1"], `
		local  = `brokers: ["127.0.0.1:1"], `
		plain  = "sasl: {mechanism: PLAIN, username: weir, password: p}"
		bearer = "sasl: {mechanism: OAUTHBEARER, token: t}"
	)
	for kafka, isRefused := range map[string]bool{
		remote + plain:                   true,
		local + plain:                    true,
		remote + bearer:                  true,
		local + bearer:                   false,
		remote + plain + ", tls: false":  false,
		remote + plain + ", tls: true":   false,
		remote + bearer + ", tls: false": false,
		remote + "sasl: {mechanism: SCRAM-SHA-512, username: weir, password: p}": false,
	} {
		_, err := loadWithPipeline(t, "kafka: {"+kafka+"}")
		if (err != nil) != isRefused || isRefused && !strings.Contains(err.Error(), "tls: false") {
			t.Errorf("%s gives %v", kafka, err)
		}
	}
}
