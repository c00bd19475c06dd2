package descriptor

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/protosource"
)

var errNeedsRegistry = fault.Hold(fault.RequestRefused, textError("subjects need a schema registry"), "set registry.url")

// Version is one version of a registry's subject. It is immutable.
type Version struct {
	Number, ID int

	name  string
	entry *entry
}

// Versions lists the live versions of a subject, in ascending order. It returns nil if there is no such subject.
func (s *Source) Versions(ctx context.Context, subject string) ([]int, error) {
	if s.registered == nil {
		return nil, errNeedsRegistry
	}
	return s.registered.client.Versions(ctx, subject)
}

// Version returns a version of a subject. It asks the registry each time, since a
// subject that is deleted for good and registered again reuses its numbers.
func (s *Source) Version(ctx context.Context, subject string, number int) (*Version, error) {
	r := s.registered
	if r == nil {
		return nil, errNeedsRegistry
	}
	found, err := r.client.Version(ctx, subject, number)
	if err != nil {
		return nil, err
	}
	v := &Version{Number: number, ID: found.ID, name: fmt.Sprintf("version %d of subject %q", number, subject)}
	if v.entry, err = r.compileOnce(ctx, found, fmt.Sprintf("schema %d", found.ID)); err != nil {
		return nil, err
	}
	return v, nil
}

// Schemas returns the version as a writer's schema: the one that Decode returns for
// its records. For Protobuf there is one for each top-level message, in the file's order.
func (v *Version) Schemas() ([]*Schema, error) {
	if v.entry.unusable != nil {
		return nil, v.errUnusable(v.entry.unusable)
	}
	if v.entry.files == nil {
		return []*Schema{v.entry.schema}, nil
	}
	var schemas []*Schema
	for i := range v.entry.files.Main().Messages().Len() {
		schema, _, err := v.entry.schemaFor(appendIndexes(nil, []int{i}))
		if err != nil {
			return nil, v.errUnusable(err)
		}
		schemas = append(schemas, schema)
	}
	return schemas, nil
}

// Target returns the version as a reader's schema. For Protobuf, message names one
// of its messages, and the empty name picks the first.
func (v *Version) Target(message string) (*Target, error) {
	if v.entry.unusable != nil {
		return nil, v.errUnusable(v.entry.unusable)
	}
	t := &Target{Number: v.Number, ID: v.ID}
	var err error
	if v.entry.files != nil {
		err = t.useMessage(v.entry.files, message)
	} else {
		err = t.useSchema(v.entry.schema.compiled)
	}
	if err != nil {
		return nil, v.errUnusable(err)
	}
	return t, nil
}

func (v *Version) errUnusable(cause error) error {
	return fault.Hold(fault.BadSchema, fmt.Errorf("%s: %v", v.name, cause), "register a version that weir can use") //nolint:errorlint // the cause has another class
}

// HasVersion reports whether a schema is of a live version of a subject. It compiles nothing.
func (s *Source) HasVersion(ctx context.Context, subject string, schema *Schema) (bool, error) {
	if schema.entry == nil {
		return false, nil
	}
	numbers, err := s.Versions(ctx, subject)
	if err != nil {
		return false, err
	}
	// Records mostly have one of the newest versions, or in a backlog one of the oldest, so both ends take turns.
	for len(numbers) > 0 {
		slices.Reverse(numbers)
		found, err := s.registered.client.Version(ctx, subject, numbers[0])
		if err != nil || found == schema.entry.found {
			return err == nil, err
		}
		numbers = numbers[1:]
	}
	return false, nil
}

// messageIndexes returns nil if the main file declares no message of that full name.
func messageIndexes(files *protosource.Set, name string) []int {
	message, err := files.Message(name)
	if err != nil || string(message.FullName()) != name {
		return nil
	}
	return indexesOf(files, message)
}
