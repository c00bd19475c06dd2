package convert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/support/backoff"
)

// topicOutput writes each record to a topic, projected to one version of a subject: its target.
//
// The target is the newest version that can read the source and asks for nothing hidden. Where there
// is none, a version serves that has defaults for the hidden fields. So a running output never
// goes back, and one that starts finds the last good version without any stored state.
type topicOutput struct {
	outputBase
	producer *produce.Topic
	// choosing is held across requests to the registry.
	choosing sync.Mutex
	target   atomic.Pointer[descriptor.Target]
	refusal  atomic.Pointer[Refusal]
	// evicted has an *evictedSchema for each schema that was written and then evicted.
	evicted sync.Map
	// objector is the last of those that a version could not serve. The lock choosing guards it.
	objector *evictedSchema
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

func (o *topicOutput) status() TargetStatus {
	status := TargetStatus{Output: o.Name, Subject: o.Subject, Refused: o.refusal.Load()}
	if target := o.target.Load(); target != nil {
		status.Version = target.Number
	}
	return status
}

// decide passes a tombstone on if the topic gets its key, since that topic may be compacted too.
func (o *topicOutput) decide(c *Conversion) (Decision, error) {
	if c.schema != nil {
		return o.outputBase.decide(c)
	}
	wanted := o.Forwarded.Key && c.Record().Key != nil
	if wanted && o.filter != nil {
		wanted, _ = c.evaluator.Bool(o.filter, &c.input) // a filter that needs a field cannot want it
	}
	if !wanted {
		return Decision{Verdict: Tombstone}, nil
	}
	return Decision{Verdict: Written}, nil
}

func (o *topicOutput) write(ctx context.Context, c *Conversion, _ Decision) (err error) {
	isTombstone := c.schema == nil
	rows := produce.AppendEnvelope(c.Rows, c.Partition, c.Record(), o.Forwarded, isTombstone)
	if isTombstone {
		c.addRow(o.index, Written, &Route{To: o.producer, Output: o.OutputSpec}, rows)
		return nil
	}
	s := &c.writer.outputs[o.index]
	route := s.route.Load()
	if !o.isCurrent(route) {
		route, err = o.routeOrReject(ctx, c, s, func() (*Route, error) { return o.makeRoute(ctx, s) })
		if err != nil {
			return &OutputError{Output: o.OutputSpec, Err: err}
		}
	}
	if rows, err = c.decoder.AppendProjected(rows, route.projection); err != nil {
		return err
	}
	c.addRow(o.index, Written, route, rows)
	return nil
}

func (o *topicOutput) prepare(ctx context.Context, s *outputSchema) error {
	_, err := o.makeRoute(ctx, s)
	return err
}

func (o *topicOutput) isCurrent(route *Route) bool {
	return route != nil && route.target == o.target.Load()
}

// makeRoute compiles a schema's projection. If the version in use will not do, it looks for another.
func (o *topicOutput) makeRoute(ctx context.Context, s *outputSchema) (*Route, error) {
	o.choosing.Lock()
	defer o.choosing.Unlock()
	if route := s.route.Load(); o.isCurrent(route) {
		return route, nil
	}
	target := o.target.Load()
	var projection *descriptor.Projection
	var err error
	if target != nil {
		projection, err = s.schema.Project(target, o.sight(s.view))
	}
	if target == nil || err != nil {
		if err := o.choose(ctx, []*outputSchema{s}, true); err != nil {
			return nil, o.blame(ctx, s, err)
		}
		target = o.target.Load()
		// A schema that this version no longer reads must not stand in the way of later ones.
		for _, other := range o.converter.routedTo(o.index) {
			if _, err := o.judge(target, other); err != nil {
				other.route.Store(nil)
			}
		}
		if projection, err = s.schema.Project(target, o.sight(s.view)); err != nil {
			return nil, o.holdFor(target.Number, err)
		}
	}
	if err := Forbidden(projection); err != nil && o.refusal.Load() == nil {
		o.refuse(target.Number, err)
	}
	route := &Route{To: o.producer, Output: o.OutputSpec, target: target, projection: projection}
	o.converter.keepRoute(s, route)
	return route, nil
}

// blame makes a conflict of an objection to a schema, if the output is known to serve another.
// An output that can read none of its topic's schemas is a mistake in the config, and holds.
func (o *topicOutput) blame(ctx context.Context, s *outputSchema, objection error) error {
	if fault.Of(objection).ID != fault.SchemaConflict {
		return objection
	}
	if o.target.Load() == nil && !o.servesTopic(ctx, s.topic.name) {
		return objection
	}
	return &conflict{hold: objection}
}

// servesTopic reports whether some version of the output's subject can read one of the newest versions of a topic's.
// It is false where the registry cannot say.
func (o *topicOutput) servesTopic(ctx context.Context, topic string) bool {
	const newest = 10
	source := o.converter.source
	var schemas []*descriptor.Schema
	numbers, _ := source.Schemas.Versions(ctx, topic+"-value")
	for _, number := range numbers[max(len(numbers)-newest, 0):] {
		if version, err := source.Schemas.Version(ctx, topic+"-value", number); err == nil {
			usable, _ := version.Schemas()
			for _, schema := range usable {
				if inner, _ := source.Schemas.Unwrap(schema); inner != nil {
					schemas = append(schemas, inner)
				}
			}
		}
	}
	numbers, _ = source.TargetVersions(ctx, o.OutputSpec)
	for _, number := range numbers[max(len(numbers)-newest, 0):] {
		target, err := source.Target(ctx, o.OutputSpec, number)
		reads := func(schema *descriptor.Schema) bool {
			_, err := o.Project(KnownSchema{Schema: schema}, target)
			return err == nil
		}
		if err == nil && slices.ContainsFunc(schemas, reads) {
			return true
		}
	}
	return false
}

// choose adopts the newest version that serves some schemas. It settles for one with hidden fields only if it must.
func (o *topicOutput) choose(ctx context.Context, schemas []*outputSchema, must bool) error {
	numbers, err := o.converter.source.TargetVersions(ctx, o.OutputSpec)
	if err != nil {
		return err
	}
	current := o.target.Load()
	latest := numbers[len(numbers)-1]
	var chosen, masked *descriptor.Target
	var objection error // to the latest
	for _, number := range slices.Backward(numbers) {
		target, err := o.converter.source.Target(ctx, o.OutputSpec, number)
		if err != nil && fault.Of(err).ID != fault.BadSchema {
			return err
		}
		var hidden error
		if err == nil {
			hidden, err = o.judge(target, schemas...)
		}
		if err == nil && hidden == nil && !must && number != current.Number {
			hidden, err = o.judgeEvicted(ctx, target)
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
	o.refuse(latest, objection)
	if chosen == nil && must {
		return o.holdFor(latest, objection)
	}
	if chosen != nil && (current == nil || chosen.ID != current.ID || chosen.Number != current.Number) {
		o.target.Store(chosen)
		o.converter.options.Observer.VersionAdopted(o.status())
	}
	return nil
}

// judge says why a target cannot read some schemas at all, or else what hidden fields it asks for.
func (o *topicOutput) judge(target *descriptor.Target, schemas ...*outputSchema) (hidden, err error) {
	for _, s := range schemas {
		projection, err := s.schema.Project(target, o.sight(s.view))
		if err != nil {
			return nil, asForbidden(err)
		}
		hidden = cmp.Or(hidden, Forbidden(projection))
	}
	return hidden, nil
}

// holdFor makes a hold of an objection to a version.
func (o *topicOutput) holdFor(version int, objection error) error {
	cause, remedy := fault.Explain(objection)
	return fault.Hold(fault.Of(asForbidden(objection)).ID, fmt.Errorf("version %d of subject %s: %s", version, o.Subject, cause), remedy)
}

// refuse records the objection to a version, or that there is none, and reports a new one.
func (o *topicOutput) refuse(version int, objection error) {
	if objection == nil {
		o.refusal.Store(nil)
		return
	}
	refusal := &Refusal{Version: version, ID: fault.Of(objection).ID}
	refusal.Cause, refusal.Remedy = fault.Explain(objection)
	if before := o.refusal.Swap(refusal); before == nil || *before != *refusal {
		o.converter.options.Observer.VersionRefused(o.status())
	}
}

// follow looks for new versions of the subject until ctx ends.
func (o *topicOutput) follow(ctx context.Context) {
	for backoff.Sleep(ctx, o.Refresh) == nil {
		o.choosing.Lock()
		if o.target.Load() != nil {
			if err := o.choose(ctx, o.converter.routedTo(o.index), false); err != nil && ctx.Err() == nil {
				o.converter.options.Observer.Warn("the output's subject cannot be read again, so its version stays in use", o.Name, "", zap.Error(err))
			}
		}
		o.choosing.Unlock()
	}
}
