package deadletter

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/support/backoff"
)

// expireEvery is how often a running pipeline applies its retention.
const expireEvery = time.Hour

// KeepExpiring applies a store's retention now and then, until ctx ends. A failure goes to
// failed, and holds nothing up: the letters are only kept for longer.
func KeepExpiring(ctx context.Context, store Store, failed func(error)) {
	for pause := time.Duration(0); backoff.Sleep(ctx, pause) == nil; pause = expireEvery {
		err := store.Expire(ctx)
		if err != nil && ctx.Err() == nil {
			failed(err)
		}
	}
}

// Expire sets the expiry of the table's partitions.
func (d *Table) Expire(ctx context.Context) error {
	if d.Spec.ExpireAfter == 0 {
		return nil
	}
	return d.Table.SetExpiry(ctx, d.Spec.ExpireAfter, d.RequireOwnColumns)
}

// Erase runs one DELETE.
func (d *Table) Erase(ctx context.Context, pipeline string, ids map[string]bool) error {
	name, err := d.Table.Name().SQL()
	if err != nil {
		return err
	}
	sql := "DELETE FROM " + name + " WHERE pipeline = @pipeline AND letter_id IN UNNEST(@ids) AND NOT replayed"
	params := map[string]any{"pipeline": pipeline, "ids": slices.Sorted(maps.Keys(ids))}
	return d.client.Query(ctx, d.Table.Name().Project, sql, params, func([]any) error { return nil })
}

// Expire deletes the objects whose latest entry is too old. Letters go first, so that none outlives its mark.
func (d *Objects) Expire(ctx context.Context) error {
	if d.retention == 0 {
		return nil
	}
	for _, folder := range []string{lettersFolder, marksFolder} {
		err := d.list(ctx, folder, func(key string, latest time.Time) error {
			if !d.hasExpired(latest) {
				return nil
			}
			return d.bucket.Delete(ctx, key)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Objects) hasExpired(latest time.Time) bool {
	return d.retention > 0 && !latest.IsZero() && time.Since(latest) > d.retention
}

// Erase replaces each object that has one of the letters by a copy that lacks it.
func (d *Objects) Erase(ctx context.Context, _ string, ids map[string]bool) error {
	return d.list(ctx, lettersFolder, func(key string, latest time.Time) error {
		var text []byte
		err := d.bucket.Get(ctx, key, func(content io.Reader) (err error) {
			text, err = io.ReadAll(content)
			return err
		})
		if err != nil {
			return err
		}
		var kept []byte
		for line := range bytes.Lines(text) {
			var l label
			if json.Unmarshal(line, &l) != nil || !ids[l.ID] {
				kept = append(kept, line...)
			}
		}
		if len(kept) == len(text) {
			return nil
		}
		if latest.IsZero() {
			latest = time.Now()
		}
		if len(kept) > 0 {
			err = d.put(ctx, lettersFolder, latest, kept)
		}
		if err != nil {
			return err
		}
		return d.bucket.Delete(ctx, key)
	})
}
