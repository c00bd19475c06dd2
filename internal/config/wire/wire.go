// Package wire turns the blocks of a config into the settings and clients of the other packages,
// none of which knows the config. Nothing here makes a request.
package wire

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/url"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
)

// Kafka says how to reach a cluster. It reads the TLS files.
func Kafka(k *config.Kafka) (c cluster.Config, err error) {
	c.Brokers = k.Brokers
	c.ClientID = k.ClientID
	c.Rack = k.Rack
	c.Compression = k.Compression
	if k.TLS != nil {
		if c.TLS, err = credential.TLSFiles(*k.TLS).Load(); err != nil {
			return c, err
		}
	}
	s := k.SASL
	if s == nil {
		return c, nil
	}
	c.Mechanism = s.Mechanism
	c.Username = s.Username
	c.Password = secretOf(s.Password)
	c.Extensions = s.Extensions
	if s.Mechanism == config.GoogleIAM {
		c.Mechanism = config.OAuthBearer
		c.Token = googleauth.Account{File: s.CredentialsFile, Impersonate: s.Impersonate}.KafkaTokens(s.Username)
		return c, nil
	}
	c.Token, err = tokenOf("kafka.sasl", s.Token, s.OAuth)
	return c, err
}

// secretOf follows a secret's file through rotations.
func secretOf(s config.Secret) func() (string, error) {
	if s == (config.Secret{}) {
		return s.Reveal
	}
	return credential.Secret(s.Reveal)
}

func secretsOf(named map[string]config.Secret) map[string]func() (string, error) {
	secrets := map[string]func() (string, error){}
	for name, secret := range named {
		secrets[name] = secretOf(secret)
	}
	return secrets
}

// tokenOf returns nil where the block at key has no source of tokens.
func tokenOf(key string, token config.Secret, o *config.OAuth) (credential.Token, error) {
	if token != (config.Secret{}) {
		return credential.GivenToken(key+".token", token.Reveal), nil
	}
	if o == nil {
		return nil, nil
	}
	settings, err := tlsOf(o.TLS, o.TokenURL)
	if err != nil {
		return nil, fmt.Errorf("%s.oauth.tls: %w", key, err)
	}
	return credential.OAuth{
		Key: key + ".oauth", TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: secretOf(o.ClientSecret),
		Scopes: o.Scopes, Parameters: o.Parameters, TLS: settings,
	}.Tokens(), nil
}

// tlsOf returns the settings for the server of one URL.
func tlsOf(t *config.TLS, address string) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	forHost, err := credential.TLSFiles(*t).Load()
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return forHost(server.Hostname()), nil
}

// Registry returns nil for a pipeline without one.
func Registry(r *config.Registry) (*descriptor.Registry, error) {
	if r == nil {
		return nil, nil
	}
	settings, err := tlsOf(r.TLS, r.URL)
	token, tokenErr := tokenOf("registry", r.Token, r.OAuth)
	return &descriptor.Registry{
		URL: r.URL, Username: r.Username, Password: secretOf(r.Password), Token: token, Headers: secretsOf(r.Headers), TLS: settings,
		LostIDs: r.LostIDs,
	}, cmp.Or(err, tokenErr)
}

func googleOf(b config.BigQuery) googleauth.Account {
	return googleauth.Account{File: b.CredentialsFile, Impersonate: b.Impersonate}
}

func bigQueryOf(c *config.Config) table.Config {
	settings := table.Config{Location: c.BigQuery.Location, DatasetLabels: c.BigQuery.DatasetLabels, Account: googleOf(c.BigQuery)}
	if emulator := c.BigQuery.Emulator; emulator != nil {
		settings.EmulatorHTTP = emulator.HTTP
		settings.EmulatorGRPC = emulator.GRPC
	}
	return settings
}

// OpenBigQuery returns nil, and looks up no credential, when no pipeline writes a table.
func OpenBigQuery(c *config.Config) (*table.Client, error) {
	for _, p := range c.Pipelines {
		if p.NeedsBigQuery() {
			return table.Open(bigQueryOf(c))
		}
	}
	return nil, nil
}

// TableName fills in the project and dataset that a table's name leaves out.
func TableName(c *config.Config, spec string) (name table.Name) {
	name.Project, name.Dataset, name.Table = c.TableName(spec)
	return name
}

// SchemaLocation returns nil for a pipeline without a schema of its own.
func SchemaLocation(s *config.Schema) *descriptor.Location {
	if s == nil {
		return nil
	}
	location := &descriptor.Location{File: s.File, URL: s.URL, Message: s.Message, ImportPaths: s.ImportPaths, Headers: secretsOf(s.Headers), Refresh: s.Refresh}
	for _, earlier := range s.Earlier {
		location.Earlier = append(location.Earlier, earlierSchemaOf(earlier))
	}
	return location
}

func earlierSchemaOf(e config.EarlierSchema) descriptor.EarlierSchema {
	fingerprint, until, offsets, _ := e.Parse() // loading the config has checked them
	return descriptor.EarlierSchema{File: e.File, Fingerprint: fingerprint, Covers: func(topic string, partition int32, record *descriptor.Record) bool {
		for _, end := range offsets {
			if end.Topic == topic && end.Partition == partition {
				return record.Offset < end.Offset
			}
		}
		return !until.IsZero() && record.Timestamp < until.UnixMilli()
	}}
}

// Bucket says where a URL of the config points. It is read with BigQuery's credentials.
func Bucket(b *config.Bucket, credentials config.BigQuery) bucket.Location {
	return bucket.Location{
		Scheme: b.Scheme, Bucket: b.Name, Prefix: b.Prefix, Endpoint: b.Endpoint, Local: b.Local, Region: b.Region, Google: googleOf(credentials),
	}
}

// DeadLetters returns the destination of a pipeline's dead letters, or nil if it has no outputs.
func DeadLetters(c *config.Config, p *config.Pipeline, kafka cluster.Config, tables *table.Client) deadletter.Store {
	switch settings := p.DeadLetters; {
	case len(p.Outputs) == 0:
		return nil
	case settings.Topic != "":
		return deadletter.NewTopic(kafka, settings.Topic, settings.Retention)
	case settings.Bucket != nil:
		return deadletter.NewObjects(Bucket(settings.Bucket, c.BigQuery), p.Name, settings.Retention)
	default:
		return deadletter.NewTable(tables, TableName(c, settings.Table), settings.Retention)
	}
}
