package descriptor

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/schema/registry"
)

var errNoFile = fault.Hold(fault.RequestRefused, textError("the target came from the registry"), "use one from ReadTarget")

// Registration is Check's answer: whether a subject has a target's schema already, or would accept it.
type Registration struct {
	// Number is the version of the subject that the file already is, or 0.
	Number int
	// NewSubject says that the subject does not exist, so the file would be its first version.
	NewSubject bool
	// Compatible says that the registry would accept the schema. Otherwise Messages has its objections.
	Compatible bool
	Messages   []string
	// PendingImports are the imports of a .proto that Register would register first. While there are any,
	// the registry cannot check the file itself, but only the imports that need no unregistered one.
	PendingImports []string
}

// Check asks whether a target from ReadTarget is a version of a subject, or could be its next. It registers nothing.
func (s *Source) Check(ctx context.Context, subject string, t *Target) (Registration, error) {
	var result Registration
	check := func(subject string, draft registry.Draft, isComplete bool) (r Registration, err error) {
		client := s.registered.client
		numbers, err := client.Versions(ctx, subject)
		r.NewSubject = len(numbers) == 0
		if err != nil || r.NewSubject || !isComplete {
			return r, err
		}
		if r.Number, err = client.Lookup(ctx, subject, draft); err != nil && fault.Of(err).ID == fault.BadSchema {
			err = nil // the objections say why
		}
		if err == nil && r.Number == 0 {
			r.Messages, err = client.Objections(ctx, subject, draft)
		}
		return r, err
	}
	draft, isComplete, err := s.draft(t, func(path string, draft registry.Draft, isComplete bool) (int, error) {
		r, err := check(path, draft, isComplete)
		if r.Number == 0 {
			result.PendingImports = append(result.PendingImports, path)
		}
		for _, message := range r.Messages {
			result.Messages = append(result.Messages, fmt.Sprintf("import %q: %s", path, message))
		}
		return r.Number, err
	})
	if err != nil {
		return Registration{}, err
	}
	own, err := check(subject, draft, isComplete)
	if err != nil {
		return Registration{}, err
	}
	result.Number = own.Number
	result.NewSubject = own.NewSubject
	result.Messages = append(result.Messages, own.Messages...)
	result.Compatible = len(result.Messages) == 0
	return result, nil
}

// Register makes a target from ReadTarget a version of a subject, unless it is one. Each import
// of a .proto that is not built in is registered first, with its path as its subject.
func (s *Source) Register(ctx context.Context, subject string, t *Target) (*Version, error) {
	draft, _, err := s.draft(t, func(path string, draft registry.Draft, _ bool) (int, error) {
		return s.registered.client.Register(ctx, path, draft)
	})
	if err != nil {
		return nil, err
	}
	number, err := s.registered.client.Register(ctx, subject, draft)
	if err != nil {
		return nil, err
	}
	return s.Version(ctx, subject, number)
}

// importVersion returns the version of an import in its subject, or 0. isComplete says that all its own imports have one.
type importVersion func(path string, draft registry.Draft, isComplete bool) (version int, err error)

func (s *Source) draft(t *Target, place importVersion) (_ registry.Draft, isComplete bool, _ error) {
	switch {
	case s.registered == nil:
		return registry.Draft{}, false, errNeedsRegistry
	case t.files != nil:
		return draftFile(t.files, t.files.Main(), place, map[string]int{})
	case t.text == "":
		return registry.Draft{}, false, errNoFile
	}
	return registry.Draft{Type: "AVRO", Text: t.text}, true, nil
}

func draftFile(files *protosource.Set, file protoreflect.FileDescriptor, place importVersion, placed map[string]int) (_ registry.Draft, isComplete bool, _ error) {
	draft := registry.Draft{Type: "PROTOBUF", Text: files.Text(file.Path())}
	isComplete = true
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i).FileDescriptor
		path := imported.Path()
		if protosource.IsBuiltIn(path) {
			continue
		}
		if _, done := placed[path]; !done {
			inner, innerIsComplete, err := draftFile(files, imported, place, placed)
			if err == nil {
				placed[path], err = place(path, inner, innerIsComplete)
			}
			if err != nil {
				return draft, false, err
			}
		}
		draft.References = append(draft.References, registry.Place{Name: path, Subject: path, Version: placed[path]})
		isComplete = isComplete && placed[path] > 0
	}
	return draft, isComplete, nil
}
