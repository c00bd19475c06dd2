// Package store keeps the stand-in's datasets, tables, streams and rows in one
// SQLite file, and runs users' queries on it. It enforces none of BigQuery's rules.
//
// BigQuery's names never become SQLite's, which ignore case: table 7 is t7_0,
// and its columns are c0, c1 and so on. A table wider than shardWidth continues
// in t7_1, joined by rowid.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

const (
	formatVersion    = 2
	dataFile         = "bigquery.db"
	lockFile         = "bigquery.lock"
	decimalCollation = "bigquery_decimal"
)

const layout = `
CREATE TABLE datasets (project TEXT, dataset TEXT, resource TEXT, PRIMARY KEY (project, dataset));
CREATE TABLE tables (id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT, dataset TEXT, name TEXT, resource TEXT);
CREATE TABLE partitions (table_id INTEGER, name TEXT, PRIMARY KEY (table_id, name));
CREATE TABLE streams (name TEXT PRIMARY KEY, state TEXT);
CREATE TABLE unflushed (stream TEXT, first INTEGER, rows BLOB, PRIMARY KEY (stream, first));`

func init() {
	sqlite.MustRegisterCollationUtf8(decimalCollation, value.CompareDecimals)
}

// Store is the one writer of a folder. It is not safe for concurrent use.
type Store struct {
	lock, db   *sql.DB
	statements map[string]*sql.Stmt
}

// Open creates dir if need be, and holds it against other writers until Close.
func Open(dir string) (_ *Store, err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	s := &Store{statements: map[string]*sql.Stmt{}}
	// SQLite's own file lock is portable, and dies with the process.
	if s.lock, err = open(dir, lockFile, "_pragma=locking_mode(exclusive)&_pragma=journal_mode(off)"); err != nil {
		return nil, err
	}
	if _, err := s.lock.ExecContext(context.Background(), "BEGIN EXCLUSIVE; COMMIT"); err != nil {
		_ = s.lock.Close()
		return nil, fmt.Errorf("cannot lock %s; if another sandbox is using it, stop that one or choose another folder: %w", dir, err)
	}
	// Without fsync a commit survives a killed process, though not a power cut.
	if s.db, err = open(dir, dataFile, "_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)"); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if err := s.transact(func() error { return s.initialize(dir) }); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", filepath.Join(dir, dataFile), err), s.Close())
	}
	return s, nil
}

// open returns a pool of exactly one connection, so that BEGIN and COMMIT can be plain statements.
func open(dir, file, options string) (*sql.DB, error) {
	path, err := filepath.Abs(filepath.Join(dir, file))
	if err != nil {
		return nil, err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

func (s *Store) initialize(dir string) error {
	var version int
	if err := s.db.QueryRowContext(context.Background(), "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version == 0 {
		return s.script(layout + loadLayout + fmt.Sprintf("PRAGMA user_version = %d", formatVersion))
	}
	if err := checkVersion(dir, version); err != nil {
		return err
	}
	return s.script(loadLayout)
}

func checkVersion(dir string, version int) error {
	if version != formatVersion {
		return fmt.Errorf("%s holds BigQuery data in format %d, and this weir reads format %d; use the weir that wrote it, or an empty folder", dir, version, formatVersion)
	}
	return nil
}

// Close releases the folder.
func (s *Store) Close() error {
	return errors.Join(s.db.Close(), s.lock.Close())
}

func (s *Store) transact(work func() error) error {
	if err := s.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := work()
	if err == nil {
		err = s.exec("COMMIT")
	}
	if err != nil {
		_ = s.exec("ROLLBACK") // SQLite may have rolled back already
	}
	return err
}

func (s *Store) prepared(text string) (*sql.Stmt, error) {
	if statement, ok := s.statements[text]; ok {
		return statement, nil
	}
	statement, err := s.db.PrepareContext(context.Background(), text)
	if err == nil {
		s.statements[text] = statement
	}
	return statement, err
}

// exec runs a statement that is worth keeping prepared.
func (s *Store) exec(text string, args ...any) error {
	statement, err := s.prepared(text)
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(context.Background(), args...)
	return err
}

// script runs statements once.
func (s *Store) script(text string) error {
	_, err := s.db.ExecContext(context.Background(), text)
	return err
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each calls visit for every row of a query.
func each(ctx context.Context, db querier, visit func(*sql.Rows) error, text string, args ...any) error {
	rows, err := db.QueryContext(ctx, text, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func scanValues(rows *sql.Rows, width int) ([]any, error) {
	values := make([]any, width)
	targets := make([]any, width)
	for i := range values {
		targets[i] = &values[i]
	}
	return values, rows.Scan(targets...)
}
