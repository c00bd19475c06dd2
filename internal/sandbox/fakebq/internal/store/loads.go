package store

import (
	"context"
	"database/sql"
)

// loadLayout is added to any folder that lacks it. An older weir ignores these tables, so they need no new format.
const loadLayout = `
CREATE TABLE IF NOT EXISTS jobs (name TEXT PRIMARY KEY, resource TEXT);
CREATE TABLE IF NOT EXISTS objects (bucket TEXT, name TEXT, attributes TEXT, content BLOB, PRIMARY KEY (bucket, name));`

// SaveJob stores a job's resource under its name, in place of any earlier one.
func (s *Store) SaveJob(name string, resource any) error {
	return s.execJSON("INSERT OR REPLACE INTO jobs (resource, name) VALUES (?, ?)", resource, name)
}

// Jobs returns the resources of all jobs.
func Jobs[T any](s *Store) ([]*T, error) { return loadJSON[T](s, "SELECT resource FROM jobs") }

// AppendLoaded stores a job's rows together with its final resource, all or nothing.
func (s *Store) AppendLoaded(t *Table, batch Batch, name string, resource any) error {
	return s.appendWith(t, nil, batch, func() error { return s.SaveJob(name, resource) })
}

// SaveObject stores a bucket's object, in place of any earlier one.
func (s *Store) SaveObject(bucket, name string, attributes, content []byte) error {
	return s.exec("INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?)", bucket, name, attributes, content)
}

// DropObject removes an object.
func (s *Store) DropObject(bucket, name string) error {
	return s.exec("DELETE FROM objects WHERE bucket = ? AND name = ?", bucket, name)
}

// EachObject calls visit for every object of every bucket.
func (s *Store) EachObject(visit func(attributes, content []byte) error) error {
	return each(context.Background(), s.db, func(rows *sql.Rows) error {
		var attributes, content []byte
		if err := rows.Scan(&attributes, &content); err != nil {
			return err
		}
		return visit(attributes, content)
	}, "SELECT attributes, content FROM objects")
}
