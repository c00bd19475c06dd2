package deadletter

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
)

const (
	objectPartBytes = 4_000_000
	// objectsAtOnce bounds the objects that are in memory, on their way in or out.
	objectsAtOnce = 4

	lettersFolder, marksFolder = "letters", "replayed"
	objectSuffix               = ".jsonl"
	// objectTime is the format of the time that begins an object's name. No entry in the object is later than that time.
	objectTime = "2006-01-02/150405.000000Z"
)

// Objects keeps one pipeline's letters as JSON lines in a bucket. Each write makes a new object. It is a Store.
type Objects struct {
	packing
	name, pipeline string
	bucket         bucket.Bucket
	slots          chan struct{}
	retention      time.Duration
}

// line is an entry as an object has it.
type line struct {
	label
	Key     []byte       `json:"key"`
	Value   []byte       `json:"value"`
	Headers []raw.Header `json:"headers,omitempty"`
}

// NewObjects returns a destination for a pipeline's letters, which keeps them for good if retention is 0. It does no I/O.
func NewObjects(location bucket.Location, pipeline string, retention time.Duration) *Objects {
	return &Objects{name: location.String(), pipeline: pipeline, bucket: bucket.Open(location), slots: make(chan struct{}, objectsAtOnce), retention: retention}
}

// Name returns the URL, without its parameters.
func (d *Objects) Name() string { return d.name }

// Close lets go of connections.
func (d *Objects) Close() error { return d.bucket.Close() }

// Encode appends a letter's rows, one for each part.
func (*Objects) Encode(rows [][]byte, letter Letter) [][]byte {
	for _, e := range entryOf(letter).cutUp(objectPartBytes) {
		rows = append(rows, e.pack())
	}
	return rows
}

// Write stores the letters among rows in one object, and the marks in another.
func (d *Objects) Write(ctx context.Context, rows [][]byte) error {
	select {
	case d.slots <- struct{}{}:
		defer func() { <-d.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var letters, marks bytes.Buffer
	var latest time.Time
	for _, row := range rows {
		e, err := unpack(row)
		if err != nil {
			return err
		}
		l := line{label: e.label, Key: e.key, Value: e.value, Headers: e.headers}
		content := &letters
		if e.Replayed {
			content = &marks
		}
		if e.Time.After(latest) {
			latest = e.Time
		}
		if err := json.NewEncoder(content).Encode(l); err != nil {
			return err
		}
	}
	for folder, content := range map[string][]byte{lettersFolder: letters.Bytes(), marksFolder: marks.Bytes()} {
		if len(content) == 0 {
			continue
		}
		if err := d.put(ctx, folder, latest, content); err != nil {
			return err
		}
	}
	return nil
}

// put names each attempt with 128 random bits, so no writer ever replaces an object.
func (d *Objects) put(ctx context.Context, folder string, at time.Time, content []byte) error {
	return d.bucket.Put(ctx, d.pipeline+"/"+folder+"/"+at.UTC().Format(objectTime)+"-"+rand.Text()+objectSuffix, content)
}

// Prepare writes an empty object among the marks, since only a write shows that writing is allowed.
func (d *Objects) Prepare(ctx context.Context) error { return d.put(ctx, marksFolder, time.Now(), nil) }

// Check says why the bucket cannot be listed.
func (d *Objects) Check(ctx context.Context) error {
	if err := d.bucket.List(ctx, d.pipeline, func(string) error { return io.EOF }); err != io.EOF { //nolint:errorlint // only its own, unwrapped
		return err
	}
	return nil
}

// Read reads every mark, and the objects that may hold a letter from filter.From on.
func (d *Objects) Read(ctx context.Context, filter Filter, each func(Letter) error) error {
	return read(ctx, d.scan, filter, each)
}

func (d *Objects) scan(ctx context.Context, filter Filter, add func(entry) error) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(objectsAtOnce)
	var mu sync.Mutex
	addInTurn := func(e entry) error {
		mu.Lock()
		defer mu.Unlock()
		return add(e)
	}
	list := func(folder string, from time.Time) error {
		return d.list(ctx, folder, func(key string, latest time.Time) error {
			if latest.IsZero() || !latest.Before(from) {
				readers.Go(func() error {
					err := d.bucket.Get(ctx, key, func(content io.Reader) error { return d.readObject(key, content, addInTurn) })
					if err != nil && fault.Of(err).ID == fault.NotFound && d.hasExpired(latest) {
						return nil // a running pipeline has just deleted it
					}
					return err
				})
			}
			return ctx.Err()
		})
	}
	err := list(lettersFolder, filter.From)
	if err == nil {
		err = list(marksFolder, time.Time{})
	}
	return cmp.Or(readers.Wait(), err) // a reader's failure also cancels the listing
}

// list calls each for the objects in one of the pipeline's folders. latest is the time in an object's name, or zero if it has none.
func (d *Objects) list(ctx context.Context, folder string, each func(key string, latest time.Time) error) error {
	folder = d.pipeline + "/" + folder
	return d.bucket.List(ctx, folder, func(key string) error {
		if !strings.HasSuffix(key, objectSuffix) {
			return nil
		}
		name := key[len(folder)+1:]
		latest, _ := time.Parse(objectTime, name[:min(len(name), len(objectTime))])
		return each(key, latest)
	})
}

func (d *Objects) readObject(key string, content io.Reader, add func(entry) error) error {
	// Read the whole object before parsing it, so that a lost connection is not mistaken for a damaged object.
	text, err := io.ReadAll(content)
	if err != nil {
		return fmt.Errorf("read %s/%s: %w", d.name, key, err)
	}
	number := 0
	for text := range bytes.Lines(text) {
		number++
		var l line
		// The decoder's error is not passed on, because it may quote the record.
		malformed := json.Unmarshal(text, &l) != nil
		err = l.check()
		if malformed && l.Format <= format {
			err = errors.New("it is not a dead letter's JSON; mend the object, or move it away")
		}
		if err != nil {
			return fmt.Errorf("%s/%s, line %d: %w", d.name, key, number, err)
		}
		e := entry{l.label, part{key: l.Key, value: l.Value, headers: l.Headers}}
		if err := add(e); err != nil {
			return err
		}
	}
	return nil
}
