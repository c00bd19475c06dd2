// Package cluster says how to reach a Kafka cluster, for every client in weir.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const dialTimeout = 10 * time.Second

// Config names a cluster and the way in. Its functions are called for each connection, so their answers may change.
type Config struct {
	Brokers []string
	// ClientID is the name by which brokers log and throttle the client. The default is weir.
	ClientID string
	// Rack, if set, lets a consumer fetch from a replica in that rack.
	Rack string
	// Compression is none, gzip, snappy, lz4 or zstd, for what is produced. The default is snappy.
	Compression string
	// TLS gives the settings for a broker's host name or address. TLS is off when it is nil.
	TLS func(host string) *tls.Config
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM, or empty for no SASL.
	// The last uses the AWS SDK's default credentials.
	Mechanism string
	// Username and Password are for PLAIN and SCRAM.
	Username string
	Password func() (string, error)
	// Token and Extensions are for OAUTHBEARER.
	Token      func(context.Context) (string, error)
	Extensions map[string]string
	// Wrap, if set, gets each new connection, inside any TLS.
	Wrap func(net.Conn) net.Conn
	// Pod, if set, gives the text by which a member of a group says where the others can ask it.
	Pod func() string

	extra []kgo.Opt
}

// With returns a config whose clients also get opts.
func With(c Config, opts ...kgo.Opt) Config {
	c.extra = slices.Concat(c.extra, opts)
	return c
}

// NewClient makes a client. It dials nothing until it is used.
func NewClient(c Config, opts ...kgo.Opt) (*kgo.Client, error) {
	all, err := c.options(opts)
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(all...)
}

// CheckOptions returns the error that NewClient would, and makes no client.
func CheckOptions(c Config, opts ...kgo.Opt) error {
	all, err := c.options(opts)
	if err != nil {
		return err
	}
	return kgo.ValidateOpts(all...)
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func (c Config) clientID() string { return cmp.Or(c.ClientID, "weir") }

func (c Config) options(opts []kgo.Opt) ([]kgo.Opt, error) {
	base := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID(c.clientID()), kgo.Rack(c.Rack), kgo.DisableClientMetrics(), kgo.Dialer(c.dialAndWrap)}
	if codec, chosen := codecs[c.Compression]; chosen {
		base = append(base, kgo.ProducerBatchCompression(codec, kgo.NoCompression()))
	}
	if c.Mechanism != "" {
		mechanism, err := c.mechanism()
		if err != nil {
			return nil, err
		}
		base = append(base, kgo.SASL(mechanism))
	}
	return slices.Concat(base, opts, c.extra), nil
}

func (c Config) dialAndWrap(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.dial(ctx, network, address)
	if err != nil || c.Wrap == nil {
		return conn, err
	}
	return c.Wrap(conn), nil
}

func (c Config) dial(ctx context.Context, network, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	if c.TLS == nil {
		return plain.DialContext(ctx, network, address)
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: plain, Config: c.TLS(host)}
	return dialer.DialContext(ctx, network, address)
}
