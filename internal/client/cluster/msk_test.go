package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/identity"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

var awsKeys = aws.Credentials{AccessKeyID: "AKID", SecretAccessKey: identity.Marker + "-key", SessionToken: identity.Marker + "/session+token="}

// signedRight signs the login again with the AWS SDK, which shares no code with the Kafka client's signer.
func signedRight(message string) bool {
	const emptyBody = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	var login map[string]string
	if json.Unmarshal([]byte(message), &login) != nil {
		return false
	}
	at, err := time.Parse("20060102T150405Z", login["x-amz-date"])
	if err != nil || time.Since(at).Abs() > 5*time.Minute || login["action"] != "kafka-cluster:Connect" || login["x-amz-security-token"] != awsKeys.SessionToken {
		return false
	}
	query := url.Values{"Action": {login["action"]}, "X-Amz-Expires": {login["x-amz-expires"]}}
	request := &http.Request{Method: http.MethodGet, Header: http.Header{}, URL: &url.URL{Scheme: "kafka", Host: "127.0.0.1", Path: "/", RawQuery: query.Encode()}}
	signed, _, err := v4.NewSigner().PresignHTTP(context.Background(), awsKeys, request, emptyBody, "kafka-cluster", "eu-west-1", at)
	want, _ := url.Parse(signed)
	return err == nil && login["x-amz-signature"] == want.Query().Get("X-Amz-Signature") && login["x-amz-credential"] == want.Query().Get("X-Amz-Credential")
}

func TestMSKLoginsAreSignedWithTheCurrentKeys(t *testing.T) {
	profile := func(secret string) string {
		return fmt.Sprintf("[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n", awsKeys.AccessKeyID, secret, awsKeys.SessionToken)
	}
	file := identity.NewFile(t, "")
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file.Path)
	client, err := NewClient(Config{Brokers: []string{identity.StartBroker(t, "AWS_MSK_IAM", signedRight)}, Mechanism: "AWS_MSK_IAM"})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	login := func() error { return Classify(client.Ping(t.Context())) }

	identity.ExpectFault(t, login(), fault.NeedsPerson, "no credentials for MSK")
	file.Write(profile("revoked"))
	identity.ExpectFault(t, login(), fault.NeedsPerson, "set AWS_REGION")
	t.Setenv("AWS_REGION", "eu-west-1")
	identity.ExpectFault(t, login(), fault.NeedsPerson, `"x-amz-security-token":"[redacted]"`)
	file.Write(profile(awsKeys.SecretAccessKey))
	if err := login(); err != nil {
		t.Fatal(err)
	}
}
