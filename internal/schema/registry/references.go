package registry

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
)

// Limits on what one schema refers to, directly or not.
const (
	maxReferences     = 2000
	maxReferenceBytes = 64 << 20
)

func (c *Client) resolve(ctx context.Context, root *answer) (*Schema, error) {
	schema := &Schema{ID: root.ID, Type: cmp.Or(strings.ToUpper(root.Type), "AVRO"), Text: root.Text}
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
	return c.distinct.keep(schema), nil
}

// distinct keeps one of each schema, however many subjects it is asked for under.
type distinct struct {
	mu   sync.Mutex
	byID map[int][]*Schema
}

func (d *distinct) keep(schema *Schema) *Schema {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, known := range d.byID[schema.ID] {
		if reflect.DeepEqual(known, schema) {
			return known
		}
	}
	if d.byID == nil {
		d.byID = map[int][]*Schema{}
	}
	d.byID[schema.ID] = append(d.byID[schema.ID], schema)
	return schema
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
