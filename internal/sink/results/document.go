package results

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/weir/weir/internal/fault"
)

const (
	// format is the version of the document. It rises only for a change that an
	// older reader would misread, and so not for a new field.
	format = 1
	// largestResult bounds a result's value and state together.
	largestResult = 32 << 20
	// overhead stands for the memory that a result takes besides its text.
	overhead = 256
)

// Document is a result as every destination and the API show it. Name, Tmst and Value are Apache Griffin's.
type Document struct {
	Name string `json:"name"`
	// Tmst is the result's time in epoch milliseconds, and Time the same in RFC 3339.
	Tmst int64  `json:"tmst"`
	Time string `json:"time"`
	Kind Kind   `json:"kind"`
	ID   string `json:"id"`
	// Group is the consumer group that found it, if one did.
	Group string `json:"group,omitempty"`
	// Emitted is when it was handed to the hub. Retention counts from then.
	Emitted time.Time       `json:"emitted"`
	Format  int             `json:"format"`
	Value   json.RawMessage `json:"value"`
}

// Document returns the result in the format that destinations get.
func (r Result) Document(group string, emitted time.Time) Document {
	return Document{
		Name: r.Name, Tmst: r.Time.UnixMilli(), Time: r.Time.UTC().Format(time.RFC3339Nano), Kind: r.Kind, ID: r.ID,
		Group: group, Emitted: emitted.UTC().Truncate(time.Microsecond), Format: format, Value: r.Value,
	}
}

// item is a result on its way. It does not change once it is in a queue.
type item struct {
	Result
	group   string
	emitted time.Time
	// key is the same for every result that replaces this one.
	key string
	// line is the document's JSON, without a newline.
	line []byte
}

func (it *item) document() Document { return it.Document(it.group, it.emitted) }

// check refuses what no destination could take. It never quotes the value.
func (r Result) check() error {
	switch size := len(r.Value) + len(r.State); {
	case size > largestResult:
		return fault.Record(fault.OverLimit, "a %s result of %q has %d bytes, and the limit is %d MiB", r.Kind, r.Name, size, largestResult>>20)
	case !bytes.HasPrefix(bytes.TrimSpace(r.Value), []byte("{")) || !json.Valid(r.Value):
		return fault.Record(fault.InvalidValue, "the value of a %s result of %q is not a JSON object", r.Kind, r.Name)
	}
	return nil
}

// encode encodes the result as JSON. The result must have passed check.
func (it *item) encode() {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", it.Kind, it.group, it.Name, it.ID))
	it.key = hex.EncodeToString(sum[:16])
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(it.document()) // only its value could fail
	it.line = bytes.ToValidUTF8(bytes.TrimSpace(text.Bytes()), []byte("\uFFFD"))
}
