package beast

import (
	"strings"
	"testing"
)

func TestSASLWithoutTLSIsSpeltOut(t *testing.T) {
	env := strings.Replace(withSASL, "SASL_SSL", "SASL_PLAINTEXT", 1) + `'PlainLoginModule required username="beast" password="hush";'`
	r := mustRun(t, env)
	if !strings.Contains(r.yaml, "tls: false") || r.config.Pipelines[0].Kafka.TLS != nil {
		t.Errorf("got\n%s", r.yaml)
	}
}
