package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/fault"
)

// A registry says "no such schema" of an id that somebody made up. But an empty replica says the same
// of every id, and so does Karapace to an account without Read, for any length of time. So the answer
// counts against a record only beside a witness: another schema of the same topic, which the registry
// serves to the same account by the same route, just then.

const (
	// maxWitnesses bounds the requests that one missing schema can cause.
	maxWitnesses = 8
	// manyRecords is how many records must wait with one id, for it to look like a producer's and not like a stray's.
	manyRecords = 10
)

// errLacked is the registry's "no such schema", before it is judged.
var errLacked = errors.New("the registry lacks the schema")

// Neighbours is what a topic's other records say about a record whose schema the registry lacks.
type Neighbours struct {
	// Names are the other schemas that they name, with the likeliest to exist first.
	Names []Name
	// Alike counts the waiting records that name the same schema as this one, which may be among them.
	Alike int
	// Unframed says that some of them are read without the registry.
	Unframed bool
}

// explainMiss returns the error for a schema that the registry lacked, or the schema if it has come meanwhile.
func (c *Client) explainMiss(ctx context.Context, name Name, beside Neighbours) (*Schema, error) {
	if err := c.checkReady(ctx); err != nil {
		return nil, err
	}
	witnessed, err := c.findWitness(ctx, name, beside)
	if err != nil || !witnessed {
		// The grace period starts again once the registry can be believed.
		c.misses.forget(name)
	}
	if err != nil {
		return nil, err
	}
	if !witnessed {
		return nil, c.misses.doubt(name, c.errNoWitness(name))
	}
	c.misses.believe(name)
	// The registry may have recovered between its first answer and the witness.
	schema, err := c.fetch(ctx, name)
	if !errors.Is(err, errLacked) {
		return schema, err
	}
	if beside.Alike >= manyRecords && c.misses.isPlausible(name) && !slices.Contains(c.lostIDs, name.ID) {
		return nil, c.misses.await(name, c.errCommonID(name))
	}
	return nil, c.misses.judge(name)
}

// findWitness reports whether the registry can be believed when it lacks a schema of this topic.
func (c *Client) findWitness(ctx context.Context, name Name, beside Neighbours) (bool, error) {
	latest, err := c.getVersion(ctx, name.Subject, "latest")
	switch {
	case err == nil:
		return c.serves(ctx, Name{ID: latest.ID, Subject: name.Subject})
	case hasStatus(err, http.StatusForbidden):
		return false, fault.Hold(fault.PermissionDenied,
			fmt.Errorf("%s shows no schema with the record's %s, and denies subject %q", c.server.name, name.kind(), name.Subject),
			"grant weir's account at the registry Read on that subject, and on any other that the topic's producers use")
	case !isAbsent(err) && !hasStatus(err, http.StatusNotFound, http.StatusBadRequest, http.StatusUnprocessableEntity):
		return false, c.classify(withoutMessage(err))
	}
	// No subject is named after the topic, as when subjects are named after record types.
	for _, other := range beside.Names[:min(len(beside.Names), maxWitnesses)] {
		if served, err := c.serves(ctx, other); served || err != nil {
			return served, err
		}
	}
	if !beside.Unframed {
		return false, nil
	}
	// The topic's producers do without the registry, so it may well have no schema of theirs.
	if beside.Alike <= 1 {
		return true, nil
	}
	subjects, err := c.someSubjects(ctx)
	return len(subjects) > 0, err
}

// serves asks the registry for a schema, even if the client has it.
func (c *Client) serves(ctx context.Context, name Name) (bool, error) {
	found, err := c.getByName(ctx, name)
	if err == nil {
		c.misses.found(name, max(name.ID, found.ID))
		return true, nil
	}
	if hasStatus(err, http.StatusNotFound, http.StatusForbidden) {
		return false, nil
	}
	return false, c.classify(withoutMessage(err))
}

func (c *Client) errNoWitness(name Name) error {
	return fault.Hold(fault.NotFound,
		fmt.Errorf("%s shows no schema with the record's %s, and no other schema of the topic", c.server.name, name.kind()),
		fmt.Sprintf("check that the producers use this registry, that it has its schemas, and that weir's account has Read on their subjects; "+
			"if the record is a stray, register any schema under subject %q, and it becomes a dead letter", name.Subject))
}

// errCommonID may quote the id, since a number that the registry could have given out is no part of a value.
func (c *Client) errCommonID(name Name) error {
	return fault.Hold(fault.NotFound,
		fmt.Errorf("%s shows no schema with the id %d, which many records have", c.server.name, name.ID),
		"check that their producer uses this registry, that every replica has caught up, and that weir's account has Read on the schema's subject; "+
			fmt.Sprintf("if the registry has lost the schema, import it under that id; if it is gone for good, add registry.lost_ids: [%d], and the records become dead letters", name.ID))
}
