package json

import "bytes"

// SplitEnvelope returns the two members of Kafka Connect's envelope. The schema is
// nil where it is null. Neither is checked to be valid JSON: that is left to
// CompileConnect and Decode.
func SplitEnvelope(body []byte) (schema, payload []byte, ok bool) {
	s := scanner{text: bytes.TrimPrefix(body, byteOrderMark)}
	if !s.punctuation("{") {
		return nil, nil, false
	}
	for _, closer := range [...]string{",", "}"} {
		s.peek()
		switch {
		case schema == nil && s.take(`"schema"`) && s.punctuation(":"):
			schema = s.rawValue()
			ok = string(schema) == "null" || isConnectSchema(schema)
		case payload == nil && s.take(`"payload"`) && s.punctuation(":"):
			payload = s.rawValue()
			ok = len(payload) > 0
		default:
			ok = false
		}
		if !ok || !s.punctuation(closer) {
			return nil, nil, false
		}
	}
	if !s.atEnd() {
		return nil, nil, false
	}
	if string(schema) == "null" {
		schema = nil
	}
	return schema, payload, true
}

// isConnectSchema looks for one of Connect's types, and for the part that this type needs.
func isConnectSchema(schema []byte) bool {
	s := scanner{text: schema}
	var typ, part []byte
	for more := s.punctuation("{"); more; more = s.punctuation(",") {
		key := s.rawValue()
		if !s.punctuation(":") {
			return false
		}
		switch string(key) {
		case `"type"`:
			typ = s.rawValue()
		case `"fields"`, `"items"`, `"keys"`:
			// The part is most of the schema, and usually follows the type.
			part = key
			if typ == nil {
				s.rawValue()
			}
		default:
			s.rawValue()
		}
		if typ != nil && part != nil {
			break
		}
	}
	switch string(typ) {
	case `"struct"`:
		return string(part) == `"fields"`
	case `"array"`:
		return string(part) == `"items"`
	case `"map"`:
		return string(part) == `"keys"`
	}
	_, isScalar := connectKinds[string(bytes.Trim(typ, `"`))]
	return isScalar
}

func (s *scanner) punctuation(mark string) bool {
	s.peek()
	return s.take(mark)
}

// rawValue returns the next value's text. It finds the end by brackets and quotes alone.
func (s *scanner) rawValue() []byte {
	s.peek()
	text := s.text
	start := s.pos
	depth := 0
	pos := start
scan:
	for ; pos < len(text); pos++ {
		switch text[pos] {
		case '"':
			pos = endOfString(text, pos) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				break scan
			}
		case ',', ':', ' ', '\t', '\r', '\n':
			if depth == 0 {
				break scan
			}
		}
	}
	s.pos = pos
	return text[start:pos]
}
