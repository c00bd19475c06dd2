package table

import (
	"context"
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/fault"
)

// CheckWrite asks, without writing, whether a table that exists would take rows from this account.
func (t *Table) CheckWrite(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	_, err := t.client.storage.GetWriteStream(ctx, &storagepb.GetWriteStreamRequest{Name: streamName{t.name, defaultStream}.path()})
	if err == nil {
		return nil
	}
	answer := status.Convert(err)
	cause := fmt.Errorf("open %s for writing: %s: %s", t.name, answer.Code(), strings.TrimSuffix(answer.Message(), "."))
	if answer.Code() == codes.PermissionDenied {
		return writeDenied(cause, answer)
	}
	return cause
}

// These are the remedies for a denial that granting a role would not fix.
const (
	enableAPIs    = "enable bigquery.googleapis.com and bigquerystorage.googleapis.com in the project that Google names"
	enableBilling = "enable billing for the project"
)

// writeDenied is the hold for the Write API's PERMISSION_DENIED.
func writeDenied(cause error, answer *status.Status) error {
	switch message := answer.Message(); {
	case strings.Contains(message, "has not been used in project"):
		return fault.Hold(fault.PermissionDenied, cause, enableAPIs)
	case strings.Contains(message, "free tier"):
		return fault.Hold(fault.PermissionDenied, cause, enableBilling)
	}
	return fault.Hold(fault.PermissionDenied, cause, "grant weir's account bigquery.tables.updateData")
}
