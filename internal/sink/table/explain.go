package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/worker"
)

const (
	// youngFor is how long after a table's creation a denial is put down to BigQuery not yet knowing the table everywhere.
	youngFor = 10 * time.Second
	// propagatesWithin is when a wait for BigQuery to see a change becomes a hold.
	propagatesWithin = 10 * time.Minute
	// surelySmall is the size below which no request can itself be too large.
	surelySmall = 9_000_000
	// surelyLarge is the most generous reading of BigQuery's 20 MB limit. A larger request
	// is not sent, since sending it could outlast every deadline.
	surelyLarge = 20 << 20
)

// ErrStale is the reason given for rows that were made for a table which has since been
// dropped or changed other than by growing, or for a stream that has ended. Their records must be converted again.
var ErrStale = errors.New("the table was dropped or altered, or its stream has ended")

// BigQuery has no codes for these, only texts.
var (
	saysTooLarge = regexp.MustCompile(`(?i)too large|larger than max|size exceed|exceeds? .{0,30}size`)
	saysRequired = regexp.MustCompile(`(?i)required field|required column|cannot be (null|empty)`)
	saysSchema   = regexp.MustCompile(`(?i)more fields than|extra fields|schema mismatch`)
	// saysUnrouted matches a temporary INVALID_ARGUMENT that has nothing to do with the request.
	saysUnrouted = regexp.MustCompile(`^Cannot route on`)
	// saysTable begins a refusal of the descriptor or of the table's settings, which quotes no value.
	saysTable = regexp.MustCompile(`^(The proto field mismatched|Invalid proto schema|The primary keys .* are required)`)
	// saysMode matches an error that names rows but is about the connection, since weir sends only valid change types.
	saysMode = regexp.MustCompile(`not a valid CHANGE_TYPE in \w+ mode`)
)

// failure is a failed append.
type failure struct {
	err      error
	response *storagepb.AppendRowsResponse
	shared   bool
	rows     [][]byte
	size     int
	since    time.Time
}

// says reports whether BigQuery's own message has some words, leaving aside any value that it quotes.
func (f failure) says(words *regexp.Regexp, message string) bool {
	return slices.ContainsFunc(words.FindAllStringIndex(message, -1), func(at []int) bool {
		found := []byte(message[at[0]:at[1]])
		return !strings.ContainsAny(message[:at[0]], `'"`) || !slices.ContainsFunc(f.rows, func(row []byte) bool { return bytes.Contains(row, found) })
	})
}

// inWrongMode reports whether the connection is in the wrong mode: it takes no upserts and deletes, or takes only those.
func (f failure) inWrongMode() bool {
	return f.says(saysMode, status.Convert(f.err).Message()) ||
		slices.ContainsFunc(f.response.GetRowErrors(), func(e *storagepb.RowError) bool { return f.says(saysMode, e.GetMessage()) })
}

func overLimit(size int) error {
	return &worker.Rejection{Rows: map[int]error{0: fault.Record(fault.OverLimit, "the row, of %d bytes, is too large for BigQuery", size)}}
}

// explain classes a failed append. When in doubt it blames no row.
func (s *Stream) explain(ctx context.Context, f failure) error {
	answer := status.Convert(f.err)
	code := answer.Code()
	message := strings.TrimSuffix(answer.Message(), ".")
	rowErrors := f.response.GetRowErrors()
	cause := fmt.Errorf("append to %s: %s: %s", s.table.name, code, message)
	tooLarge := (code == codes.InvalidArgument || code == codes.ResourceExhausted) && f.says(saysTooLarge, message)
	switch {
	case errors.Is(f.err, errRetyped):
		if _, err := s.recheck(ctx, f, f.since); err != nil {
			return err
		}
		return propagating(fmt.Errorf("append to %s: BigQuery still has a column's earlier type", s.table.name), f.since)
	case s.changes && f.inWrongMode():
		return fault.Hold(fault.RequestRefused, fmt.Errorf("append to %s: BigQuery takes no upserts or deletes on this connection", s.table.name),
			"weir tries a new one; if this lasts, check the table's primary key")
	case len(rowErrors) > 0:
		return s.explainRows(ctx, f)
	case f.shared && f.response == nil && code != codes.ResourceExhausted:
		return fault.Wait(fault.Unavailable, fmt.Errorf("append to %s: a shared connection ended: %s", s.table.name, code))
	case tooLarge && len(f.rows) == 1 && f.size > surelySmall:
		return overLimit(f.size)
	case code == codes.ResourceExhausted:
		return fault.Wait(fault.Quota, cause)
	case code == codes.Unauthenticated:
		return fault.Hold(fault.PermissionDenied, cause, checkCredentials)
	case code != codes.InvalidArgument && code != codes.NotFound && code != codes.PermissionDenied && code != codes.FailedPrecondition,
		saysUnrouted.MatchString(message):
		return fault.Wait(fault.Unavailable, cause)
	}

	found, err := s.recheck(ctx, f, f.since)
	if err != nil {
		return err
	}
	detail := storageErrorOf(answer)
	switch {
	case code == codes.PermissionDenied && time.Since(found.createdAt) < youngFor:
		return fault.Wait(fault.Propagating, fmt.Errorf("%w; BigQuery also says this of a table as new as this one", cause))
	case code == codes.PermissionDenied:
		return writeDenied(cause, answer)
	case code == codes.NotFound, detail == storagepb.StorageError_SCHEMA_MISMATCH_EXTRA_FIELDS, f.says(saysSchema, message):
		return propagating(cause, f.since)
	case detail == storagepb.StorageError_KMS_SERVICE_ERROR:
		return fault.Wait(fault.Unavailable, cause)
	case saysTable.MatchString(message):
		return fault.Hold(fault.RequestRefused, cause, "change the table to suit, or name another")
	case f.says(saysRequired, message):
		return propagating(fmt.Errorf("append to %s: BigQuery still requires a column that was relaxed", s.table.name), f.since)
	case code == codes.InvalidArgument && detail == storagepb.StorageError_STORAGE_ERROR_CODE_UNSPECIFIED:
		// This refusal may be the table's fault or a row's, and its text may quote a value.
		return &worker.Rejection{Cause: &Unlisted{Message: message, held: fault.Hold(fault.RequestRefused,
			fmt.Errorf("append to %s: BigQuery refuses the request as invalid, and names no row", s.table.name),
			"a row that is at fault is dead-lettered once another is accepted; otherwise compare the table with `weir plan`")}}
	default:
		return fault.Hold(fault.RequestRefused, cause, "check the table's settings and its encryption key")
	}
}

// Unlisted is a refusal that names no row. It is a hold until the pool has traced it to one.
type Unlisted struct {
	// Message is BigQuery's, and may quote the row.
	Message string
	held    *fault.Error
}

func (u *Unlisted) Error() string { return u.held.Error() }
func (u *Unlisted) Unwrap() error { return u.held }

func (s *Stream) explainRows(ctx context.Context, f failure) error {
	rejection := &worker.Rejection{Rows: map[int]error{}}
	for _, rowError := range f.response.GetRowErrors() {
		// weir checks rows against the REQUIRED columns that it knows of, so the rows are not at
		// fault. BigQuery must have a different schema for the table than weir has.
		if !f.says(saysRequired, rowError.GetMessage()) {
			rejection.Rows[int(rowError.GetIndex())] = fault.Record(fault.RowRefused, "BigQuery refused the row: %s", rowError.GetMessage())
		}
	}
	if len(rejection.Rows) > 0 {
		// Bad rows can be frequent, so a recent reading of the table is reused.
		if _, err := s.recheck(ctx, f, time.Time{}); err != nil {
			return err
		}
		return rejection
	}
	if _, err := s.recheck(ctx, f, f.since); err != nil {
		return err
	}
	return propagating(fmt.Errorf("append to %s: BigQuery still requires a column that was relaxed", s.table.name), f.since)
}

// recheck reads the table again, unless a fresh reading from after since exists. If
// the table no longer fits the rows, it gives them up as stale.
func (s *Stream) recheck(ctx context.Context, f failure, since time.Time) (state, error) {
	found, err := s.table.readSince(ctx, later(since, time.Now().Add(-fresh)))
	if err != nil || fits(s.layout.Columns, found.columns) {
		return found, err
	}
	return found, allStale(len(f.rows))
}

func allStale(rows int) error {
	stale := &worker.Rejection{Rows: map[int]error{}}
	for i := range rows {
		stale.Rows[i] = ErrStale
	}
	return stale
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func propagating(cause error, since time.Time) error {
	if time.Since(since) < propagatesWithin {
		return fault.Wait(fault.Propagating, cause)
	}
	return fault.Hold(fault.Propagating, cause, "BigQuery is slow to see a change to the table; this has been known to take two hours")
}

func storageErrorOf(answer *status.Status) storagepb.StorageError_StorageErrorCode {
	for _, detail := range answer.Details() {
		if storageError, ok := detail.(*storagepb.StorageError); ok {
			return storageError.GetCode()
		}
	}
	return storagepb.StorageError_STORAGE_ERROR_CODE_UNSPECIFIED
}
