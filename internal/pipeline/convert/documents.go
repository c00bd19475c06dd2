package convert

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
)

// This file is about mirrors of MongoDB's collections, whose rows go by the documents' _id.

var (
	documentKey = []string{descriptor.DocumentID}
	keyID       = []string{descriptor.KeyID}

	errNoDocument = &fault.Error{
		Class: fault.BadRecord, ID: fault.Unsent, Cause: errors.New("the update came without its document, so the row was not changed"),
		Remedy: "unless a delete of the document follows, set the connector's capture.mode to change_streams_update_full, and take a new snapshot",
	}
	errTwoIDs = fault.Hold(fault.SchemaConflict, errors.New("the documents have a field id of their own, while the id in a record's key is their _id, so a delete would not find its row"),
		"set primary_key: [_id], and name a new table")
	errTwoIDsInRoot = fault.Hold(fault.SchemaConflict, errors.New("the root has a field id of its own, while the id in a record's key is the document's _id, so a delete would not find its row"),
		"take root off the pipeline, set primary_key: [_id], and name a new table")
)

// mayGoByDocumentID is false where the config names another primary key.
func (o *upsertOutput) mayGoByDocumentID() bool {
	return len(o.PrimaryKey) == 0 || slices.Equal(o.PrimaryKey, documentKey)
}

// confusesIDs reports whether the row would go by the record's own field id, and its delete by the id in the key.
func (o *upsertOutput) confusesIDs(c *Conversion) bool {
	goesByID := len(o.PrimaryKey) == 0 || slices.Contains(o.PrimaryKey, descriptor.KeyID)
	return goesByID && c.schema.HasFields(keyID)
}

// document returns the schema of the present record if that is a document, or the tombstone of one, whose row goes by its _id.
func (o *upsertOutput) document(ctx context.Context, c *Conversion) (*descriptor.Schema, error) {
	pipeline := o.converter.source.Config
	switch isDocument := c.decoder.IsDocument(); {
	case isDocument && o.mayGoByDocumentID():
		return c.schema, nil
	case isDocument && o.confusesIDs(c):
		return nil, &OutputError{Output: o.OutputSpec, Err: errTwoIDs}
	case c.decoder.IsInDocument() && o.confusesIDs(c):
		return nil, &OutputError{Output: o.OutputSpec, Err: errTwoIDsInRoot}
	case c.schema != nil, pipeline.Envelope == "", pipeline.Root != "", !o.mayGoByDocumentID():
		return nil, nil
	}
	// A tombstone does not say which database it is from, and compaction may have left nothing beside it that does. Its table tells.
	name, err := o.converter.source.TableFor(o.OutputSpec, c.Topic, "")
	if err != nil {
		return nil, err
	}
	key, err := o.converter.tables.Table(name).PrimaryKey(ctx, c.Received)
	if err != nil {
		return nil, &OutputError{Output: o.OutputSpec, Err: err}
	}
	column := cmp.Or(o.policy.Rename[descriptor.DocumentID], descriptor.DocumentID)
	if len(key) != 1 || key[0] != column || o.policy.Rename[descriptor.KeyID] == column {
		return nil, nil
	}
	return c.decoder.DecodeTombstone(ctx)
}
