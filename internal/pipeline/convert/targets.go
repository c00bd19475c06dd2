package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/produce"
)

// Producer returns the destination of a topic output. It dials nothing.
func (s *Source) Producer(o *OutputSpec) *produce.Topic {
	return produce.New(s.Kafka, o.Topic, s.Topics)
}

// TargetVersions returns the versions that a topic output may use, and at least one.
func (s *Source) TargetVersions(ctx context.Context, o *OutputSpec) ([]int, error) {
	numbers, err := s.Schemas.Versions(ctx, o.Subject)
	switch {
	case err != nil:
		return nil, err
	case len(numbers) == 0 && o.Schema.File != "":
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("the registry has no subject %s", o.Subject), "register the output's schema file with `weir apply`")
	case len(numbers) == 0:
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("the registry has no subject %s", o.Subject),
			"correct the name, or give the output a schema file and run `weir apply`")
	case o.Version == 0:
		return numbers, nil
	case slices.Contains(numbers, o.Version):
		return []int{o.Version}, nil
	default:
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("subject %s has no version %d", o.Subject, o.Version), fmt.Sprintf("pin one of %v", numbers))
	}
}

// Target compiles a version of a topic output's subject.
func (s *Source) Target(ctx context.Context, o *OutputSpec, number int) (*descriptor.Target, error) {
	version, err := s.Schemas.Version(ctx, o.Subject, number)
	if err != nil {
		return nil, err
	}
	target, err := version.Target(o.Schema.Message)
	if err != nil {
		return nil, fault.Hold(fault.BadSchema, err, "register a version that can be used")
	}
	return target, nil
}

// ReadTarget compiles a topic output's own schema file.
func (o *OutputSpec) ReadTarget(ctx context.Context) (*descriptor.Target, error) {
	return descriptor.ReadTarget(ctx, descriptor.Location{File: o.Schema.File, Message: o.Schema.Message, ImportPaths: o.Schema.ImportPaths})
}

// Project compiles the way from what the output may see of a schema to a target.
func (o *OutputSpec) Project(known KnownSchema, target *descriptor.Target) (*descriptor.Projection, error) {
	return known.Project(target, o.sight(o.View(known)))
}

// Forbidden returns a hold if a projection's target asks for hidden fields.
func Forbidden(projection *descriptor.Projection) error {
	fields := projection.Forbidden()
	if len(fields) == 0 {
		return nil
	}
	return fault.Hold(fault.ForbiddenField, fmt.Errorf("it asks for %s, which the output may not have", strings.Join(fields, ", ")),
		"take it out of the schema, or have it listed under the output's allow or columns")
}

func asForbidden(err error) error {
	if !errors.Is(err, descriptor.ErrForbidden) {
		return err
	}
	classed := *fault.Of(err)
	classed.ID = fault.ForbiddenField
	return &classed
}
