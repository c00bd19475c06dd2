package identity

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// CloudPlatform is the scope that covers all of Google Cloud.
const CloudPlatform = "https://www.googleapis.com/auth/cloud-platform"

// Google is Google's token endpoint, its token exchange, and the IAM call that impersonates.
type Google struct {
	tokens
	keys, actors sync.Map
}

// StartGoogle starts one that knows no account.
func StartGoogle(tb testing.TB) *Google {
	g := &Google{}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /token", g.serveToken)
	routes.HandleFunc("POST /exchange", g.serveExchange)
	routes.HandleFunc("POST /v1/projects/-/serviceAccounts/{call}", g.serveImpersonation)
	g.serve(tb, routes.ServeHTTP)
	return g
}

// NewKey returns a key file for an account, whose earlier key stops working.
func (g *Google) NewKey(email string) string {
	key := must(rsa.GenerateKey(rand.Reader, 1024)) // small, for speed
	g.keys.Store(email, &key.PublicKey)
	return string(must(json.Marshal(map[string]string{
		"type": "service_account", "client_email": email, "token_uri": g.URL + "/token",
		"private_key": Marker + "\n" + encodePEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	})))
}

// Federated is the only outside token that is exchanged, and the subject that it gets.
const Federated = Marker + "-federated"

// Federation returns a Workload Identity Federation config, whose outside token is in a file.
func (g *Google) Federation(tokenFile, impersonate string) string {
	return string(must(json.Marshal(map[string]any{
		"type": "external_account", "audience": "pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"token_url": g.URL + "/exchange", "credential_source": map[string]string{"file": tokenFile},
		"service_account_impersonation_url": g.URL + "/v1/projects/-/serviceAccounts/" + impersonate + ":generateAccessToken",
	})))
}

// Allow lets one account impersonate another.
func (g *Google) Allow(actor, target string) { g.actors.Store([2]string{actor, target}, true) }

// Metadata is a metadata server for a machine that runs as the account.
func (g *Google) Metadata(email string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := strings.TrimPrefix(r.URL.Path, "/computeMetadata/v1/instance/service-accounts/default/"); {
		case r.Header.Get("Metadata-Flavor") != "Google":
			refuse(w, r, http.StatusForbidden, "")
		case path == "token" && email != "":
			g.grant(w, Grant{email, r.FormValue("scopes")})
		case path == "email":
			fmt.Fprint(w, email)
		default:
			http.NotFound(w, r)
		}
	})
}

type claims struct {
	Iss, Sub, Aud, Scope string
	Iat, Exp             int64
}

// splitJWT fails on one that is malformed, or not valid now.
func splitJWT(token string) (header struct{ Typ, Alg string }, body claims, last []byte, ok bool) {
	var parts [][]byte
	for part := range strings.SplitSeq(token, ".") {
		decoded, err := base64.RawURLEncoding.DecodeString(part)
		parts = append(parts, decoded)
		if err != nil {
			return header, body, nil, false
		}
	}
	ok = len(parts) == 3 && json.Unmarshal(parts[0], &header) == nil && json.Unmarshal(parts[1], &body) == nil
	now := time.Now().Unix()
	return header, body, parts[len(parts)-1], ok && header.Typ == "JWT" && 0 < body.Iat && body.Iat <= now && now < body.Exp
}

func (g *Google) serveToken(w http.ResponseWriter, r *http.Request) {
	assertion := r.PostFormValue("assertion")
	header, body, signature, ok := splitJWT(assertion)
	key, known := g.keys.Load(body.Iss)
	if ok && known && header.Alg == "RS256" && body.Aud == g.URL+"/token" && r.PostFormValue("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer" {
		signed := sha256.Sum256([]byte(assertion[:strings.LastIndex(assertion, ".")]))
		if rsa.VerifyPKCS1v15(key.(*rsa.PublicKey), crypto.SHA256, signed[:], signature) == nil {
			g.grant(w, Grant{body.Iss, body.Scope})
			return
		}
	}
	refuse(w, r, http.StatusBadRequest, "invalid_grant")
}

func (g *Google) serveExchange(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("subject_token") != Federated {
		refuse(w, r, http.StatusBadRequest, "invalid_grant")
		return
	}
	g.grant(w, Grant{Federated, r.PostFormValue("scope")})
}

func (g *Google) serveImpersonation(w http.ResponseWriter, r *http.Request) {
	target, isCall := strings.CutSuffix(r.PathValue("call"), ":generateAccessToken")
	actor := g.Bearer(r.Header.Get("Authorization"))
	_, allowed := g.actors.Load([2]string{actor.Subject, target})
	var request struct{ Scope []string }
	if !isCall || !allowed || actor.Scope != CloudPlatform || json.NewDecoder(r.Body).Decode(&request) != nil {
		refuse(w, r, http.StatusForbidden, "")
		return
	}
	answer(w, http.StatusOK, map[string]string{
		"accessToken": g.issue(Grant{target, strings.Join(request.Scope, " ")}), "expireTime": time.Now().Add(time.Hour).Format(time.RFC3339),
	})
}

// Bearer is Granted for an Authorization header.
func (t *tokens) Bearer(header string) Grant {
	token, isBearer := strings.CutPrefix(header, "Bearer ")
	if !isBearer {
		return Grant{}
	}
	return t.Granted(token)
}

// KafkaPrincipal returns whom a token of Managed Service for Apache Kafka proves, or nobody.
func (g *Google) KafkaPrincipal(token string) string {
	header, body, access, ok := splitJWT(token)
	if !ok || header.Alg != "GOOG_OAUTH2_TOKEN" || body.Iss != "Google" || g.Granted(string(access)) != (Grant{body.Sub, CloudPlatform}) {
		return ""
	}
	return body.Sub
}
