//go:build interop && linux

package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/chart"
	"github.com/weir/weir/internal/testkit/rig"
)

// cluster is a control plane on loopback. It has no node, so its pods are admitted and never run.
type cluster struct {
	t                      *testing.T
	url, token, kubeconfig string
	client                 *http.Client
}

func startCluster(t *testing.T, r *rig.Rig) *cluster {
	bin := os.Getenv("WEIR_KUBERNETES")
	if bin == "" {
		t.Skip("WEIR_KUBERNETES is not set; run .ci/install --kubernetes")
	}
	etcd := "http://" + freeAddress(t)
	peer := "http://" + freeAddress(t)
	serve(t, filepath.Join(bin, "etcd"), "--data-dir", t.TempDir(), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	chart.Must(t, err)
	keyFile := r.WriteFile("accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	address := freeAddress(t)
	certs := t.TempDir()
	host, port, _ := net.SplitHostPort(address)
	c := &cluster{t: t, url: "https://" + address, token: rand.Text()}
	serve(t, filepath.Join(bin, "kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", certs,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--token-auth-file", r.WriteFile("tokens.csv", c.token+",admin,admin,system:masters\n"), "--authorization-mode", "RBAC",
		"--service-account-issuer", c.url, "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--service-cluster-ip-range", "10.96.0.0/24")

	authority := filepath.Join(certs, "apiserver.crt")
	r.Await(func() error {
		text, err := os.ReadFile(authority)
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(text)
		c.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		_, err = c.call(http.MethodGet, "/readyz", "")
		return err
	})
	c.kubeconfig = chart.Write(t, rig.Keys{
		"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": []rig.Keys{{"name": "test", "cluster": rig.Keys{"server": c.url, "certificate-authority": authority}}},
		"users":    []rig.Keys{{"name": "test", "user": rig.Keys{"token": c.token}}},
		"contexts": []rig.Keys{{"name": "test", "context": rig.Keys{"cluster": "test", "user": "test"}}},
	})
	serve(t, filepath.Join(bin, "kube-controller-manager"), "--kubeconfig", c.kubeconfig, "--secure-port", "0", "--leader-elect=false",
		"--controllers", "deployment,replicaset,disruption")
	return c
}

func (c *cluster) call(method, path, body string) ([]byte, error) {
	return call(c.t, c.client, method, c.url+path, http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/yaml"}}, body)
}

func (c *cluster) create(path, manifest string) {
	c.t.Helper()
	_, err := c.call(http.MethodPost, path, manifest)
	chart.Must(c.t, err)
}

func (c *cluster) list(kind, path string) chart.Objects {
	c.t.Helper()
	text, err := c.call(http.MethodGet, path, "")
	chart.Must(c.t, err)
	var list struct{ Items chart.Objects }
	chart.Must(c.t, json.Unmarshal(text, &list))
	for i := range list.Items {
		list.Items[i].Kind = kind
	}
	return list.Items
}

func (c *cluster) helm(args ...string) {
	c.t.Helper()
	chart.Run(c.t, "helm", append(args, "--kubeconfig", c.kubeconfig, "--namespace", "data")...)
}
