package credential

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// TLSFiles names the PEM files of a client. With none, it trusts the system's roots.
type TLSFiles struct {
	CAFile, CertFile, KeyFile string
	// ServerName replaces the host as the name to expect in the server's certificate.
	ServerName string
}

// Load checks the files, and returns the maker of each host's settings. Those
// settings read the files again for every handshake.
func (f TLSFiles) Load() (func(host string) *tls.Config, error) {
	roots := Reloading(File(f.CAFile), f.parseRoots)
	pair := Reloading(f.readPair, f.parsePair)
	if f.CAFile != "" {
		if _, err := roots(); err != nil {
			return nil, err
		}
	}
	if f.CertFile != "" {
		if _, err := pair(); err != nil {
			return nil, err
		}
	}
	return func(host string) *tls.Config {
		name := cmp.Or(f.ServerName, host)
		settings := &tls.Config{ServerName: name, MinVersion: tls.VersionTLS12}
		if f.CertFile != "" {
			settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair() }
		}
		if f.CAFile != "" {
			// RootCAs cannot change once in use, so the standard check gives way to the same one on today's roots.
			settings.InsecureSkipVerify = true
			settings.VerifyConnection = func(state tls.ConnectionState) error { return verify(state.PeerCertificates, name, roots) }
		}
		return settings
	}, nil
}

func verify(chain []*x509.Certificate, name string, roots func() (*x509.CertPool, error)) error {
	trusted, err := roots()
	if err != nil {
		return err
	}
	if name == "" { // for which Verify would accept any
		return errors.New("there is no name to expect in the server's certificate")
	}
	options := x509.VerifyOptions{DNSName: name, Roots: trusted, Intermediates: x509.NewCertPool()}
	for _, link := range chain[1:] {
		options.Intermediates.AddCert(link)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func (f TLSFiles) parseRoots(text string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", f.CAFile)
	}
	return roots, checkWhole(f.CAFile, text)
}

type pairText struct{ cert, key string }

func (f TLSFiles) readPair() (pairText, error) {
	cert, certErr := File(f.CertFile)()
	key, keyErr := File(f.KeyFile)()
	return pairText{cert, key}, cmp.Or(certErr, keyErr)
}

func (f TLSFiles) parsePair(text pairText) (*tls.Certificate, error) {
	if strings.Contains(text.key, "ENCRYPTED PRIVATE KEY") || strings.Contains(text.key, "Proc-Type: 4,ENCRYPTED") {
		return nil, fmt.Errorf("%s is encrypted; decrypt it with `openssl pkey`", f.KeyFile)
	}
	pair, err := tls.X509KeyPair([]byte(text.cert), []byte(text.key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", f.CertFile, f.KeyFile, err)
	}
	return &pair, checkWhole(f.CertFile, text.cert)
}

// checkWhole finds a last block that is cut short, which the parsers pass over.
func checkWhole(path, text string) error {
	block, rest := pem.Decode([]byte(text))
	for block != nil {
		block, rest = pem.Decode(rest)
	}
	if strings.Contains(string(rest), "-----BEGIN") {
		return fmt.Errorf("%s ends in the middle of a PEM block", path)
	}
	return nil
}
