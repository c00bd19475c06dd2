package results

import (
	"context"
	"crypto/rand"
	"io"
	"time"

	"github.com/weir/weir/internal/client/bucket"
)

const (
	objectTime = "2006-01-02/150405.000000Z"
	// objectLinger is how long results are gathered, so that a trickle of them does not make one object each.
	objectLinger = 5 * time.Second
)

type objects struct {
	bucket.Bucket
	name string
}

// NewObjects returns a destination that makes a new object of JSON lines for each kind in a write.
// Each kind has a folder, so that a lifecycle rule can give it a retention of its own.
func NewObjects(location bucket.Location) Destination {
	return &objects{bucket.Open(location), location.String()}
}

func (o *objects) Name() string        { return o.name }
func (*objects) linger() time.Duration { return objectLinger }

func (o *objects) Check(ctx context.Context) error {
	if err := o.List(ctx, string(Check), func(string) error { return io.EOF }); err != io.EOF { //nolint:errorlint // only its own, unwrapped
		return err
	}
	return nil
}

func (o *objects) write(ctx context.Context, items []*item) ([]error, error) {
	content := map[Kind][]byte{}
	for _, it := range items {
		content[it.Kind] = append(append(content[it.Kind], it.line...), '\n')
	}
	name := time.Now().UTC().Format(objectTime) + "-" + rand.Text() + ".jsonl"
	failed := map[Kind]error{}
	for kind, lines := range content {
		failed[kind] = o.Put(ctx, string(kind)+"/"+name, lines)
	}
	each := make([]error, len(items))
	for i, it := range items {
		each[i] = failed[it.Kind]
	}
	return each, nil
}
