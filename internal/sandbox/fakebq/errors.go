package fakebq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// errHangUp ends an append connection with no status, which a client sees as EOF.
var errHangUp = errors.New("hang up")

// apiError is a refusal, in terms that either API can send.
type apiError struct {
	code    codes.Code
	message string
	// reason replaces the REST reason that goes with the code.
	reason string

	storage storagepb.StorageError_StorageErrorCode
	entity  string
	rows    []*storagepb.RowError
	// channel is set where BigQuery's is known.
	channel Channel
}

func (e *apiError) Error() string { return e.message }

func refuse(code codes.Code, format string, args ...any) *apiError {
	return &apiError{code: code, message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *apiError {
	return refuse(codes.InvalidArgument, format, args...)
}

func unimplemented(what string) *apiError {
	return refuse(codes.Unimplemented, "The BigQuery stand-in does not serve %s", what)
}

func (e *apiError) about(entity string, code storagepb.StorageError_StorageErrorCode) *apiError {
	e.message = e.message + " Entity: " + entity
	e.entity = entity
	e.storage = code
	return e
}

func (e *apiError) via(channel Channel) *apiError {
	e.channel = channel
	return e
}

func permissionDenied(permission Permission, ref schema.TableRef) *apiError {
	if permission.IsStorage() {
		return refuse(codes.PermissionDenied, "Access Denied: Permission '%s' denied on resource (or it may not exist).", permission)
	}
	resource := "table " + ref.String()
	if ref.Table == "" || permission == TablesCreate {
		resource = "dataset " + ref.DatasetRef.String()
	}
	if strings.HasPrefix(string(permission), "jobs.") {
		resource = "project " + ref.Project
	}
	return refuse(codes.PermissionDenied, "Access Denied: Permission bigquery.%s denied on %s (or it may not exist).", permission, resource)
}

func injectedError(f Failure) *apiError {
	message := fmt.Sprintf("%s, injected by the BigQuery stand-in.", f.Code)
	switch {
	case f.Code == codes.ResourceExhausted && f.Call == CallAppend:
		message = "Exceeds 'AppendRows throughput' quota: " + message // clients look for this prefix
	case f.Code == codes.ResourceExhausted:
		message = "Exceeds quota: " + message
	}
	e := &apiError{
		code: f.Code, message: cmp.Or(f.Message, message), reason: f.Reason, channel: RPCLevel,
		storage: storagepb.StorageError_StorageErrorCode(storagepb.StorageError_StorageErrorCode_value[f.StorageError]),
	}
	if f.InBand {
		e.channel = InBand
	}
	return e
}

// asAPIError takes anything else for a fault of the stand-in's own, such as a full disk.
func asAPIError(err error) *apiError {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return refuse(status.FromContextError(err).Code(), "%v", err).via(RPCLevel)
	}
	return refuse(codes.Internal, "The BigQuery stand-in failed: %v", err).via(RPCLevel)
}

func (e *apiError) status(outcomes Outcomes) *status.Status {
	plain := status.New(e.code, e.message)
	if e.storage == storagepb.StorageError_STORAGE_ERROR_CODE_UNSPECIFIED || outcomes.NoStorageErrors {
		return plain
	}
	detailed, err := plain.WithDetails(&storagepb.StorageError{Code: e.storage, Entity: e.entity, ErrorMessage: e.message})
	if err != nil {
		return plain
	}
	return detailed
}

// inBand reports whether an append's connection outlives e.
func (e *apiError) inBand(outcomes Outcomes) bool {
	usual := RPCLevel
	if e.storage == storagepb.StorageError_STREAM_FINALIZED {
		usual = InBand
	}
	return cmp.Or(e.channel, outcomes.Channel, usual) == InBand
}

type restForm struct {
	code           int
	reason, status string
}

var restForms = map[codes.Code]restForm{
	codes.InvalidArgument:    {http.StatusBadRequest, "invalid", "INVALID_ARGUMENT"},
	codes.Unauthenticated:    {http.StatusUnauthorized, "authError", "UNAUTHENTICATED"},
	codes.PermissionDenied:   {http.StatusForbidden, "accessDenied", "PERMISSION_DENIED"},
	codes.ResourceExhausted:  {http.StatusForbidden, "quotaExceeded", "PERMISSION_DENIED"},
	codes.NotFound:           {http.StatusNotFound, "notFound", "NOT_FOUND"},
	codes.AlreadyExists:      {http.StatusConflict, "duplicate", "ALREADY_EXISTS"},
	codes.FailedPrecondition: {http.StatusPreconditionFailed, "conditionNotMet", "FAILED_PRECONDITION"},
	codes.Unimplemented:      {http.StatusNotImplemented, "notImplemented", "UNIMPLEMENTED"},
	codes.Unavailable:        {http.StatusServiceUnavailable, "backendError", "UNAVAILABLE"},
	codes.DeadlineExceeded:   {http.StatusGatewayTimeout, "backendError", "DEADLINE_EXCEEDED"},
}

func (e *apiError) rest() (code int, body any) {
	form := cmp.Or(restForms[e.code], restForm{http.StatusInternalServerError, "backendError", "INTERNAL"})
	return form.code, object{"error": object{
		"code": form.code, "message": e.message, "status": form.status,
		"errors": []object{{"domain": "global", "reason": cmp.Or(e.reason, form.reason), "message": e.message}},
	}}
}
