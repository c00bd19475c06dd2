package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Client asks another process that runs weir. Its URL may be a bare host:port.
type Client struct{ URL, Token string }

// Status fetches the process's own status.
func (c Client) Status(ctx context.Context) (status Status, err error) {
	err = c.get(ctx, statusPath, &status, func() bool { return status.Pipelines != nil })
	return status, err
}

// Group has the process ask all pods of its consumer groups.
func (c Client) Group(ctx context.Context) (group Group, err error) {
	err = c.get(ctx, groupPath, &group, func() bool { return group.Pods != nil })
	return group, err
}

// get decodes a route's answer. isWhole then tells it from that of another program.
func (c Client) get(ctx context.Context, route string, answer any, isWhole func() bool) error {
	if !strings.Contains(c.URL, "://") {
		c.URL = "http://" + c.URL
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.URL, "/")+route, http.NoBody)
	if err != nil {
		return fault.Misuse{Err: err}
	}
	if token := strings.TrimSpace(c.Token); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	const elsewhere = "is weir running there? Name another with --url"
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("%w; %s", err, elsewhere)
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, 256<<20))
	at := request.URL.Redacted()
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s answered %s; give its token with --token-file or WEIR_TOKEN", at, response.Status)
	case response.StatusCode != http.StatusOK:
		var refusal struct {
			Error string `json:"error"`
		}
		_ = body.Decode(&refusal) // another program's has no such field
		return fmt.Errorf("%s answered %s; %s", at, response.Status, cmp.Or(refusal.Error, elsewhere))
	case body.Decode(answer) != nil || !isWhole():
		return fmt.Errorf("%s gave no status; %s", at, elsewhere)
	}
	return nil
}
