package descriptor

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	// A look for new versions follows the last one after historyReadInterval, or as soon as
	// historyReadBytes of records have been converted, so that a backlog is not slowed.
	historyReadInterval = 500 * time.Millisecond
	historyReadBytes    = 1 << 20
	// maxUnregistered bounds the schemas that are remembered from envelopes and files.
	maxUnregistered = 256
)

// History finds the other versions of one topic's schemas, which say what is hidden in its records.
// It never forgets a version, so a registry that has lost some uncovers nothing. It is safe for concurrent use.
type History struct {
	// AsBeast, if set before the first use, makes Schema.AsBeast work for the relatives.
	AsBeast bool

	source *Source
	// subject is the one that is named after the topic.
	subject string
	watches bool
	// tags are those that hide a field.
	tags []string

	revision atomic.Int64
	readAt   atomic.Pointer[time.Time]
	// converted counts the bytes of records since then.
	converted atomic.Int64

	// lock guards the fields below. It is a channel, so that a caller can stop waiting for it.
	lock chan struct{}
	// subjects has all versions of each subject that was read, soft-deleted ones included.
	subjects map[string][]*pastVersion
	// referenced has the same for the subjects that schemas refer to, and updates what their versions make of those schemas.
	referenced map[string][]*pastVersion
	updates    map[update]*pastVersion
	outlines   outliner
	// packedBytes is the memory of those versions besides their outlines, and pinned is all that the cache was charged.
	packedBytes, pinned int64
	// unregistered outlines the schemas that came in envelopes or from a file. dropped counts those that made room for others.
	unregistered         []*Schema
	unregisteredOutlines outliner
	dropped              int
}

// Relatives are the schemas that bear on another. They are outlines, which have a type and decode nothing.
type Relatives struct {
	// Versions are the schema's own, and Others the rest of the topic's.
	Versions, Others []*Schema
	// Revision is the history's at that time.
	Revision int64
}

// History starts the history of a topic. Set watches if a version matters before any record has it.
func (s *Source) History(topic string, tags []string, watches bool) *History {
	return &History{
		source: s, subject: topic + "-value", tags: tags, watches: watches, lock: make(chan struct{}, 1),
		subjects: map[string][]*pastVersion{}, referenced: map[string][]*pastVersion{}, updates: map[update]*pastVersion{},
	}
}

// Revision rises whenever a version is found. Relatives of an earlier revision may lack that version.
func (h *History) Revision() int64 { return h.revision.Load() }

// Watch is Refresh for a history that watches. Call it with the time at which some records were fetched.
func (h *History) Watch(ctx context.Context, fetched time.Time) error {
	if !h.watches {
		return nil
	}
	return h.Refresh(ctx, fetched)
}

// Refresh makes sure that the history has every version that was registered before a moment.
// It may wait until another look is allowed.
func (h *History) Refresh(ctx context.Context, moment time.Time) error {
	if h.source.registered == nil || h.wasReadSince(moment) {
		return nil
	}
	if err := h.acquire(ctx); err != nil {
		return err
	}
	defer h.release()
	if h.wasReadSince(moment) {
		return nil
	}
	for !h.mayRead() {
		if err := backoff.Sleep(ctx, historyReadInterval/50); err != nil {
			return err
		}
	}
	h.converted.Store(0)
	began := time.Now()
	for _, subjects := range []map[string][]*pastVersion{h.subjects, h.referenced} {
		for subject := range subjects {
			if err := h.readInto(ctx, subjects, subject); err != nil {
				return err
			}
		}
	}
	h.readAt.Store(&began)
	return nil
}

// Converted tells the history how many bytes of the topic's records were converted. It does nothing to a nil history.
func (h *History) Converted(bytes int) {
	if h != nil {
		h.converted.Add(int64(bytes))
	}
}

func (h *History) mayRead() bool {
	last := h.readAt.Load()
	return last == nil || time.Since(*last) >= historyReadInterval || h.converted.Load() >= historyReadBytes
}

func (h *History) wasReadSince(moment time.Time) bool {
	last := h.readAt.Load()
	return last != nil && !last.Before(moment)
}

func (h *History) acquire(ctx context.Context) error {
	select {
	case h.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release charges for what was added under the lock. None of that can be evicted.
func (h *History) release() {
	bytes := h.packedBytes + h.outlines.bytes + h.unregisteredOutlines.bytes
	h.source.cache.Pin(bytes - h.pinned)
	h.pinned = bytes
	<-h.lock
}

// ownVersion identifies a registered schema among the versions of subjects.
type ownVersion struct {
	ID   int
	text digest
}

// Relatives returns those of a schema that Decode gave. An error is never the fault of a record.
func (h *History) Relatives(ctx context.Context, schema *Schema) (Relatives, error) {
	if schema.learned && schema.within != nil {
		// The JSON in a string has no versions, but a tag on that string holds for all of it.
		around, err := h.Relatives(ctx, schema.within.schema)
		return Relatives{Others: slices.Concat(around.Versions, around.Others), Revision: around.Revision}, err
	}
	if err := h.acquire(ctx); err != nil {
		return Relatives{}, err
	}
	defer h.release()
	var own *ownVersion
	if e := schema.entry; e != nil {
		own = &ownVersion{e.found.ID, sha256.Sum256([]byte(e.found.Text))}
	}
	var err error
	switch {
	case own != nil:
		err = h.locate(ctx, own, schema.compiled.Type().Name)
	case h.watches && h.source.registered != nil && !h.hasRead(h.subject):
		err = h.read(ctx, h.subject)
	}
	if err != nil {
		return Relatives{}, err
	}
	if own == nil && !schema.learned {
		h.remember(schema)
	}
	updated, err := h.withOtherReferences(ctx, schema)
	if err != nil {
		return Relatives{}, err
	}
	relatives, err := h.collect(ctx, schema, own)
	relatives.Others = append(relatives.Others, updated...)
	return relatives, err
}

func (h *History) hasRead(subject string) bool {
	_, isRead := h.subjects[subject]
	return isRead
}

func (h *History) read(ctx context.Context, subject string) error {
	return h.readInto(ctx, h.subjects, subject)
}

// readInto adds the versions of a subject that are new.
func (h *History) readInto(ctx context.Context, subjects map[string][]*pastVersion, subject string) error {
	ctx = registry.WithDeleted(ctx)
	numbers, err := h.source.Versions(ctx, subject)
	if err != nil {
		return err
	}
	versions := subjects[subject]
	known := map[int]bool{}
	for _, version := range versions {
		known[version.number] = true
	}
	for _, number := range numbers {
		if known[number] {
			continue
		}
		found, err := h.source.registered.client.Version(ctx, subject, number)
		if err != nil {
			return err
		}
		version := h.pastVersionOf(found, number)
		if err := h.requireReadableTags(ctx, version, subject); err != nil {
			return err
		}
		versions = append(versions, version)
	}
	added := versions[len(subjects[subject]):]
	if len(added) > 0 {
		h.revision.Add(1)
	}
	for _, version := range added {
		h.packedBytes += version.bytes()
	}
	subjects[subject] = versions
	return nil
}

// locate reads the subjects of a registered schema: the topic's if that has it, and otherwise all that do.
func (h *History) locate(ctx context.Context, own *ownVersion, name string) error {
	if h.holds(h.subject, own) {
		return nil
	}
	// Where producers name subjects in another way, the account may have no right to the topic's.
	denial := h.read(ctx, h.subject)
	if denial != nil && fault.Of(denial).ID != fault.PermissionDenied {
		return denial
	}
	if h.holds(h.subject, own) {
		return nil
	}
	subjects, err := h.subjectsOf(ctx, own, name)
	if err != nil {
		return err
	}
	for _, subject := range subjects {
		if err := h.read(ctx, subject); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(subjects, func(subject string) bool { return h.holds(subject, own) }) {
		return nil
	}
	return denial
}

// subjectsOf asks the registry. Failing that, it names the subjects that producers make of a record's name.
func (h *History) subjectsOf(ctx context.Context, own *ownVersion, name string) ([]string, error) {
	if own.ID != 0 {
		subjects, isAnswered, err := h.source.registered.client.SubjectsOf(ctx, own.ID, h.subject)
		if err != nil || isAnswered && len(subjects) > 0 {
			return subjects, err
		}
	}
	if name == "" {
		return nil, nil
	}
	topic := h.subject[:len(h.subject)-len("-value")]
	return []string{name, topic + "-" + name}, nil
}

// holds goes by the text, since a schema that a GUID names may have no id.
func (h *History) holds(subject string, own *ownVersion) bool {
	return slices.ContainsFunc(h.subjects[subject], func(v *pastVersion) bool {
		return v.text == own.text && (own.ID == 0 || v.id == own.ID)
	})
}

func (h *History) remember(schema *Schema) {
	if slices.ContainsFunc(h.unregistered, func(other *Schema) bool { return other.key == schema.key }) {
		return
	}
	if slices.ContainsFunc(h.unregistered, func(other *Schema) bool { return h.areVersions(schema, other) }) {
		h.revision.Add(1)
	}
	if len(h.unregistered) == maxUnregistered {
		// The oldest stay, since they have the names that the config was written for.
		h.unregistered = slices.Delete(h.unregistered, maxUnregistered/2, maxUnregistered/2+1)
		h.dropped++
	}
	if h.dropped == maxUnregistered/2 {
		// Starting afresh frees the parts that only the dropped ones had.
		h.dropped = 0
		h.unregisteredOutlines = outliner{}
		for i, other := range h.unregistered {
			h.unregistered[i] = h.unregisteredOutlines.outline(other, h.AsBeast)
		}
	}
	h.unregistered = append(h.unregistered, h.unregisteredOutlines.outline(schema, h.AsBeast))
}

// areVersions reports whether two unregistered schemas are versions of each other, as all that a file has held are.
func (h *History) areVersions(a, b *Schema) bool {
	return h.source.configured != nil || a.Name() == b.Name()
}

func (h *History) collect(ctx context.Context, schema *Schema, own *ownVersion) (Relatives, error) {
	place := placeOf(schema)
	relatives := Relatives{Revision: h.revision.Load()}
	add := func(other *Schema, isVersion bool) {
		if isVersion && !schema.learned {
			relatives.Versions = append(relatives.Versions, other)
		} else {
			relatives.Others = append(relatives.Others, other)
		}
	}
	isInTopics := own != nil && h.holds(h.subject, own)
	for _, subject := range slices.Sorted(maps.Keys(h.subjects)) {
		isOwn := own != nil && h.holds(subject, own) && (subject == h.subject || !isInTopics)
		if !isOwn && subject != h.subject && own != nil {
			continue
		}
		for _, version := range h.subjects[subject] {
			other, isCounterpart, err := h.counterpart(ctx, version, place, schema.entry)
			if err != nil {
				return Relatives{}, err
			}
			if other == nil {
				continue
			}
			// Producers may have moved to another subject, so the type's earlier schemas under the topic's count too.
			isEarlier := own == nil || own.ID == 0 || version.id < own.ID
			add(other, isOwn && isCounterpart || isEarlier && other.Name() == schema.Name())
		}
	}
	for _, other := range h.unregistered {
		if own == nil {
			add(other, h.areVersions(schema, other))
		}
	}
	return relatives, nil
}
