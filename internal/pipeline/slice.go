package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/support/backoff"
)

// slice is what makes an output a topic output: its topic, and the version of its subject that it writes.
//
// That is the newest version which reads the source and asks for nothing hidden. Where there is
// none, a version serves that has defaults for the hidden fields. So a running output never
// goes back, and one that starts finds the last good version without any stored state.
type slice struct {
	*config.Output
	topic *produce.Topic

	// choosing is held across requests to the registry.
	choosing sync.Mutex
	target   atomic.Pointer[descriptor.Target]
	refusal  atomic.Pointer[Refusal]
}

// Refusal says why a version is not in use, or not in full.
type Refusal struct {
	Version int      `json:"version"`
	ID      fault.ID `json:"error"`
	Cause   string   `json:"cause"`
	Remedy  string   `json:"remedy,omitempty"`
}

// TargetStatus is the schema of a topic output. Version is 0 before the first record.
type TargetStatus struct {
	Output  string   `json:"output"`
	Subject string   `json:"subject"`
	Version int      `json:"version"`
	Refused *Refusal `json:"refused,omitempty"`
}

func (o *output) targetStatus() TargetStatus {
	status := TargetStatus{Output: o.name, Subject: o.slice.Subject, Refused: o.slice.refusal.Load()}
	if target := o.slice.target.Load(); target != nil {
		status.Version = target.Number
	}
	return status
}

// makeSliceRoute compiles a shape's projection. If the version in use will not do, it looks for another.
func (p *Pipeline) makeSliceRoute(ctx context.Context, s *shape, o *output) (*route, error) {
	o.slice.choosing.Lock()
	defer o.slice.choosing.Unlock()
	if r := s.routes[o.index].Load(); r != nil && r.current() {
		return r, nil
	}
	target := o.slice.target.Load()
	var projection *descriptor.Projection
	var err error
	if target != nil {
		projection, err = s.schema.Project(target, o.through(s.views[o.index]))
	}
	if target == nil || err != nil {
		if err := p.choose(ctx, o, []*shape{s}, true); err != nil {
			return nil, outputError{o, err}
		}
		target = o.slice.target.Load()
		// A schema that this version no longer reads must not stand in the way of later ones.
		for _, other := range p.shapesAt(o) {
			if _, err := judgeTarget(o, target, []*shape{other}); err != nil {
				other.routes[o.index].Store(nil)
			}
		}
		if projection, err = s.schema.Project(target, o.through(s.views[o.index])); err != nil {
			return nil, outputError{o, o.aboutVersion(target.Number, err)}
		}
	}
	if err := forbidden(projection); err != nil && o.slice.refusal.Load() == nil {
		p.refuse(o, target.Number, err)
	}
	r := &route{output: o, target: target, projection: projection}
	s.routes[o.index].Store(r)
	return r, nil
}

// choose adopts the newest version that serves some shapes. It settles for one with hidden fields only if it must.
func (p *Pipeline) choose(ctx context.Context, o *output, shapes []*shape, must bool) error {
	numbers, err := p.versionsOf(ctx, o)
	if err != nil {
		return err
	}
	current := o.slice.target.Load()
	latest := numbers[len(numbers)-1]
	var chosen, masked *descriptor.Target
	var objection error // to the latest
	for _, number := range slices.Backward(numbers) {
		target, err := p.targetOf(ctx, o, number)
		if err != nil && fault.Of(err).ID != fault.BadSchema {
			return err
		}
		var hidden error
		if err == nil {
			hidden, err = judgeTarget(o, target, shapes)
		}
		if number == latest {
			objection = cmp.Or(err, hidden)
		}
		if err == nil && hidden == nil {
			chosen = target
			break
		}
		if err == nil && masked == nil {
			masked = target
		}
		if current != nil && number == current.Number {
			break
		}
	}
	if chosen == nil && must {
		chosen = masked
	}
	p.refuse(o, latest, objection)
	if chosen == nil && must {
		return o.aboutVersion(latest, objection)
	}
	if chosen != nil && (current == nil || chosen.ID != current.ID || chosen.Number != current.Number) {
		o.slice.target.Store(chosen)
		p.journal.schemaChanged(o.name, o.slice.Subject, fmt.Sprintf("write version %d", chosen.Number))
		p.journal.log.Info("writing a version of the output's subject",
			zap.String("output", o.name), zap.String("subject", o.slice.Subject), zap.Int("version", chosen.Number))
	}
	return nil
}

// versionsOf returns the versions that an output may use, and at least one.
func (p *Pipeline) versionsOf(ctx context.Context, o *output) ([]int, error) {
	subject := o.slice.Subject
	pinned := o.slice.Version
	numbers, err := p.source.Versions(ctx, subject)
	switch {
	case err != nil:
		return nil, err
	case len(numbers) == 0 && o.slice.Schema.File != "":
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("the registry has no subject %s", subject), "register the output's schema file with `weir apply`")
	case len(numbers) == 0:
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("the registry has no subject %s", subject),
			"correct the name, or give the output a schema file and run `weir apply`")
	case pinned == 0:
		return numbers, nil
	case slices.Contains(numbers, pinned):
		return []int{pinned}, nil
	default:
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("subject %s has no version %d", subject, pinned), fmt.Sprintf("pin one of %v", numbers))
	}
}

func (p *Pipeline) targetOf(ctx context.Context, o *output, number int) (*descriptor.Target, error) {
	version, err := p.source.Version(ctx, o.slice.Subject, number)
	if err != nil {
		return nil, err
	}
	target, err := version.Target(o.slice.Schema.Message)
	if err != nil {
		return nil, fault.Hold(fault.BadSchema, err, "register a version that can be used")
	}
	return target, nil
}

// judgeTarget says why a target cannot read some shapes at all, or else what hidden fields it asks for.
func judgeTarget(o *output, target *descriptor.Target, shapes []*shape) (hidden, err error) {
	for _, s := range shapes {
		projection, err := s.schema.Project(target, o.through(s.views[o.index]))
		if err != nil {
			return nil, asForbidden(err)
		}
		hidden = cmp.Or(hidden, forbidden(projection))
	}
	return hidden, nil
}

const forbiddenRemedy = "take it out of the schema, or have it listed under the output's allow or columns"

func forbidden(projection *descriptor.Projection) error {
	fields := projection.Forbidden()
	if len(fields) == 0 {
		return nil
	}
	return fault.Hold(fault.ForbiddenField, fmt.Errorf("it asks for %s, which the output may not have", strings.Join(fields, ", ")), forbiddenRemedy)
}

func asForbidden(err error) error {
	if !errors.Is(err, descriptor.ErrForbidden) {
		return err
	}
	classed := *fault.Of(err)
	classed.ID = fault.ForbiddenField
	return &classed
}

// aboutVersion makes a hold of an objection, which is never a record's fault.
func (o *output) aboutVersion(number int, err error) error {
	cause, remedy := fault.Explain(err)
	return fault.Hold(fault.Of(asForbidden(err)).ID, fmt.Errorf("version %d of subject %s: %s", number, o.slice.Subject, cause), remedy)
}

// refuse records the objection to a version, or that there is none, and logs a new one.
func (p *Pipeline) refuse(o *output, number int, objection error) {
	if objection == nil {
		o.slice.refusal.Store(nil)
		return
	}
	refusal := &Refusal{Version: number, ID: fault.Of(objection).ID}
	refusal.Cause, refusal.Remedy = fault.Explain(objection)
	if before := o.slice.refusal.Swap(refusal); before == nil || *before != *refusal {
		p.journal.log.Error("a version of the output's subject cannot have what it asks for",
			zap.String("output", o.name), zap.String("subject", o.slice.Subject), zap.Int("version", number),
			zap.String("error_id", string(refusal.ID)), zap.String("cause", refusal.Cause), zap.String("remedy", refusal.Remedy))
	}
}

// follow looks for new versions of an output's subject until ctx ends.
func (p *Pipeline) follow(ctx context.Context, o *output) {
	for backoff.Sleep(ctx, o.slice.Refresh) == nil {
		o.slice.choosing.Lock()
		if shapes := p.shapesAt(o); len(shapes) > 0 {
			if err := p.choose(ctx, o, shapes, false); err != nil && ctx.Err() == nil {
				p.journal.warn("the output's subject cannot be read again, so its version stays in use", o.name, "", zap.Error(err))
			}
		}
		o.slice.choosing.Unlock()
	}
}

func (p *Pipeline) closeTopics() {
	for _, o := range p.slices() {
		o.slice.topic.Close()
	}
}

// shapesAt returns the shapes that have reached an output.
func (p *Pipeline) shapesAt(o *output) (shapes []*shape) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, t := range p.topics {
		t.mu.RLock()
		for _, s := range t.shapes {
			if s.routes[o.index].Load() != nil {
				shapes = append(shapes, s)
			}
		}
		t.mu.RUnlock()
	}
	return shapes
}
