package googleauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"time"

	"cloud.google.com/go/compute/metadata"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/fault"
)

const kafkaHeader = `{"typ":"JWT","alg":"GOOG_OAUTH2_TOKEN"}`

var impersonatedEmail = regexp.MustCompile(`/serviceAccounts/([^/:]+):generateAccessToken$`)

// KafkaTokens returns the OAUTHBEARER tokens of Managed Service for Apache Kafka, which have a JWT's
// shape, and the access token in place of a signature. An empty principal is the account's own email.
func (a Account) KafkaTokens(principal string) credential.Token {
	s := a.tokenProvider(cloudPlatform)
	return func(ctx context.Context) (string, error) {
		granted, err := s.grant(ctx)
		if err != nil {
			return "", err
		}
		subject := cmp.Or(principal, a.Impersonate)
		if subject == "" {
			if subject, err = s.email(ctx, granted); err != nil {
				return "", err
			}
		}
		claims, err := json.Marshal(map[string]any{
			"iss": "Google", "sub": subject, "scope": "kafka", "iat": time.Now().Unix(), "exp": granted.token.Expiry.Unix(),
		})
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(kafkaHeader)) + "." + encode(claims) + "." + encode([]byte(granted.token.Value)), err
	}
}

// email goes by the credentials that the token came from, which may not be the file as it is now.
func (s *tokenProvider) email(ctx context.Context, granted grant) (string, error) {
	if granted.from.JSON() == nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		email, err := metadata.NewWithOptions(&metadata.Options{Logger: Silent, UseDefaultClient: true}).EmailWithContext(ctx, "default")
		if err != nil {
			return "", s.explain(err)
		}
		return email, nil
	}
	var key keyFile
	_ = json.Unmarshal(granted.from.JSON(), &key) // the library has parsed it
	if parts := impersonatedEmail.FindStringSubmatch(key.ImpersonationURL); parts != nil {
		return parts[1], nil
	}
	if key.Email == "" {
		return "", fault.Hold(fault.PermissionDenied, errors.New("the credentials for Google name no service account"), "set kafka.sasl.username to the principal's email")
	}
	return key.Email, nil
}
