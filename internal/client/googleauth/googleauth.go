// Package googleauth gets Google's access tokens, for BigQuery, Cloud Storage and managed Kafka.
package googleauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/fault"
)

const cloudPlatform = "https://www.googleapis.com/auth/cloud-platform"

// Silent is the logger for Google's clients. Their own, which GOOGLE_SDK_GO_LOGGING_LEVEL switches on, prints tokens.
var Silent = slog.New(slog.DiscardHandler)

// Account says who weir is to Google. The zero value is Application Default Credentials.
type Account struct {
	// File is a service account's key, or another of Google's credential files.
	File string
	// Impersonate is the email of a service account to act as.
	Impersonate string
	// IAMEndpoint replaces the URL of the service that grants impersonation, for tests.
	IAMEndpoint string
}

// tokenProvider gets and caches an account's tokens for one scope.
type tokenProvider struct {
	Account
	scope string
	// key gives an empty file where the credentials are not in a file that is named.
	key   func() (keyFile, error)
	cache credential.Cache[grant]
}

// keyFile is the part of a credential file that weir reads itself.
type keyFile struct {
	Type             credentials.CredType `json:"type"`
	Email            string               `json:"client_email"`
	ImpersonationURL string               `json:"service_account_impersonation_url"`
	text             string
}

// grant is a token, and the credentials that it came from.
type grant struct {
	token auth.Token
	from  *auth.Credentials
}

var fileTypes = []credentials.CredType{
	credentials.ServiceAccount, credentials.ExternalAccount, credentials.ImpersonatedServiceAccount,
	credentials.AuthorizedUser, credentials.ExternalAccountAuthorizedUser,
}

func (a Account) tokenProvider(scope string) *tokenProvider {
	s := &tokenProvider{Account: a, scope: scope, key: func() (keyFile, error) { return keyFile{}, nil }}
	// The library would read the variable's file only once.
	s.File = cmp.Or(a.File, os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"))
	if s.File != "" {
		s.key = credential.Reloading(credential.File(s.File), s.parse)
	}
	return s
}

func (s *tokenProvider) parse(text string) (keyFile, error) {
	key := keyFile{text: text}
	// The parser's error would quote the file.
	if json.Unmarshal([]byte(text), &key) != nil || !slices.Contains(fileTypes, key.Type) {
		return key, fmt.Errorf("%s is not a whole credential file of Google's, in JSON", s.File)
	}
	if _, err := s.find(key); err != nil {
		return key, fmt.Errorf("%s: %w", s.File, err)
	}
	return key, nil
}

func (s *tokenProvider) find(key keyFile) (*auth.Credentials, error) {
	options := &credentials.DetectOptions{Scopes: []string{s.scope}, Logger: Silent}
	if s.Impersonate != "" {
		options.Scopes = []string{cloudPlatform}
	}
	if key.text == "" {
		return credentials.DetectDefault(options)
	}
	return credentials.NewCredentialsFromJSON(key.Type, []byte(key.text), options)
}

// Credentials finds the account's credentials, but asks for no token. They follow a file that is
// replaced. A failure to get a token is classed, and has the gRPC status of its class.
func (a Account) Credentials(scope string) (*auth.Credentials, error) {
	s := a.tokenProvider(scope)
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	found, err := s.find(key)
	if err != nil {
		return nil, err
	}
	options := &auth.CredentialsOptions{TokenProvider: s, UniverseDomainProvider: auth.CredentialsPropertyFunc(found.UniverseDomain)}
	if found.JSON() == nil {
		options.UniverseDomainProvider = nil // the metadata server would be asked on the way to every token
	}
	if a.Impersonate == "" { // the other account may have no right to this one's quota project
		options.QuotaProjectIDProvider = auth.CredentialsPropertyFunc(found.QuotaProjectID)
	}
	return auth.NewCredentials(options), nil
}

// Token implements auth.TokenProvider.
func (s *tokenProvider) Token(ctx context.Context) (*auth.Token, error) {
	granted, err := s.grant(ctx)
	if err != nil {
		return nil, withStatus{fault.Of(err)}
	}
	// Google's HTTP clients keep a token until it expires, and so would not see a new key for an hour.
	granted.token.Expiry = time.Unix(1, 0)
	return &granted.token, nil
}

func (s *tokenProvider) grant(ctx context.Context) (grant, error) {
	key, err := s.key()
	if err != nil {
		return grant{}, errNoCredentials(err)
	}
	return s.cache.Get(ctx, key.text, func(ctx context.Context) (none grant, never time.Time, _ error) {
		found, err := s.find(key)
		if err != nil {
			return none, never, errNoCredentials(err)
		}
		token, err := found.Token(ctx)
		if err != nil {
			return none, never, s.explain(err)
		}
		if s.Impersonate != "" {
			if token, err = s.impersonate(ctx, token); err != nil {
				return none, never, err
			}
		}
		return grant{*token, found}, token.Expiry, nil
	})
}
