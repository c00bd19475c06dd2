// Package mongodb reads a MongoDB collection as JSON. It dials only the servers in the URL, and no error quotes that.
package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"

	"github.com/weir/weir/internal/fault"
)

const (
	dialTimeout = 10 * time.Second
	// batchTimeout bounds the wait for a batch, which the server keeps to 16 MiB.
	batchTimeout = 2 * time.Minute
	defaultPort  = "27017"
	// These are the server's codes for a user who may not, and for one that it does not know.
	unauthorized, authenticationFailed = 13, 18
)

// Collection names a collection or a view.
type Collection struct {
	// URL returns the connection string.
	URL            func() (string, error)
	Database, Name string
}

func (c *Collection) String() string { return c.Database + "." + c.Name }

// Reach reports whether the collection is there and may be read.
func (c *Collection) Reach(ctx context.Context) error {
	return c.read(ctx, options.Find().SetLimit(1), func(bson.Raw) error { return nil })
}

// Each calls see with each document, as a JSON object of the top-level fields that wanted picks.
// The text is valid until see returns. An error from see ends it, and is returned as it is.
func (c *Collection) Each(ctx context.Context, wanted func(field string) bool, see func(document []byte) error) error {
	var text []byte
	return c.read(ctx, options.Find(), func(document bson.Raw) error {
		text = appendObject(text[:0], document, wanted)
		return see(text)
	})
}

func (c *Collection) read(ctx context.Context, find *options.FindOptionsBuilder, see func(bson.Raw) error) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = client.Disconnect(closing)
	}()
	cursor, err := c.find(ctx, client.Database(c.Database), find)
	if err != nil {
		return err
	}
	for next(ctx, cursor) {
		if err := see(cursor.Current); err != nil {
			return err
		}
	}
	return c.explain(cursor.Err())
}

// find refuses a collection that does not exist, which the server would read as an empty one.
func (c *Collection) find(ctx context.Context, database *mongo.Database, find *options.FindOptionsBuilder) (*mongo.Cursor, error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	cursor, err := database.Collection(c.Name).Find(ctx, bson.D{}, find)
	if err != nil || cursor.RemainingBatchLength() > 0 {
		return cursor, c.explain(err)
	}
	names, err := database.ListCollectionNames(ctx, bson.D{{Key: "name", Value: c.Name}}, options.ListCollections().SetAuthorizedCollections(true))
	if err == nil && len(names) == 0 {
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("MongoDB has no collection %s", c), "correct its database and collection")
	}
	return cursor, c.explain(err)
}

func next(ctx context.Context, cursor *mongo.Cursor) bool {
	if cursor.RemainingBatchLength() > 0 {
		return cursor.Next(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	return cursor.Next(ctx)
}

// errBadURL stands for the driver's errors, which may quote a part of the URL.
var errBadURL = fault.Hold(fault.RequestRefused, errors.New("MongoDB's driver refuses the url"),
	"check its options, the files that they name and any SRV record, and percent-encode the password")

func (c *Collection) connect() (*mongo.Client, error) {
	url, err := c.URL()
	if err != nil {
		return nil, fault.Hold(fault.PermissionDenied, err, "let weir's user read url_file")
	}
	// A certificate's OCSP responder is a server that the URL does not name. A stapled answer is still checked.
	settings := options.Client().SetAppName("weir").SetServerSelectionTimeout(dialTimeout).SetDisableOCSPEndpointCheck(true).ApplyURI(url)
	if settings.Validate() != nil {
		return nil, errBadURL
	}
	if settings.Auth != nil && slices.Contains([]string{auth.MongoDBAWS, auth.MongoDBOIDC}, strings.ToUpper(settings.Auth.AuthMechanism)) {
		return nil, fault.Hold(fault.RequestRefused, errors.New("the url's authMechanism would ask a cloud for credentials"), "sign in with a password or a certificate")
	}
	// Otherwise the driver would leave a lone server for the names by which its replica set knows its members.
	isLone := len(settings.Hosts) == 1 && settings.ReplicaSet == nil && settings.LoadBalanced == nil && strings.HasPrefix(url, "mongodb://")
	if isLone && settings.Direct == nil {
		settings.SetDirect(true)
	}
	client, err := mongo.Connect(settings.SetDialer(namedHosts(settings.Hosts)))
	if err != nil {
		return nil, errBadURL
	}
	return client, nil
}

// namedHosts dials these and no others.
type namedHosts []string

func (hosts namedHosts) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !slices.ContainsFunc(hosts, func(host string) bool {
		return strings.EqualFold(host, address) || strings.EqualFold(host+":"+defaultPort, address)
	}) {
		return nil, fmt.Errorf("%s is not in the url; list each member of the replica set there", address)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
}

func (c *Collection) explain(err error) error {
	if err == nil {
		return nil
	}
	cause := fmt.Errorf("read MongoDB's collection %s: %w", c, err)
	_, isRefusedUser := errors.AsType[*auth.Error](err)
	refusal, isRefusal := errors.AsType[mongo.ServerError](err)
	if isRefusedUser && !mongo.IsNetworkError(err) || isRefusal && (refusal.HasErrorCode(unauthorized) || refusal.HasErrorCode(authenticationFailed)) {
		return fault.Hold(fault.PermissionDenied, cause, "check the url's user, password and authSource, and give that user the role read")
	}
	return fault.Wait(fault.Unavailable, cause)
}
