package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/fault"
)

// msk signs in to Amazon MSK with the AWS SDK's default credentials.
type msk struct {
	sasl.Mechanism
	// sharedFile is read only to notice a change, which the SDK never does.
	sharedFile func() (string, error)
	keys       credential.Cache[aws.Credentials]
}

func newMSK() *msk {
	path := cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), awsconfig.DefaultSharedCredentialsFilename())
	m := &msk{sharedFile: credential.Secret(credential.File(path))}
	m.Mechanism = mskiam.ManagedStreamingIAM(func(ctx context.Context) (mskiam.Auth, error) {
		shared, _ := m.sharedFile() // most have none
		keys, err := m.keys.Get(ctx, shared, findAWSKeys)
		sent.add(keys.SessionToken)
		return mskiam.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, UserAgent: "weir"}, err
	})
	return m
}

// Authenticate classes the one failure of signing: a host name that has no region in it.
func (m *msk) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := m.Mechanism.Authenticate(ctx, host)
	if _, classed := errors.AsType[*fault.Error](err); err != nil && !classed && ctx.Err() == nil {
		err = fault.Hold(fault.PermissionDenied, fmt.Errorf("sign in to MSK: %w", err), "set AWS_REGION")
	}
	return session, first, err
}

func findAWSKeys(ctx context.Context) (keys aws.Credentials, expiry time.Time, _ error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx)
	if err == nil {
		keys, err = settings.Credentials.Retrieve(ctx)
	}
	if err == nil {
		if keys.CanExpire {
			expiry = keys.Expires
		}
		return keys, expiry, nil
	}
	const remedy = "give the pod a role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	var answer interface{ HTTPStatusCode() int }
	if errors.As(err, &answer) && answer.HTTPStatusCode() != 0 {
		return keys, expiry, credential.Refusal("AWS, asked for credentials for MSK,", answer.HTTPStatusCode(), "", remedy)
	}
	text := err.Error()
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		text = "the profile's credential_process failed" // the error would quote its output
	}
	return keys, expiry, fault.Hold(fault.PermissionDenied, errors.New("no credentials for MSK: "+text), remedy)
}
