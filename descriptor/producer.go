package descriptor

import (
	"regexp"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/raw"
)

// debeziumMark matches the keys and headers that Debezium adds, which an event still has once it is flattened.
var debeziumMark = regexp.MustCompile(`^__(debezium\.|source_|(op|deleted|table|db|lsn|ts_ms)$)`)

// producer tells whether Debezium wrote a schemaless record. Few values raise the question, so the record is searched only when one does.
type producer struct {
	isDebezium bool
	// body and headers are what has not been searched yet.
	body    []byte
	headers []raw.Header
}

func (p *producer) SendsBase64() bool {
	for _, header := range p.headers {
		p.isDebezium = p.isDebezium || debeziumMark.Match(header.Key)
	}
	for name := range json.Members(p.body) {
		p.isDebezium = p.isDebezium || len(name) > 0 && name[0] == '_' && debeziumMark.Match(name)
	}
	p.body = nil
	p.headers = nil
	return p.isDebezium
}
