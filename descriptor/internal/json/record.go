package json

import (
	"bytes"

	"github.com/weir/weir/internal/record/tape"
)

// IsNull reports whether a record is JSON's null, which is how some producers write a tombstone.
func IsNull(body []byte) bool {
	s := scanner{text: bytes.TrimPrefix(body, byteOrderMark)}
	return s.punctuation("null") && s.atEnd()
}

// Unquoter finds the object in a record that a producer has encoded more than once. It reuses its memory.
type Unquoter struct {
	tape tape.Tape
	text []byte
}

// Object returns the object in a record that is one string holding an object. It is valid until Reset.
// For any other record it returns that record, and false.
func (u *Unquoter) Object(body []byte) (object []byte, found bool) {
	s := scanner{tape: &u.tape, text: bytes.TrimPrefix(body, byteOrderMark)}
	if s.peek() != '"' {
		return body, false
	}
	// The record may itself be part of the last object, which must stay as it is.
	start := len(u.text)
	for s.peek() == '"' {
		u.tape.Reset(s.text, nil)
		cell, err := s.string()
		if err != nil || !s.atEnd() {
			return body, false
		}
		u.text = append(u.text[:start], u.tape.Bytes(cell)...)
		s = scanner{tape: &u.tape, text: u.text[start:]}
	}
	u.tape.Reset(s.text, nil)
	u.tape.Indexes = u.tape.Indexes[:0]
	if s.peek() != '{' || s.skip() != nil || !s.atEnd() {
		return body, false
	}
	return s.text, true
}

// Record is what a Kafka record holds, inside any quotes and Connect's envelope.
type Record struct {
	// Schema is the envelope's. It is nil if there is none, or if it only says that the quoted object is a string.
	Schema []byte
	// Body is the value. AsSent is the same, but still in its quotes if it had any.
	Body, AsSent []byte
}

// Open takes a record out of its quotes and its envelope. The result is valid until Reset.
func (u *Unquoter) Open(value []byte) Record {
	body, _ := u.Object(value)
	schema, payload, isEnvelope := SplitEnvelope(body)
	if !isEnvelope {
		return Record{Body: body, AsSent: value}
	}
	body, wasQuoted := u.Object(payload)
	if wasQuoted {
		for name, typ := range Members(schema) {
			if string(name) == "type" && string(typ) == `"string"` {
				return Record{Body: body, AsSent: payload}
			}
		}
	}
	return Record{Schema: schema, Body: body, AsSent: payload}
}

// Reset lets the next object take the memory of the earlier ones.
func (u *Unquoter) Reset() { u.text = u.text[:0] }

// Abandon leaves the memory of the earlier objects to whoever still has them.
func (u *Unquoter) Abandon() { u.text = nil }

// Release drops the last record, and any memory that an unusually large one left behind.
func (u *Unquoter) Release() {
	u.tape.Release()
	if cap(u.text) > 1<<20 {
		u.text = nil
	}
}

// ReadsObjects is false if the schema's root is a list, a map or a single value.
func (d *Decoder) ReadsObjects() bool { return !d.wraps }

func (s *scanner) atEnd() bool {
	s.peek()
	return s.pos == len(s.text)
}
