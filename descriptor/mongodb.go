package descriptor

import (
	"bytes"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// This file reads Debezium's events for MongoDB. Their before and after are strings that hold a document in extended JSON,
// and their key has one field, which holds the document's _id in the same way. A delete, and some updates, have no document.

// The names that a document's id has in the document, and in the event's key.
const (
	DocumentID = "_id"
	KeyID      = "id"
)

// updatePath is where an update without its document has its description rescued. No key has this path.
const updatePath = "#updateDescription"

// documentChange is the text that an event has of its document.
type documentChange struct {
	// document is empty if the event has none. update is the JSON that says which fields an update has changed.
	document, update []byte
	// within is nil for an event that has no declared schema.
	within *rootField
}

// IsDocument reports whether the last record was decoded as a MongoDB document.
func (d *Decoder) IsDocument() bool { return d.isDocument }

// IsInDocument reports whether the last record was decoded as a MongoDB document, or as a root inside one.
func (d *Decoder) IsInDocument() bool { return d.isInDocument }

// LacksDocument reports that the last record is a MongoDB update that came without its document. Its row has only the id.
func (d *Decoder) LacksDocument() bool { return d.lacksDocument }

// documentIn returns the document of the event that is on the tape.
func (d *Decoder) documentIn(envelope *Schema, e *changeEvent, image tape.Cell) documentChange {
	t := &d.tape
	change := documentChange{within: e.row.within}
	if holdsText(image.Kind) {
		change.document = t.Bytes(image)
	} else if e.update >= 0 && t.Cells[e.update].Kind != model.Null {
		d.unmapped = t.AppendJSON(d.unmapped[:0], t.Cells[e.update], envelope.Type().Fields[e.update].Type, row.MaxBytes)
		change.update = d.unquoter.Keep(d.unmapped)
	}
	return change
}

// decodeDocument reads an event's document as schemaless JSON. Where there is none, the id from the key stands for it.
func (d *Decoder) decodeDocument(ctx context.Context, change documentChange) (schema *Schema, err error) {
	var names []string
	if d.source.root != nil {
		names = d.source.root.names
	}
	d.isInDocument = true
	d.isDocument = names == nil
	text := change.document
	if len(text) == 0 {
		d.lacksDocument = d.Op() != Delete && d.Op() != Truncate
		if text, err = d.documentOfKey(ctx); err != nil {
			return nil, err
		}
		if text == nil {
			text = emptyObject
		}
	}
	// A bare event's document is still in its quotes, and Below takes those off.
	if text, err = d.unquoter.Below(text, nil); err != nil || text[0] != '{' {
		return nil, errNoChange
	}
	if change.within != nil {
		schema, err = d.decodeEmbedded(ctx, change.within, text, names)
	} else {
		schema, err = d.decodeBelow(ctx, text, names)
	}
	if err == nil && d.lacksDocument && d.isDocument && bytes.HasPrefix(change.update, []byte("{")) {
		d.tape.BeginUnmapped([]byte(updatePath))
		d.tape.Unmapped = append(d.tape.Unmapped, change.update...)
	}
	return schema, err
}

// documentOfKey returns a document with nothing but the id that the record's key gives, or nil if the key is not MongoDB's.
func (d *Decoder) documentOfKey(ctx context.Context) ([]byte, error) {
	if d.isSampling {
		return nil, errSampled
	}
	key, err := d.DecodeKey(ctx)
	at := key.cellOf(KeyID)
	if err != nil || at < 0 || d.keys.tape.Cells[at].Kind != model.String {
		return nil, err
	}
	id := d.keys.tape.Bytes(d.keys.tape.Cells[at])
	if !jsontext.Value(id).IsValid() {
		return nil, nil
	}
	d.unmapped = append(append(append(d.unmapped[:0], `{"`+DocumentID+`":`...), id...), '}')
	return d.unquoter.Keep(d.unmapped), nil
}

// DecodeTombstone reads the last record, which is a tombstone, as a document with nothing but its id. It returns nil if
// the key is not MongoDB's. Only the caller can know that the topic is, since other databases have such keys too.
func (d *Decoder) DecodeTombstone(ctx context.Context) (*Schema, error) {
	text, err := d.documentOfKey(ctx)
	if text == nil {
		return nil, err
	}
	d.metadata = 0
	return d.decodeLearned(ctx, text)
}

// isFromMongoDB reads an event's source.
func isFromMongoDB(source []byte) bool {
	for name, value := range json.Members(source) {
		if string(name) == "connector" {
			return string(value) == `"mongodb"`
		}
	}
	return false
}
