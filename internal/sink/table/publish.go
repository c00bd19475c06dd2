package table

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/fault"
)

const (
	// streamsPerSecond keeps under the rate at which BigQuery takes half a minute to create one.
	streamsPerSecond = 20
	// lostAfter is how long BigQuery must keep saying that a stream is gone before weir believes it.
	// Mistaking a temporary refusal for the stream's end would duplicate rows.
	lostAfter = 5 * time.Second
	// notFoundFor is how long a NOT_FOUND without details is put down to a table that was just created again.
	notFoundFor = 5 * time.Minute
)

var saysStreamEnded = regexp.MustCompile(`(?i)stream (is|was) not found|invalid stream name|has been finalized|stream is already finalized`)

// endsStream reports an answer that is about the stream itself, rather than its table or the service.
func endsStream(answer *status.Status) bool {
	switch storageErrorOf(answer) {
	case storagepb.StorageError_STREAM_NOT_FOUND, storagepb.StorageError_STREAM_FINALIZED, storagepb.StorageError_INVALID_STREAM_STATE:
		return true
	}
	code := answer.Code()
	return code == codes.OutOfRange || ((code == codes.NotFound || code == codes.InvalidArgument) && saysStreamEnded.MatchString(answer.Message()))
}

// defaultStream is the id of the stream that every table has.
const defaultStream = "_default"

// streamName names a write stream.
type streamName struct {
	table Name
	id    string
}

func (n streamName) path() string {
	return managedwriter.TableParentFromParts(n.table.Project, n.table.Dataset, n.table.Table) + "/streams/" + n.id
}

// token names the stream in a commit's metadata, as project/dataset/table/id with each part escaped.
func (n streamName) token() string {
	parts := []string{n.table.Project, n.table.Dataset, n.table.Table, n.id}
	for i, part := range parts {
		parts[i] = url.QueryEscape(part)
	}
	return strings.Join(parts, "/")
}

func parseToken(token string) (streamName, error) {
	parts := strings.Split(token, "/")
	valid := len(parts) == 4
	for i, part := range parts {
		text, err := url.QueryUnescape(part)
		parts[i] = text
		valid = valid && err == nil && text != "" && !strings.Contains(text, "/")
	}
	if !valid {
		return streamName{}, fault.Hold(fault.RequestRefused, fmt.Errorf("the group's commit names %q, which is no stream", token),
			"commit the same offset again with Kafka's own tools, while weir is stopped")
	}
	return streamName{Name{parts[0], parts[1], parts[2]}, parts[3]}, nil
}

// TableOf returns the table of a stream's token.
func TableOf(token string) Name {
	name, _ := parseToken(token)
	return name.table
}

func (t *Table) createStream(ctx context.Context) (id string, err error) {
	if err := t.client.streamPace.Wait(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, restTimeout)
	defer cancel()
	created, err := t.client.storage.CreateWriteStream(ctx, &storagepb.CreateWriteStreamRequest{
		Parent:      managedwriter.TableParentFromParts(t.name.Project, t.name.Dataset, t.name.Table),
		WriteStream: &storagepb.WriteStream{Type: storagepb.WriteStream_BUFFERED},
	}, noRetries)
	if err != nil {
		return "", err
	}
	return path.Base(created.GetName()), nil
}

// Publish makes a buffered stream's first rows visible. With Retire, it makes a Client a committer.Publisher.
func (c *Client) Publish(ctx context.Context, token string, rows int64) error {
	name, err := parseToken(token)
	if err != nil {
		return err
	}
	flushCtx, cancel := context.WithTimeout(ctx, restTimeout)
	defer cancel()
	flushed, err := c.storage.FlushRows(flushCtx, &storagepb.FlushRowsRequest{WriteStream: name.path(), Offset: wrapperspb.Int64(rows - 1)}, noRetries)
	answer := status.Convert(err)
	// Only these two answers prove a flush.
	if answer.Code() == codes.AlreadyExists || (err == nil && flushed.GetOffset() >= rows-1) {
		c.refusedFor(token, false)
		return nil
	}

	patience, err := c.explainFlush(ctx, name, answer)
	if lasted := c.refusedFor(token, patience > 0); patience > 0 && lasted >= patience {
		return fmt.Errorf("%w: %w", committer.ErrStreamLost, err)
	}
	return err
}

// explainFlush classes a failed flush. It also returns how long the failure must last to
// mean that the stream is gone, or zero if it never means that.
func (c *Client) explainFlush(ctx context.Context, name streamName, answer *status.Status) (patience time.Duration, _ error) {
	code := answer.Code()
	cause := fmt.Errorf("publish rows in %s: %s: %s", name.table, code, strings.TrimSuffix(answer.Message(), "."))
	switch code {
	case codes.ResourceExhausted:
		return 0, fault.Wait(fault.Quota, cause)
	case codes.Unauthenticated:
		return 0, fault.Hold(fault.PermissionDenied, cause, checkCredentials)
	case codes.InvalidArgument, codes.NotFound, codes.PermissionDenied, codes.OutOfRange, codes.FailedPrecondition:
	default:
		return 0, fault.Wait(fault.Unavailable, cause)
	}
	found, err := c.Table(name.table).readSince(ctx, time.Now().Add(-fresh))
	switch {
	case err != nil:
		return 0, err
	case code == codes.OutOfRange:
		return staleEndFor, fault.Wait(fault.Propagating, cause)
	case !found.exists, endsStream(answer): // a dropped table takes its streams with it
		return lostAfter, fault.Wait(fault.StreamLost, cause)
	case code == codes.NotFound:
		return notFoundFor, fault.Wait(fault.Propagating, cause)
	case code == codes.PermissionDenied && time.Since(found.createdAt) < youngFor:
		return 0, fault.Wait(fault.Propagating, cause)
	case code == codes.PermissionDenied:
		return 0, writeDenied(cause, answer)
	default:
		return 0, fault.Hold(fault.RequestRefused, cause, "check the table's settings and its encryption key")
	}
}

// refusedFor records whether a stream seems to be gone, and returns how long it has seemed so without a break.
func (c *Client) refusedFor(token string, refused bool) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !refused {
		delete(c.refusedSince, token)
		return 0
	}
	if _, known := c.refusedSince[token]; !known {
		c.refusedSince[token] = time.Now()
	}
	return time.Since(c.refusedSince[token])
}

// Retire finalizes a stream. That only frees quota, so a failure does not matter.
func (c *Client) Retire(ctx context.Context, token string) {
	c.refusedFor(token, false)
	if name, err := parseToken(token); err == nil {
		_, _ = c.storage.FinalizeWriteStream(ctx, &storagepb.FinalizeWriteStreamRequest{Name: name.path()}, noRetries)
	}
}
