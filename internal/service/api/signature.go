package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// This file lets pods ask each other without sending the token. Anybody who may join a consumer group can
// announce an address there, so a request carries a signature that is good only for the status at that address.
// The answer is signed too, so a stranger cannot pass for a pod.

const (
	statusPath = "/api/v1/status"
	podScheme  = "Weir-Pod"
	// answerSignature is the header that has the signature of an answer.
	answerSignature = "Weir-Signature"
	// signatureLife allows for clocks that differ.
	signatureLife = 5 * time.Minute
)

func sign(token string, parts ...string) string {
	mac := hmac.New(sha256.New, []byte(token))
	_ = json.NewEncoder(mac).Encode(parts) // so that no two lists give the same bytes
	return hex.EncodeToString(mac.Sum(nil))
}

// podAuthorization returns the Authorization header of a request for the status at an address.
func podAuthorization(token, address string, now time.Time) string {
	stamp := strconv.FormatInt(now.Unix(), 10)
	nonce := rand.Text()
	return fmt.Sprint(podScheme, " ", stamp, " ", nonce, " ", sign(token, "request", address, stamp, nonce))
}

func signAnswer(token, authorization string, body []byte) string {
	return sign(token, "answer", authorization, string(body))
}

// isFromPod reports whether a request is signed with the token, lately, and for the address at which it has arrived.
func isFromPod(r *http.Request, token string) bool {
	fields := strings.Fields(r.Header.Get("Authorization"))
	arrivedAt, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if len(fields) != 4 || fields[0] != podScheme || r.URL.Path != statusPath || arrivedAt == nil {
		return false
	}
	stamp, err := strconv.ParseInt(fields[1], 10, 64)
	if err != nil || time.Since(time.Unix(stamp, 0)).Abs() > signatureLife {
		return false
	}
	return hmac.Equal([]byte(fields[3]), []byte(sign(token, "request", arrivedAt.String(), fields[1], fields[2])))
}

// serveStatus signs its answer for another pod.
func (s *server) serveStatus(w http.ResponseWriter, r *http.Request) {
	token, err := s.token()
	if err != nil || token == "" || !isFromPod(r, token) {
		reply(w, http.StatusOK, s.status())
		return
	}
	body, _ := json.Marshal(s.status()) // every field has a JSON form
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set(answerSignature, signAnswer(token, r.Header.Get("Authorization"), body))
	_, _ = w.Write(body)
}

// token is empty where the config has none.
func (s *server) token() (string, error) {
	access := Access{Token: s.service.Config().Token}
	if !access.hasToken() {
		return "", nil
	}
	return access.token()
}
