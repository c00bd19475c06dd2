// Package identity has fakes, on loopback, of the servers that issue and check credentials.
// Each checks what it is sent, and repeats it when it refuses, as a careless server would.
package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Marker is part of every secret that the fakes make, and should be of every one that a test makes.
const Marker = "PLANTED"

// Authority is a certificate authority.
type Authority struct {
	// PEM is its certificate.
	PEM  string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority makes one that nothing trusts yet.
func NewAuthority() *Authority {
	a := &Authority{key: newKey()}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der := sign(template, template, a.key, a.key)
	a.cert = must(x509.ParseCertificate(der))
	a.PEM = encodePEM("CERTIFICATE", der)
	return a
}

// Issue returns a certificate for a name or an IP address, good for either end, and its key.
func (a *Authority) Issue(name string) (certPEM, keyPEM string) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if ip := net.ParseIP(name); ip != nil {
		template.DNSNames = nil
		template.IPAddresses = []net.IP{ip}
	}
	key := newKey()
	return encodePEM("CERTIFICATE", sign(template, a.cert, key, a.key)), encodePEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

// Pool trusts the authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

// Client returns the settings of a client that trusts the authority.
func (a *Authority) Client() *tls.Config { return &tls.Config{RootCAs: a.Pool()} }

// Server returns the settings of a server on 127.0.0.1. With clients, it demands a certificate from that authority.
func (a *Authority) Server(clients *Authority) *tls.Config {
	cert, key := a.Issue("127.0.0.1")
	settings := &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(cert), []byte(key)))}}
	if clients != nil {
		settings.ClientAuth = tls.RequireAndVerifyClientCert
		settings.ClientCAs = clients.Pool()
	}
	return settings
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func sign(template, parent *x509.Certificate, key, signer *ecdsa.PrivateKey) []byte {
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	return must(x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer))
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
