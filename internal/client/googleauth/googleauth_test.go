package googleauth

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/identity"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

const own, other, scope = "own@acme.test", "other@acme.test", "a-scope"

// open returns a function that says whose token the account gives now.
func open(t *testing.T, google *identity.Google, a Account) func() (identity.Grant, error) {
	t.Helper()
	a.IAMEndpoint = google.URL
	found, err := a.Credentials(scope)
	if err != nil {
		t.Fatal(err)
	}
	return func() (identity.Grant, error) {
		token, err := found.Token(t.Context())
		if err != nil {
			return identity.Grant{}, err
		}
		return google.Granted(token.Value), nil
	}
}

func expectAccount(t *testing.T, granted func() (identity.Grant, error), email string) {
	t.Helper()
	if got, err := granted(); err != nil || got != (identity.Grant{Subject: email, Scope: scope}) {
		t.Fatalf("got %v, %v; want %s", got, err, email)
	}
}

func expectPrincipal(t *testing.T, google *identity.Google, a Account, email string) {
	t.Helper()
	a.IAMEndpoint = google.URL
	if token, err := a.KafkaTokens("")(t.Context()); err != nil || google.KafkaPrincipal(token) != email {
		t.Fatalf("got %q, %v; want a token of %s", token, err, email)
	}
}

func TestAKeyFileIsFollowedWhereverItIsNamed(t *testing.T) {
	for _, byVariable := range []bool{false, true} {
		google := identity.StartGoogle(t)
		file := identity.NewFile(t, google.NewKey(own))
		account := Account{File: file.Path}
		if byVariable {
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file.Path)
			account = Account{}
		}
		current := google.NewKey(own)
		granted := open(t, google, account)
		_, err := granted()
		identity.ExpectFault(t, err, fault.NeedsPerson, "(invalid_grant)")
		if status.Code(err) != codes.Unauthenticated {
			t.Errorf("gRPC sees %s", status.Code(err))
		}
		file.Write(current)
		expectAccount(t, granted, own)
		next := google.NewKey(other)
		file.Write(next[:len(next)/2])
		expectAccount(t, granted, own)
		file.Write(next)
		expectAccount(t, granted, other)
		expectPrincipal(t, google, account, other)

		google.Down.Store(true)
		_, err = open(t, google, account)()
		identity.ExpectFault(t, err, fault.Passing, "503")
		if status.Code(err) != codes.Unavailable {
			t.Errorf("gRPC sees %s", status.Code(err))
		}
	}
}

func TestAFileOfAnotherKindIsRefusedAtOnce(t *testing.T) {
	for _, content := range []string{"", identity.Marker, `{"type": "` + identity.Marker + `"}`, `{"type": "service_account"}`} {
		file := identity.NewFile(t, content)
		if _, err := (Account{File: file.Path}).Credentials(scope); err == nil || !strings.Contains(err.Error(), file.Path) || strings.Contains(err.Error(), identity.Marker) {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestTheMachinesAccountServesAndImpersonates(t *testing.T) {
	google := identity.StartGoogle(t)
	offline.ServeMetadata(t, google.Metadata(own))
	expectAccount(t, open(t, google, Account{}), own)
	expectPrincipal(t, google, Account{}, own)

	_, err := open(t, google, Account{Impersonate: other})()
	identity.ExpectFault(t, err, fault.NeedsPerson, "serviceAccountTokenCreator")
	google.Allow(own, other)
	expectAccount(t, open(t, google, Account{Impersonate: other}), other)
	expectPrincipal(t, google, Account{Impersonate: other}, other)
}

func TestAMachineWithNoAccountHolds(t *testing.T) {
	google := identity.StartGoogle(t)
	offline.ServeMetadata(t, google.Metadata(""))
	_, err := open(t, google, Account{})()
	identity.ExpectFault(t, err, fault.NeedsPerson, "give the pod or machine a service account")
}

func TestFederatedCredentialsServe(t *testing.T) {
	google := identity.StartGoogle(t)
	outside := identity.NewFile(t, identity.Marker)
	google.Allow(identity.Federated, own)
	account := Account{File: identity.NewFile(t, google.Federation(outside.Path, own)).Path}
	_, err := open(t, google, account)()
	identity.ExpectFault(t, err, fault.NeedsPerson, "(invalid_grant)")
	outside.Write(identity.Federated)
	expectAccount(t, open(t, google, account), own)
	expectPrincipal(t, google, account, own)
}
