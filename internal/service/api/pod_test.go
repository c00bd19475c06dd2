package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAPodsSignatureOpensOnlyTheStatusAtOneAddressForAWhile(t *testing.T) {
	const token = "secret"
	here := loopback.String()
	for name, each := range map[string]struct {
		path, authorization string
		admitted            bool
	}{
		"as it should be": {statusPath, podAuthorization(token, here, time.Now()), true},
		"another route":   {groupPath, podAuthorization(token, here, time.Now()), false},
		"another address": {statusPath, podAuthorization(token, "127.0.0.2:1", time.Now()), false},
		"another token":   {statusPath, podAuthorization("other", here, time.Now()), false},
		"long ago":        {statusPath, podAuthorization(token, here, time.Now().Add(-time.Hour)), false},
		"cut short":       {statusPath, podScheme + " 1", false},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, loopback)
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, each.path, nil)
		request.Header.Set("Authorization", each.authorization)
		if got := isFromPod(request, token); got != each.admitted {
			t.Errorf("%s: admitted is %v", name, got)
		}
	}
}

// Nothing is dialled here: the addresses are only judged.
func TestOnlyAnAddressAtWhichAPodCanBeIsAsked(t *testing.T) {
	self := Identity{"a", "192.0.2.1:9464"}
	for announced, want := range map[string]bool{
		"b@192.0.2.2:9464": true, "b@[2001:db8::2]:9464": true, "a@127.0.0.1:9465": false,
		"b@127.0.0.1:9464": false, "b@169.254.0.1:80": false, "b@[::ffff:169.254.0.1]:80": false, "b@0.0.0.0:80": false,
		"b@example.com:80": false, "b@192.0.2.2:80/path": false, strings.Repeat("b", 300) + "@192.0.2.2:80": false,
	} {
		if err := self.mayDial(parseIdentity(announced)); (err == nil) != want {
			t.Errorf("%.40s: got %v", announced, err)
		}
	}
	onLoopback := Identity{"a", "127.0.0.1:9464"}
	if onLoopback.mayDial(Identity{"a", "127.0.0.1:9465"}) != nil || onLoopback.mayDial(Identity{"b", "127.0.0.1:9464"}) == nil {
		t.Error("a pod on loopback must ask those of its own host, and no other's")
	}
}
