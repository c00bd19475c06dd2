// Package registry gets schemas over HTTP: from a Confluent-compatible registry,
// and from plain URLs. A call makes one attempt and classes its error with
// package fault; backing off is the caller's job.
package registry

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/weakmap"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswerBytes = 32 << 20
)

// ErrNoSubject is in the chain of Latest's error, a hold, when the registry has no such subject.
var ErrNoSubject = errors.New("the registry has no such subject")

// Config says where a registry is.
type Config struct {
	URL, Username string
	// Password is called for each request, so that a rotated one needs no restart.
	Password func() (string, error)
	// Token and Headers are also called for each request. A token is used in place of the password.
	Token   func(context.Context) (string, error)
	Headers map[string]func() (string, error)
	TLS     *tls.Config
	// LostIDs are ids that the registry is right to lack, however many records name them.
	LostIDs []int
}

// Schema is a registered schema with all that it refers to. Callers share it, and must not change it.
// A client gives the same pointer for equal schemas of one id. It keeps none that no caller holds.
type Schema struct {
	// ID is 0 for a schema that was asked for by GUID, unless the registry tells it.
	ID int
	// Type is AVRO, PROTOBUF or JSON.
	Type string
	Text string
	// References are transitive, with dependencies first and each name once.
	References []Reference
	// Tags are from its metadata and that of its references, by a pattern of field names.
	Tags map[string][]string
	// RuleSet is the JSON of Confluent's rules for it, if it has any.
	RuleSet []byte `json:",omitempty"`

	// answers keeps the references in the client, for the next schema that has them.
	answers []*answer
}

// Reference is a schema under the name that others use for it: an Avro type, an import path or a $ref.
type Reference struct {
	Name, Text string
	// Subject is the one that it is a version of.
	Subject string
}

// Client talks to one registry. It is safe for concurrent use.
type Client struct {
	api      *sr.Client
	server   *server
	schemas  memo[Name, Schema]
	versions memo[sr.SubjectVersion, answer]
	misses   misses
	lostIDs  []int
	// distinct has one of each schema, by its digest, however many subjects it is asked for under.
	distinct weakmap.Map[[sha256.Size]byte, Schema]
	// readyAt is when the registry last gave no sign of being unready.
	readyAt atomic.Pointer[time.Time]
}

// New checks the config. It makes no request.
func New(config Config) (*Client, error) {
	server, err := newServer("the registry", config.URL, config.TLS, requestTimeout, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	server.checkURL = "check registry.url"
	server.checkAccess = "check " + config.credentialKeys() + ", and that the account may read schemas"
	server.checkTLS = "check the scheme of registry.url, and registry.tls"
	// A client certificate is a credential too, and cannot be left off one request.
	server.http.CheckRedirect = server.stayOnOrigin
	api, err := sr.NewClient(sr.URLs(server.url.String()), sr.HTTPClient(server.http), sr.UserAgent(userAgent), sr.PreReq(config.authorize))
	if err != nil {
		return nil, err
	}
	return &Client{api: api, server: server, misses: misses{now: time.Now}, lostIDs: config.LostIDs}, nil
}

func (config Config) credentialKeys() string {
	keys := "registry.username and registry.password"
	if config.Token != nil {
		keys = "registry.token or registry.oauth"
	}
	if config.TLS != nil && config.TLS.GetClientCertificate != nil {
		keys = "registry.tls.cert_file, " + keys
	}
	return keys
}

func (config Config) authorize(request *http.Request) error {
	for name, read := range config.Headers {
		value, err := read()
		if err == nil && !httpguts.ValidHeaderFieldValue(value) {
			err = errors.New("it has a line break or a control character")
		}
		if err != nil {
			return fault.Hold(fault.PermissionDenied, fmt.Errorf("the registry's header %s: %w", name, err), "check registry.headers")
		}
		request.Header.Set(name, value)
	}
	if config.Token != nil {
		token, err := config.Token(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	}
	if config.Username == "" {
		return nil
	}
	var password string
	if config.Password != nil {
		var err error
		if password, err = config.Password(); err != nil {
			return fault.Hold(fault.PermissionDenied, fmt.Errorf("the registry's password: %w", err), "check registry.password_file")
		}
	}
	request.SetBasicAuth(config.Username, password)
	return nil
}

// Close closes idle connections. A request in flight ends with its callers' contexts.
func (c *Client) Close() { c.server.http.CloseIdleConnections() }

// Named returns the schema that a record names. A registry that predates GUIDs lacks them all.
//
// If the registry lacks it, neighbours is called. The record is at fault only if the registry serves
// another schema of its topic, and a lagging replica has had time to catch up.
func (c *Client) Named(ctx context.Context, name Name, neighbours func() Neighbours) (*Schema, error) {
	// Confluent answers these with the same 404 as a wrong URL, which would hold the partition.
	if name.ID < 0 || name.ID > math.MaxInt32 {
		return nil, errUnknown(name)
	}
	schema, err := c.fetch(ctx, name)
	if errors.Is(err, errLacked) {
		return c.explainMiss(ctx, name, neighbours())
	}
	return schema, err
}

// fetch returns errLacked for a schema that the registry says it does not have.
func (c *Client) fetch(ctx context.Context, name Name) (*Schema, error) {
	return c.schemas.get(ctx, name, func(ctx context.Context) (*Schema, error) {
		if c.misses.isFresh(name) {
			return nil, errUnknown(name)
		}
		found, err := c.getByName(ctx, name)
		// Apicurio says "no subject" of an id whose versions were deleted, and of any unknown one in its legacy id mode.
		lacked := hasCode(err, codeNoSchema) || isAbsent(err)
		// Without the Ping, one stray record that starts like a GUID frame would hold its partition for good.
		if lacked || (name.IsGUID && hasStatus(err, http.StatusNotFound) && c.Ping(ctx) == nil) {
			return nil, errLacked
		}
		if err != nil {
			return nil, c.classify(withoutMessage(err))
		}
		if !name.IsGUID {
			found.ID = name.ID
		}
		c.misses.found(name, found.ID)
		return c.resolve(ctx, found)
	})
}

func (c *Client) getByName(ctx context.Context, name Name) (*answer, error) {
	// A GUID is the same in every context.
	if name.Subject != "" && !name.IsGUID {
		found, err := c.getSchema(sr.WithParams(ctx, sr.Subject(name.Subject)), name.path())
		// Some registries look nowhere but under the subject, which is only a guess.
		if !hasStatus(err, http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusUnprocessableEntity) {
			return found, err
		}
	}
	return c.getSchema(ctx, name.path())
}

// Latest returns a subject's newest version. It asks the registry every time.
func (c *Client) Latest(ctx context.Context, subject string) (*Schema, error) {
	found, err := c.getVersion(ctx, subject, "latest")
	if isAbsent(err) {
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("%w: %q", ErrNoSubject, subject), "register it, or correct its name")
	}
	if err != nil {
		return nil, c.classify(err)
	}
	c.misses.found(Name{ID: found.ID}, found.ID)
	return c.resolve(ctx, found)
}

// Ping checks that the URL is a registry's, and that it takes the credentials.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.someSubjects(ctx)
	return err
}

// someSubjects returns at least one of the subjects that the account may read, if there are any.
func (c *Client) someSubjects(ctx context.Context) (subjects []string, _ error) {
	if err := c.get(sr.WithParams(ctx, sr.Limit(1)), "/subjects", &subjects); err != nil {
		return nil, c.classify(err)
	}
	return subjects, nil
}

// answer has only what weir reads. The library's own type refuses a schema for a kind of rule that it does not know.
type answer struct {
	ID         int                  `json:"id"`
	Subject    string               `json:"subject"`
	Type       string               `json:"schemaType"`
	Text       string               `json:"schema"`
	References []sr.SchemaReference `json:"references"`
	Version    int                  `json:"version"`
	Metadata   struct {
		Tags map[string][]string `json:"tags"`
	} `json:"metadata"`
	RuleSet json.RawMessage `json:"ruleSet"`
}

func (c *Client) getVersion(ctx context.Context, subject, version string) (*answer, error) {
	path, err := subjectPath(subject)
	if err != nil {
		return nil, err
	}
	return c.getSchema(ctx, path+"/versions/"+version)
}

func subjectPath(subject string) (string, error) {
	// No escape keeps these from changing the path.
	if subject == "" || subject == "." || subject == ".." {
		return "", ErrNoSubject
	}
	return "/subjects/" + url.PathEscape(subject), nil
}

func (c *Client) getSchema(ctx context.Context, path string) (*answer, error) {
	var found answer
	if err := c.get(ctx, path, &found); err != nil {
		return nil, err
	}
	// Only a Protobuf file can be empty.
	if found.Text == "" && found.Type != "PROTOBUF" {
		return nil, c.errNotRegistry()
	}
	return &found, nil
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	return c.call(ctx, http.MethodGet, path, nil, into)
}

func (c *Client) call(ctx context.Context, method, path string, request, into any) error {
	var body []byte
	if err := c.api.Do(ctx, method, path, request, &body); err != nil {
		return err
	}
	if json.Unmarshal(body, into) != nil {
		return c.errNotRegistry()
	}
	return nil
}
