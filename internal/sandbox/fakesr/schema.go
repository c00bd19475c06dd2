package fakesr

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// A parsedSchema is a schema of one of the three formats.
type parsedSchema interface {
	// text is what the registry serves.
	text() string
	// identity is equal for schemas that differ only in layout.
	identity() []byte
	// cannotRead lists why data written with writer would not be readable with this schema.
	cannotRead(writer parsedSchema) []string
}

var otherFormat = []string{"the schemas are of different types"}

// A dependency is the text behind a reference.
type dependency struct {
	name, text string
}

// A candidate is a schema that a client posted, parsed and ready to store.
type candidate struct {
	storedSchema
	parsed parsedSchema
}

func (r *registry) prepare(ctx context.Context, schema sr.Schema) (candidate, error) {
	for i, ref := range schema.References {
		v, err := r.findVersion(ref.Subject, strconv.Itoa(ref.Version), false)
		if err != nil {
			return candidate{}, refuse(codeBadSchema, "Invalid schema: reference %q: %v", ref.Name, err)
		}
		schema.References[i].Version = v.Number // pins "latest"
	}
	parsed, err := r.parse(ctx, schema)
	if err != nil {
		return candidate{}, refuse(codeBadSchema, "Invalid schema: %v", err)
	}
	schema.Schema = ""
	attributes, err := json.Marshal(schema)
	if err != nil {
		return candidate{}, err
	}
	sum := sha256.Sum256(append(attributes, parsed.identity()...))
	guid := fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	schema.Schema = parsed.text()
	return candidate{storedSchema{schema, guid}, parsed}, nil
}

func (r *registry) parse(ctx context.Context, schema sr.Schema) (parsedSchema, error) {
	if strings.TrimSpace(schema.Schema) == "" {
		return nil, errors.New("it is empty")
	}
	dependencies, err := r.resolve(schema.References, map[string]bool{})
	if err != nil {
		return nil, err
	}
	switch schema.Type {
	case sr.TypeProtobuf:
		return parseProtobuf(ctx, schema.Schema, dependencies)
	case sr.TypeJSON:
		return parseJSONSchema(schema.Schema, dependencies)
	default:
		return parseAvro(schema.Schema, dependencies)
	}
}

func (r *registry) parseStored(ctx context.Context, id int) (parsedSchema, error) {
	if parsed, ok := r.parsed[id]; ok {
		return parsed, nil
	}
	parsed, err := r.parse(ctx, r.Schemas[id-1].Schema)
	if err != nil {
		return nil, fmt.Errorf("parse stored schema %d: %w", id, err)
	}
	r.parsed[id] = parsed
	return parsed, nil
}

// resolve follows references, and lists each dependency once, after those that it needs.
func (r *registry) resolve(references []sr.SchemaReference, seen map[string]bool) ([]dependency, error) {
	var dependencies []dependency
	for _, ref := range references {
		if seen[ref.Name] {
			continue
		}
		seen[ref.Name] = true
		v, err := r.findVersion(ref.Subject, strconv.Itoa(ref.Version), true)
		if err != nil {
			return nil, fmt.Errorf("reference %q: %w", ref.Name, err)
		}
		schema := r.Schemas[v.ID-1].Schema
		needed, err := r.resolve(schema.References, seen)
		if err != nil {
			return nil, err
		}
		dependencies = append(append(dependencies, needed...), dependency{ref.Name, schema.Schema})
	}
	return dependencies, nil
}

func (r *registry) level(subject string) sr.CompatibilityLevel {
	return cmp.Or(r.Levels[subject], r.Levels[""], sr.CompatBackward)
}

// versionsToCheck returns the versions that a subject's next one must agree with.
func (r *registry) versionsToCheck(subject string) []version {
	versions := r.versions(subject, false)
	if len(versions) == 0 || strings.HasSuffix(r.level(subject).String(), "_TRANSITIVE") {
		return versions
	}
	return versions[len(versions)-1:]
}

// incompatibilities lists what a level forbids about schema following the given versions.
func (r *registry) incompatibilities(ctx context.Context, schema parsedSchema, level sr.CompatibilityLevel, versions []version) ([]string, error) {
	direction := strings.TrimSuffix(level.String(), "_TRANSITIVE")
	problems := []string{}
	if level == sr.CompatNone {
		return problems, nil // without parsing the versions, which costs megabytes for a wide schema
	}
	for _, v := range slices.Backward(versions) {
		old, err := r.parseStored(ctx, v.ID)
		if err != nil {
			return nil, err
		}
		if direction == "BACKWARD" || direction == "FULL" {
			for _, p := range schema.cannotRead(old) {
				problems = append(problems, fmt.Sprintf("the new schema cannot read data of version %d: %s", v.Number, p))
			}
		}
		if direction == "FORWARD" || direction == "FULL" {
			for _, p := range old.cannotRead(schema) {
				problems = append(problems, fmt.Sprintf("version %d cannot read data of the new schema: %s", v.Number, p))
			}
		}
	}
	return problems, nil
}

// jsonIdentity drops white space and sorts keys.
func jsonIdentity(text string) []byte {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return []byte(text)
	}
	data, _ := json.Marshal(tree) // What was decoded can be encoded.
	return data
}
