package table

import (
	"crypto/x509"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// SetPatience replaces how long an append may go unanswered. Call it before any is made.
func (c *Client) SetPatience(d time.Duration) { c.patience = d }

// Fresh is how long what was read of a table is trusted.
const Fresh = fresh

// InPlaceOfGoogle has a client call servers on loopback, with its credentials.
func InPlaceOfGoogle(config Config, restURL, storageAddr string, roots *x509.CertPool) Config {
	config.restOptions = []option.ClientOption{option.WithEndpoint(restURL + "/bigquery/v2/")}
	config.storageOptions = []option.ClientOption{
		option.WithEndpoint(storageAddr), option.WithGRPCDialOption(grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(roots, ""))),
	}
	return config
}

// SetTypesHoldFor replaces how long a link relies on a table's types. Call it before any append is made.
func (c *Client) SetTypesHoldFor(d time.Duration) { c.typesHoldFor = d }

// UnpaceStreams lets streams be created as fast as they are asked for.
func (c *Client) UnpaceStreams() { c.streamPace.SetLimit(rate.Inf) }
