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

// Status fetches the process's status.
func (c Client) Status(ctx context.Context) (status Status, err error) {
	if !strings.Contains(c.URL, "://") {
		c.URL = "http://" + c.URL
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.URL, "/")+"/api/v1/status", http.NoBody)
	if err != nil {
		return status, fault.Misuse{Err: err}
	}
	if token := strings.TrimSpace(c.Token); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	const elsewhere = "is weir running there? Name another with --url"
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status, fmt.Errorf("%w; %s", err, elsewhere)
	}
	defer response.Body.Close()
	var answer struct {
		Status
		Error string `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 256<<20)).Decode(&answer)
	at := request.URL.Redacted()
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return status, fmt.Errorf("%s answered %s; give its token with --token-file or WEIR_TOKEN", at, response.Status)
	case response.StatusCode != http.StatusOK:
		return status, fmt.Errorf("%s answered %s; %s", at, response.Status, cmp.Or(answer.Error, elsewhere))
	case err != nil || answer.Pipelines == nil:
		return status, fmt.Errorf("%s gave no status; %s", at, elsewhere)
	}
	return answer.Status, nil
}
