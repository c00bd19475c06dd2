package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
)

// Limits on what one schema refers to, directly or not.
const (
	maxReferences     = 2000
	maxReferenceBytes = 64 << 20
)

func (c *Client) resolve(ctx context.Context, root *answer) (*Schema, error) {
	schema := &Schema{ID: root.ID, Type: cmp.Or(strings.ToUpper(root.Type), "AVRO"), Text: root.Text, RuleSet: root.RuleSet}
	if !slices.Contains([]string{"AVRO", "PROTOBUF", "JSON"}, schema.Type) {
		return nil, fault.Hold(fault.BadSchema, fmt.Errorf("the schema has the type %.40q", root.Type), "weir reads AVRO, PROTOBUF and JSON")
	}
	r := resolver{client: c, named: map[string]bool{}}
	r.addTags(root)
	if err := r.visit(ctx, root); err != nil {
		return nil, err
	}
	schema.References = r.ordered
	schema.Tags = r.tags
	schema.answers = r.answers
	return c.keepDistinct(schema), nil
}

// keepDistinct returns the equal schema that a caller still holds, or else this one.
func (c *Client) keepDistinct(schema *Schema) *Schema {
	return c.distinct.Keep(schema.Digest(), schema)
}

// Digest covers all of a schema: its id, text, references, tags and rules.
func (s *Schema) Digest() [sha256.Size]byte {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(s) // a schema is only texts and numbers
	return [sha256.Size]byte(hash.Sum(nil))
}

// contextPrefix starts a subject outside the default context, as in ":.staging:orders-value".
var contextPrefix = regexp.MustCompile(`^:\.[^:]+:`)

// besideParent puts a reference's subject in its parent's context, unless it names another.
func besideParent(subject, parent string) string {
	context := contextPrefix.FindString(parent)
	if context == "" || contextPrefix.MatchString(subject) {
		return subject
	}
	return context + strings.TrimPrefix(subject, ":.:")
}

// resolver walks references depth first. Where two give one name to different versions, the first wins.
type resolver struct {
	client  *Client
	named   map[string]bool
	trail   []sr.SubjectVersion
	ordered []Reference
	answers []*answer
	tags    map[string][]string
	bytes   int
}

func (r *resolver) addTags(found *answer) {
	for pattern, tags := range found.Metadata.Tags {
		if r.tags == nil {
			r.tags = map[string][]string{}
		}
		r.tags[pattern] = append(r.tags[pattern], tags...)
	}
}

func (r *resolver) visit(ctx context.Context, parent *answer) error {
	for _, reference := range parent.References {
		target := sr.SubjectVersion{Subject: besideParent(reference.Subject, parent.Subject), Version: reference.Version}
		if start := slices.Index(r.trail, target); start >= 0 {
			return errCycle(append(r.trail[start:], target))
		}
		if r.named[reference.Name] {
			continue
		}
		r.named[reference.Name] = true
		found, err := r.client.referenced(ctx, target)
		if err != nil {
			return err
		}
		r.bytes += len(found.Text)
		if len(r.named) > maxReferences || r.bytes > maxReferenceBytes {
			return fault.Hold(fault.BadSchema,
				fmt.Errorf("the schema refers to more than %d schemas or %d MiB", maxReferences, maxReferenceBytes>>20),
				"register it with only the references that it needs")
		}
		r.addTags(found)
		r.answers = append(r.answers, found)
		r.trail = append(r.trail, target)
		if err := r.visit(ctx, found); err != nil {
			return err
		}
		r.trail = r.trail[:len(r.trail)-1]
		r.ordered = append(r.ordered, Reference{Name: reference.Name, Text: found.Text, Subject: target.Subject})
	}
	return nil
}

func (c *Client) referenced(ctx context.Context, target sr.SubjectVersion) (*answer, error) {
	fetch := func(ctx context.Context, version string) (*answer, error) {
		found, err := c.getVersion(ctx, target.Subject, version)
		switch {
		case isAbsent(err):
			return nil, fault.Hold(fault.BadSchema, fmt.Errorf("the schema refers to %s, which the registry lacks", describe(target)),
				"restore that version in the registry")
		case err != nil:
			return nil, c.classify(err)
		}
		return found, nil
	}
	if target.Version == -1 { // the latest, which can change
		return fetch(ctx, "latest")
	}
	return c.versions.get(ctx, target, func(ctx context.Context) (*answer, error) {
		// Records outlive the soft deletion of the schemas that they were written with.
		return fetch(sr.WithParams(ctx, sr.ShowDeleted), strconv.Itoa(target.Version))
	})
}

func errCycle(cycle []sr.SubjectVersion) error {
	names := make([]string, len(cycle))
	for i, target := range cycle {
		names[i] = describe(target)
	}
	return fault.Hold(fault.BadSchema, fmt.Errorf("the schema's references form a cycle: %s", strings.Join(names, " -> ")),
		"register these versions again without the cycle")
}

func describe(target sr.SubjectVersion) string {
	return fmt.Sprintf("subject %q version %d", target.Subject, target.Version)
}
