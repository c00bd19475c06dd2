package descriptor

import (
	"errors"

	"github.com/weir/weir/descriptor/internal/csv"
	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/support/lru"
)

// This file has the formats whose one schema follows from the config: text, bytes and CSV. Their records have no frame.

var errNotText = &fault.Error{
	Class: fault.BadRecord, ID: fault.Undecodable, Cause: textError("the record is not UTF-8 text"),
	Remedy: "have the producer write UTF-8, or set format: bytes",
}

// plainSchema returns nil for any other format.
func plainSchema(config Config) (*Schema, error) {
	schema := &Schema{}
	schema.key = lru.KeyOf(schema)
	switch config.Format {
	case Text:
		schema.compiled = newScalar(model.String, errNotText)
	case Bytes:
		schema.compiled = newScalar(model.Bytes, nil)
	case CSV:
		decoder, err := csv.New(config.Columns, config.Delimiter)
		if err != nil {
			return nil, err
		}
		schema.compiled = decoder
	default:
		return nil, nil
	}
	return schema, nil
}

// IsHeader reports whether the last record was CSV with no row: a header, or blank. Decode gives
// no schema for it, but it is no tombstone.
func (d *Decoder) IsHeader() bool { return d.isHeader }

func isList(err error) bool { return errors.Is(err, json.ErrList) || errors.Is(err, csv.ErrList) }

// listed returns the schema of the records that hold several of s's, as the list `value`.
func (s *Schema) listed() *Schema {
	s.listing.Do(func() {
		s.list = &Schema{entry: s.entry, key: lru.KeyOf([2]any{s.key, scalarField})}
		switch decoder := s.compiled.(type) {
		case *json.Decoder:
			s.list.compiled = decoder.Listed()
		case *csv.Decoder:
			s.list.compiled = decoder.Listed()
		}
	})
	return s.list
}
