package credential

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/weir/weir/internal/fault"
)

// Token gives the bearer token to send now. Its errors are classed.
type Token = func(context.Context) (string, error)

// sendable keeps a token from ending the header or the SASL field that it goes in.
var sendable = regexp.MustCompile(`^[[:graph:]]+$`)

// GivenToken returns the token that read finds. key is its place in the config.
func GivenToken(key string, read func() (string, error)) Token {
	current := Reloading(read, func(text string) (string, error) {
		text = strings.TrimSpace(text)
		if !sendable.MatchString(text) {
			return "", errors.New("it is empty, or is not one word of printable ASCII")
		}
		return text, nil
	})
	return func(context.Context) (string, error) {
		token, err := current()
		if err != nil {
			return "", fault.Hold(fault.PermissionDenied, fmt.Errorf("%s: %w", key, err), "give the token alone, without the word Bearer")
		}
		return token, nil
	}
}

// OAuth is a client that gets its tokens by the client credentials grant.
type OAuth struct {
	// Key is its place in the config.
	Key                string
	TokenURL, ClientID string
	ClientSecret       func() (string, error)
	Scopes             []string
	// Parameters are further fields of the request, such as audience.
	Parameters map[string]string
	TLS        *tls.Config
}

// Tokens makes no request until a token is asked for.
func (o OAuth) Tokens() Token {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = o.TLS
	transport.DisableKeepAlives = true
	// A redirect could take the secret to a host that the config does not name.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	parameters := url.Values{}
	for name, value := range o.Parameters {
		parameters.Set(name, value)
	}
	var cache Cache[string]
	return func(ctx context.Context) (string, error) {
		secret, err := o.ClientSecret()
		if err != nil {
			return "", fault.Hold(fault.PermissionDenied, fmt.Errorf("the OAuth client's secret: %w", err), "check "+o.Key+".client_secret_file")
		}
		return cache.Get(ctx, secret, func(ctx context.Context) (string, time.Time, error) {
			grant := clientcredentials.Config{ClientID: o.ClientID, ClientSecret: secret, TokenURL: o.TokenURL, Scopes: o.Scopes, EndpointParams: parameters}
			token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
			if err == nil && !sendable.MatchString(token.AccessToken) {
				err = errors.New("unusable token")
			}
			if err != nil {
				return "", time.Time{}, o.explain(ctx, err)
			}
			return token.AccessToken, token.Expiry, nil
		})
	}
}

// explain leaves out the library's words, which quote the answer, and that may echo the request.
func (o OAuth) explain(ctx context.Context, err error) error {
	server := "the server of " + o.Key + ".token_url"
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return Refusal(server, refusal.Response.StatusCode, refusal.ErrorCode, "check token_url, client_id, client_secret and scopes under "+o.Key)
	}
	if located, ok := errors.AsType[*url.Error](err); ok {
		cause := fmt.Errorf("reach %s: %w", server, located.Err)
		if IsTLSRefusal(err) {
			return fault.Hold(fault.PermissionDenied, cause, "check the scheme of "+o.Key+".token_url, and "+o.Key+".tls")
		}
		return fault.Wait(fault.Unavailable, cause)
	}
	if ctx.Err() != nil || strings.HasPrefix(err.Error(), "oauth2: cannot fetch token") {
		return fault.Wait(fault.Unavailable, errors.New(server+" did not finish its answer"))
	}
	return fault.Hold(fault.RequestRefused, errors.New(server+" answered with no usable token"), "check that it is the token endpoint")
}

// standardCodes are the errors of RFC 6749 and RFC 8693, and all of an answer that is safe to repeat.
var standardCodes = []string{
	"invalid_request", "invalid_client", "invalid_grant", "invalid_scope", "invalid_target",
	"unauthorized_client", "unsupported_grant_type", "access_denied",
}

// Refusal classes the answer of a server that gave no token. code is its OAuth error, if it sent one.
func Refusal(server string, status int, code, remedy string) error {
	cause := fmt.Errorf("%s answered %s", server, strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))))
	if slices.Contains(standardCodes, code) {
		cause = fmt.Errorf("%w (%s)", cause, code)
	}
	switch {
	case status == http.StatusTooManyRequests:
		return fault.Wait(fault.Quota, cause)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return fault.Wait(fault.Unavailable, cause)
	}
	return fault.Hold(fault.PermissionDenied, cause, remedy)
}

// IsTLSRefusal reports a handshake that will fail again: one end does not trust the other, or speaks no TLS.
func IsTLSRefusal(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plaintext := errors.AsType[tls.RecordHeaderError](err)
	// This is how crypto/tls reports the server's alert, such as for a missing client certificate.
	operation, ok := errors.AsType[*net.OpError](err)
	// Java says "user canceled" when it closes a connection in the ordinary way.
	alerted := ok && operation.Op == "remote error" && !strings.HasSuffix(operation.Error(), "user canceled")
	return untrusted || plaintext || alerted || errors.Is(err, http.ErrSchemeMismatch)
}
