package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"cloud.google.com/go/storage"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	awscredentials "github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"
	"google.golang.org/api/option"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/fault"
)

// Clients are made here, and not by gocloud from the URL, which looks for credentials whatever the endpoint.

// anyRegion signs requests to a server that has no regions.
const anyRegion = "us-east-1"

func openGCS(ctx context.Context, l Location) (*blob.Bucket, func(), error) {
	options := []option.ClientOption{storage.WithJSONReads(), option.WithTelemetryDisabled(), option.WithLogger(googleauth.Silent)}
	if l.Endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimSuffix(l.Endpoint, "/")+"/storage/v1/"))
	}
	transport := &http.Transport{}
	// A token is never sent in plaintext.
	if l.Local || strings.HasPrefix(l.Endpoint, "http://") {
		options = append(options, option.WithHTTPClient(&http.Client{Transport: transport}), option.WithoutAuthentication())
	} else {
		found, err := l.Google.Credentials(storage.ScopeReadWrite)
		if err != nil {
			return nil, nil, fault.Hold(fault.PermissionDenied, fmt.Errorf("no credentials for %s: %w", l, err),
				"set bigquery.credentials_file or Application Default Credentials")
		}
		options = append(options, option.WithAuthCredentials(found))
	}
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, nil, fmt.Errorf("open %s: %w", l, err)
	}
	client.SetRetry(storage.WithMaxAttempts(3)) // by default it hides an outage until the deadline
	bucket, err := gcsblob.OpenBucket(ctx, nil, l.Bucket, &gcsblob.Options{Client: client})
	return bucket, func() { _ = client.Close(); transport.CloseIdleConnections() }, err
}

func openS3(ctx context.Context, l Location) (_ *blob.Bucket, release func(), err error) {
	transport := &http.Transport{}
	settings := aws.Config{Region: l.Region, Credentials: aws.AnonymousCredentials{}, HTTPClient: &http.Client{Transport: transport}}
	if !l.Local {
		if settings, err = findAWSConfig(ctx, l); err != nil {
			return nil, nil, err
		}
	} else if id := os.Getenv("AWS_ACCESS_KEY_ID"); id != "" {
		settings.Credentials = awscredentials.NewStaticCredentialsProvider(id, os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"))
	}
	if l.Endpoint != "" {
		settings.BaseEndpoint = &l.Endpoint
		settings.Region = cmp.Or(settings.Region, anyRegion)
		// Not every other server knows the checksums that AWS's client adds.
		settings.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		settings.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle = l.Endpoint != ""
		o.DisableLogOutputChecksumValidationSkipped = true
	})
	bucket, err := s3blob.OpenBucket(ctx, client, l.Bucket, &s3blob.Options{RequestChecksumCalculation: settings.RequestChecksumCalculation})
	return bucket, transport.CloseIdleConnections, err
}

func findAWSConfig(ctx context.Context, l Location) (aws.Config, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(l.Region))
	if err == nil && settings.Region == "" && l.Endpoint == "" {
		return settings, fault.Hold(fault.RequestRefused, errors.New(l.String()+" has no region"), "add ?region=... to the URL, or set AWS_REGION")
	}
	if err == nil {
		_, err = settings.Credentials.Retrieve(ctx)
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		err = errors.New("the profile's credential_process failed") // the error would quote its output
	}
	if err != nil {
		return settings, fault.Hold(fault.PermissionDenied, fmt.Errorf("no credentials for %s: %w", l, err),
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the pod a role")
	}
	return settings, nil
}
