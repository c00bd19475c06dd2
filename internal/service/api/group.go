package api

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	groupPath = "/api/v1/group"
	// Listing the members and asking them take this long at most, each. Together that is less than the page waits.
	listTimeout, askTimeout = 4 * time.Second, 3 * time.Second
	// These bound the memory that the answers of other pods take.
	askedAtOnce, maxAnswerBytes = 16, 8 << 20
)

// Group is the answer of /api/v1/group: this pod, and each that shares a consumer group with it.
type Group struct {
	Pods []Pod `json:"pods"`
	// Unlisted is set where Kafka has not said who the members are, so that there may be more pods.
	Unlisted *Unknown `json:"unlisted,omitempty"`
}

// Pod has either its Status or why that is Unknown.
type Pod struct {
	Identity
	// Self marks the pod that gives the answer.
	Self    bool     `json:"self"`
	Status  *Status  `json:"status,omitempty"`
	Unknown *Unknown `json:"unknown,omitempty"`
}

// Unknown says why something could not be asked.
type Unknown struct {
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

// surveyor takes one survey of the group at a time. Those who ask meanwhile share the next.
type surveyor struct {
	mu    sync.Mutex
	last  Group
	began time.Time
	// announced has, by member id, what the members had announced at the last survey. Kafka does not show that during a rebalance.
	announced map[string]Identity
}

func (s *server) group() Group {
	asked := time.Now()
	s.surveyor.mu.Lock()
	defer s.surveyor.mu.Unlock()
	if s.surveyor.began.Before(asked) {
		s.surveyor.began = time.Now()
		s.surveyor.last = s.survey(context.Background())
	}
	return s.surveyor.last
}

func (s *server) survey(ctx context.Context) Group {
	self := s.identity()
	others, err := s.findPods(ctx)
	delete(others, self)
	group := Group{Pods: slices.AppendSeq([]Pod{{Identity: self, Self: true, Status: new(s.status())}}, maps.Values(others))}
	if err != nil {
		cause, remedy := fault.Explain(err)
		group.Unlisted = &Unknown{cause, cmp.Or(remedy, "see that Kafka can be reached, or ask each pod for its own status")}
	}
	slices.SortFunc(group.Pods, func(a, b Pod) int { return cmp.Compare(a.String(), b.String()) })

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(askedAtOnce)
	for i := range group.Pods {
		if pod := &group.Pods[i]; pod.Status == nil && pod.Unknown == nil {
			asking.Go(func() error {
				pod.Status, pod.Unknown = s.ask(ctx, pod.Identity)
				return nil
			})
		}
	}
	_ = asking.Wait()
	return group
}

func (s *server) identity() Identity { return parseIdentity(s.service.Pod()) }

var errRebalancing = &fault.Error{
	Class: fault.Passing, ID: fault.Unavailable, Remedy: "ask again in a moment",
	Cause: errors.New("a consumer group is rebalancing, and Kafka does not yet say who is in it"),
}

// findPods waits a moment for a rebalance to end, if that hides who a member is.
func (s *server) findPods(ctx context.Context) (map[Identity]Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	members, err := s.service.Members(ctx)
	isHidden := func(m cluster.Member) bool { return m.Settling && s.announcedBy(m) == Identity{} }
	for err == nil && slices.ContainsFunc(members, isHidden) && backoff.Sleep(ctx, listTimeout/16) == nil {
		if again, err := s.service.Members(ctx); err == nil {
			members = again
		}
	}
	pods := map[Identity]Pod{}
	announced := map[string]Identity{}
	for _, m := range members {
		pod := Pod{Identity: s.announcedBy(m)}
		switch {
		case pod.Address != "":
			announced[m.ID] = pod.Identity
		case m.Settling:
			err = errRebalancing
			continue
		default:
			pod.Name = fmt.Sprintf("%.80q at %.80s", m.ClientID, strings.TrimPrefix(m.Host, "/"))
			pod.Unknown = &Unknown{"this member of the group has not said where to ask it", "upgrade it if it is an older weir, switch its API on, or stop it if it is another program"}
		}
		pods[pod.Identity] = pod
	}
	s.surveyor.announced = announced
	return pods, err
}

func (s *server) announcedBy(m cluster.Member) Identity {
	return cmp.Or(parseIdentity(m.Pod), s.surveyor.announced[m.ID])
}

// podClient goes through no proxy, follows no redirect and keeps no connection.
var podClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ask returns another pod's status, or why it cannot be had.
func (s *server) ask(ctx context.Context, pod Identity) (*Status, *Unknown) {
	if err := s.identity().mayDial(pod); err != nil {
		return nil, &Unknown{err.Error(), "give every pod the same token, and a listen address that the others can reach"}
	}
	token, err := s.token()
	if err != nil {
		return nil, &Unknown{"the token of the pod that asks cannot be read", "restore its token_file"}
	}
	return askPod(ctx, pod, token)
}

func askPod(ctx context.Context, pod Identity, token string) (*Status, *Unknown) {
	const unreachable = "see that it runs, and that the pods can reach each other's port; if it was killed, it leaves the group after its session timeout"
	const sameToken = "give every pod the same token, and keep their clocks within five minutes"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+pod.Address+statusPath, http.NoBody)
	if err != nil {
		return nil, &Unknown{err.Error(), unreachable}
	}
	authorization := podAuthorization(token, pod.Address, time.Now())
	if token != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := podClient.Do(request)
	if err != nil {
		return nil, &Unknown{err.Error(), unreachable}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	var status Status
	switch {
	case err != nil:
		return nil, &Unknown{err.Error(), unreachable}
	case response.StatusCode == http.StatusUnauthorized:
		return nil, &Unknown{"it does not take this pod's signature", sameToken}
	case response.StatusCode != http.StatusOK:
		return nil, &Unknown{fmt.Sprintf("it answers with status %d", response.StatusCode), "ask it directly, with `weir status --url`"}
	case len(body) == maxAnswerBytes:
		return nil, &Unknown{"its status is too large to pass on", "ask it directly, with `weir status --url`"}
	case token != "" && !hmac.Equal([]byte(response.Header.Get(answerSignature)), []byte(signAnswer(token, authorization, body))):
		return nil, &Unknown{"its answer is not signed with this pod's token", sameToken}
	case json.Unmarshal(body, &status) != nil || status.Pod != pod:
		return nil, &Unknown{"something else answers at its address", unreachable}
	}
	return &status, nil
}
