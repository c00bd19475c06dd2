package googleauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"
	iam "google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/fault"
)

// impersonate trades a token for one of the other account. It uses the generated client,
// since the auth library's has no way to tell a refusal from an outage.
func (s *tokenProvider) impersonate(ctx context.Context, own *auth.Token) (*auth.Token, error) {
	options := []option.ClientOption{option.WithHTTPClient(http.DefaultClient), option.WithLogger(Silent)}
	if s.IAMEndpoint != "" {
		options = append(options, option.WithEndpoint(s.IAMEndpoint))
	}
	service, err := iam.NewService(ctx, options...)
	if err != nil {
		return nil, err
	}
	request := service.Projects.ServiceAccounts.GenerateAccessToken("projects/-/serviceAccounts/"+s.Impersonate,
		&iam.GenerateAccessTokenRequest{Scope: []string{s.scope}})
	request.Header().Set("Authorization", "Bearer "+own.Value)
	answer, err := request.Context(ctx).Do()
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return nil, credential.Refusal("Google, asked to impersonate "+s.Impersonate+",", refusal.Code, "",
			"grant weir's own account roles/iam.serviceAccountTokenCreator on that one, and enable iamcredentials.googleapis.com")
	}
	var expiry time.Time
	if err == nil {
		expiry, err = time.Parse(time.RFC3339, answer.ExpireTime)
	}
	if err != nil {
		return nil, fault.Wait(fault.Unavailable, fmt.Errorf("impersonate %s: %w", s.Impersonate, err))
	}
	return &auth.Token{Value: answer.AccessToken, Type: "Bearer", Expiry: expiry}, nil
}
