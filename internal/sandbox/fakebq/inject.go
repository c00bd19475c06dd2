package fakebq

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// SetFaults replaces the faults. The zero value clears them all and releases
// stalled calls. It panics if f.Validate fails.
func (s *Server) SetFaults(f Faults) {
	if err := f.Validate(); err != nil {
		panic("fakebq: " + err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tables {
		t.settle(func(l lag) bool { return f.delay(l.kind) == 0 })
	}
	s.faults.set(f)
}

// Faults returns the faults last set.
func (s *Server) Faults() Faults { return s.faults.get().clone() }

func (f Faults) clone() Faults {
	f.Failures = slices.Clone(f.Failures)
	f.Denials = slices.Clone(f.Denials)
	f.Outcomes.ReservedTableNames = slices.Clone(f.Outcomes.ReservedTableNames)
	return f
}

// noTable stands for the table of a call that has none.
var noTable schema.TableRef

// injector decides which calls meet a fault.
type injector struct {
	injected atomic.Int64

	mu          sync.Mutex
	faults      Faults
	failureHits []int
	denialHits  []int
	changed     chan struct{} // closed by the next set
}

func (in *injector) set(f Faults) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.changed != nil {
		close(in.changed)
	}
	in.faults = f.clone()
	in.changed = make(chan struct{})
	in.failureHits = make([]int, len(f.Failures))
	in.denialHits = make([]int, len(f.Denials))
}

func (in *injector) get() Faults {
	f, _ := in.watch()
	return f
}

func (in *injector) watch() (Faults, <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.faults, in.changed
}

// waitWhile blocks for as long as the faults satisfy held.
func (in *injector) waitWhile(ctx context.Context, held func(Faults) bool) error {
	for {
		f, changed := in.watch()
		if !held(f) {
			return ctx.Err()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// hold blocks until the failure is cleared or, unless it is a stall, its delay is over.
func (in *injector) hold(ctx context.Context, failure Failure) error {
	wait := ctx
	if !failure.Stall {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, time.Duration(failure.Delay))
		defer cancel()
	}
	_ = in.waitWhile(wait, func(f Faults) bool { return slices.Contains(f.Failures, failure) }) // only ctx ending is an error
	return ctx.Err()
}

// failure returns the Failure that the call meets, or the zero Failure.
func (in *injector) failure(call Call, ref schema.TableRef, subject string) Failure {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.faults.Outage && call != CallLoad {
		in.injected.Add(1)
		return Failure{Call: call, Code: codes.Unavailable}
	}
	if in.faults.QuotaExhausted && (call == CallAppend || call == CallCreateStream) {
		in.injected.Add(1)
		return Failure{Call: call, Code: codes.ResourceExhausted, InBand: in.faults.Outcomes.Channel == InBand}
	}
	for i, f := range in.faults.Failures {
		if f.Call != call || f.Table != "" && !ref.Is(f.Table) || !strings.Contains(subject, f.Object) {
			continue
		}
		in.failureHits[i]++
		if n := in.failureHits[i] - f.Skip; n > 0 && (f.Times == 0 || n <= f.Times) {
			in.injected.Add(1)
			return f
		}
	}
	return Failure{}
}

// denied returns an error if one of the permissions is taken away.
func (in *injector) denied(ref schema.TableRef, permissions ...Permission) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for i, d := range in.faults.Denials {
		if !slices.Contains(permissions, d.Permission) || d.Table != "" && !ref.Is(d.Table) {
			continue
		}
		in.denialHits[i]++
		if d.Times == 0 || in.denialHits[i] <= d.Times {
			in.injected.Add(1)
			return permissionDenied(d.Permission, ref)
		}
	}
	return nil
}

// withholds reports whether a call that needs the permission would be denied now. Asking does not use up a denial's times.
func (in *injector) withholds(ref schema.TableRef, permission Permission) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for i, d := range in.faults.Denials {
		matches := d.Permission == permission && (d.Table == "" || ref.Is(d.Table))
		if matches && (d.Times == 0 || in.denialHits[i] < d.Times) {
			return true
		}
	}
	return false
}

// guard does a call's work, or whatever the faults put in its place. Every call
// of every API passes through here. subject is the name of the call's stream or object, if it has one.
func (s *Server) guard(ctx context.Context, call Call, ref schema.TableRef, subject string, work func() error) error {
	if call == CallAppend && s.faults.get().Stall {
		s.faults.injected.Add(1)
		if err := s.faults.waitWhile(ctx, func(f Faults) bool { return f.Stall }); err != nil {
			return err
		}
	}
	permitted := func() error {
		if err := s.faults.denied(ref, needs[call]...); err != nil {
			return err
		}
		return work()
	}
	failure := s.faults.failure(call, ref, subject)
	if failure.ExpireStream || failure.FinalizeStream {
		if _, err := s.endStreams(func(st *stream) bool { return st.Name == subject }, failure.ExpireStream); err != nil {
			return err
		}
	}
	var outcome error
	if failure.Applied {
		outcome = permitted()
	}
	if failure.Stall || failure.Delay > 0 {
		if err := s.faults.hold(ctx, failure); err != nil {
			return err
		}
	}
	switch {
	case failure.EOF:
		return errHangUp
	case failure.Code != codes.OK:
		return injectedError(failure)
	case failure.Applied:
		return outcome
	}
	return permitted()
}
