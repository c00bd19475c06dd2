package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
)

// checkReady fails while the registry's "no such schema" cannot be trusted. Karapace serves requests before it has read
// its topic of schemas, and says so only on its health route. Other registries do not listen until they are ready.
func (c *Client) checkReady(ctx context.Context) error {
	now := c.misses.now()
	if last := c.readyAt.Load(); last != nil && now.Sub(*last) < verdictLife {
		return nil
	}
	var health struct {
		Status struct {
			Ready *bool `json:"schema_registry_ready"`
		} `json:"status"`
	}
	err := c.get(ctx, "/_health", &health)
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	// Check the body too, since a proxy may give this status for any route that it does not know.
	unhealthy := refused && refusal.StatusCode == http.StatusServiceUnavailable && string(refusal.Raw) == `"Service Unavailable"`
	if ready := health.Status.Ready; unhealthy || (ready != nil && !*ready) {
		return fault.Wait(fault.Unavailable, fmt.Errorf("%s has not read all of its schemas yet", c.server.name))
	}
	if err != nil && !refused {
		if failure := c.classify(err); fault.Of(failure).Class == fault.Passing {
			return failure
		}
	}
	c.readyAt.Store(&now)
	return nil
}
