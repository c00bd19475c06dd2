// Package table creates and grows BigQuery tables, and appends rows to them.
//
// Tables are read and patched through the generated REST client, which neither
// retries behind weir's back nor drops the column settings that it does not know.
package table

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	storage "cloud.google.com/go/bigquery/storage/apiv1"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/time/rate"
	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"
	cloudstorage "google.golang.org/api/storage/v1"
	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/support/budget"
)

const (
	restTimeout = 30 * time.Second
	// restCalls bounds concurrent REST calls, which hundreds of new tables would otherwise all make at once.
	restCalls       = 8
	storageEndpoint = "bigquerystorage.googleapis.com:443"
)

// noRetries switches off the library's own, which go on for minutes without a word.
var noRetries = gax.WithRetry(func() gax.Retryer { return nil })

// Config says how to reach BigQuery.
type Config struct {
	// Location is where missing datasets are created.
	Location string
	// DatasetLabels go on those datasets.
	DatasetLabels map[string]string
	Account       googleauth.Account
	// With these set, the client dials them in plaintext and looks up no credential.
	EmulatorHTTP, EmulatorGRPC string

	// These are for tests, which put servers of their own in Google's place.
	restOptions, storageOptions []option.ClientOption
}

// Client is the way to BigQuery. It is safe for concurrent use.
type Client struct {
	*clientState
	// borrowed is nil unless Borrow made the client. mu guards it.
	borrowed map[*Table]bool
}

// clientState is what a client shares with those that are borrowed from it.
type clientState struct {
	location  string
	labels    map[string]string // of new datasets
	rest      *rest.Service
	restSlots chan struct{}
	transport *http.Transport // of an emulator
	channels  channels
	// These are stallTimeout and typesHoldFor, except in tests.
	patience, typesHoldFor time.Duration
	// storage makes the Storage Write API's calls other than appends.
	storage    *storage.BigQueryWriteClient
	streamPace *rate.Limiter
	// cloudStorage connects at its first call.
	cloudStorage func() (*cloudstorage.Service, error)

	// A client made by Rehearse has none of the above. It reads tables through real, if that is set.
	rehearsing bool
	real       *Client

	// Cancelling ctx ends every link.
	ctx    context.Context
	cancel context.CancelFunc

	// budget may be nil.
	budget *budget.Budget

	mu                       sync.Mutex
	tables                   map[Name]*Table
	shared, sharedForChanges *link
	// refusedSince says, by token, since when BigQuery has been calling each stream gone.
	refusedSince map[string]time.Time
}

// Open makes a client. It finds credentials, but calls no API.
func Open(config Config) (*Client, error) {
	c := &Client{clientState: &clientState{location: config.Location, labels: config.DatasetLabels, restSlots: make(chan struct{}, restCalls), tables: map[Name]*Table{}}}
	c.patience = stallTimeout
	c.typesHoldFor = typesHoldFor
	c.streamPace = rate.NewLimiter(streamsPerSecond, streamsPerSecond)
	c.refusedSince = map[string]time.Time{}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.cloudStorage = sync.OnceValues(func() (*cloudstorage.Service, error) { return c.connectToStorage(config) })
	connect := c.connectToGoogle
	if config.EmulatorHTTP != "" || config.EmulatorGRPC != "" {
		connect = c.connectToEmulator
	}
	var first *channel
	err := connect(config)
	if err == nil {
		first, err = c.channels.take()
	}
	if err == nil {
		c.storage, err = storage.NewBigQueryWriteClient(c.ctx, gtransport.WithConnPool(first))
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) connectToEmulator(config Config) (err error) {
	c.transport = &http.Transport{MaxIdleConnsPerHost: restCalls}
	c.rest, err = rest.NewService(c.ctx,
		option.WithHTTPClient(&http.Client{Transport: c.transport}), option.WithEndpoint("http://"+config.EmulatorHTTP+"/bigquery/v2/"))
	c.channels.dial = func() (gtransport.ConnPool, error) {
		conn, err := grpc.NewClient("passthrough:///"+config.EmulatorGRPC,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), reconnectSoon, largeAnswers)
		if err != nil {
			return nil, err
		}
		return gtransport.DialPool(c.ctx, option.WithGRPCConn(conn))
	}
	return err
}

func (c *Client) connectToGoogle(config Config) error {
	found, err := config.Account.Credentials(rest.BigqueryScope)
	if err != nil {
		return fmt.Errorf("no credentials for BigQuery: %w; set bigquery.credentials_file or Application Default Credentials, or try weir with --sandbox", err)
	}
	common := []option.ClientOption{option.WithAuthCredentials(found), option.WithLogger(googleauth.Silent)}
	if c.rest, err = rest.NewService(c.ctx, slices.Concat(common, config.restOptions)...); err != nil {
		return err
	}
	options := slices.Concat(common, []option.ClientOption{
		option.WithEndpoint(storageEndpoint),
		option.WithGRPCDialOption(reconnectSoon), option.WithGRPCDialOption(largeAnswers), option.WithGRPCDialOption(noticeSilence),
	}, config.storageOptions)
	c.channels.spread = min(runtime.GOMAXPROCS(0), 4)
	c.channels.dial = func() (gtransport.ConnPool, error) { return gtransport.DialPool(c.ctx, options...) }
	return nil
}

// Close ends the appends in flight, and closes the connections.
func (c *Client) Close() error {
	c.cancel()
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
	return c.channels.close()
}

// ChargeTo counts the client's tables in a budget. Call it before any is used. It does nothing to a nil client.
func (c *Client) ChargeTo(b *budget.Budget) {
	if c != nil {
		c.budget = b
	}
}

// Table returns the one handle for a name. It does no I/O.
func (c *Client) Table(name Name) *Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables[name] == nil {
		c.tables[name] = &Table{client: c, name: name, turn: make(chan struct{}, 1)}
	}
	t := c.tables[name]
	if c.borrowed != nil && !c.borrowed[t] {
		c.borrowed[t] = true
		t.borrowers++
	}
	return t
}

// call makes one REST call, with a deadline.
func call[T any](ctx context.Context, c *Client, do func(context.Context) (T, error)) (result T, err error) {
	select {
	case c.restSlots <- struct{}{}:
		defer func() { <-c.restSlots }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, restTimeout)
	defer cancel()
	return do(ctx)
}

// Name is a table's full name.
type Name struct {
	Project, Dataset, Table string
}

func (n Name) String() string { return n.Project + "." + n.Dataset + "." + n.Table }
