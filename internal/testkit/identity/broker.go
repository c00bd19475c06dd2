package identity

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// StartBroker starts a broker that lets accept judge each login of a mechanism that has one message.
// It also serves clients that do not log in, so that a test can fill it.
func StartBroker(tb testing.TB, mechanism string, accept func(message string) bool, options ...kfake.Opt) (addr string) {
	tb.Helper()
	broker, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(broker.Close)
	broker.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	broker.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if message := string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); !accept(message) {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			response.ErrorMessage = new("no entry for " + message)
		} else if mechanism == "AWS_MSK_IAM" {
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
		}
		return response, nil, true
	})
	return broker.ListenAddrs()[0]
}

// OAuthBearer takes an OAUTHBEARER message apart. Its token is empty if it is malformed.
func OAuthBearer(message string) (token string, extensions []string) {
	fields, begins := strings.CutPrefix(message, "n,,\x01auth=Bearer ")
	fields, ends := strings.CutSuffix(fields, "\x01\x01")
	if !begins || !ends {
		return "", nil
	}
	parts := strings.Split(fields, "\x01")
	return parts[0], parts[1:]
}
