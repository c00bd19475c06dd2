package check

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	pageBytes = 4096
	// cachedPageBytes is what a page takes in the cache. With its header it is past 4 KiB, and the allocator rounds up to a power of two.
	cachedPageBytes = 2 * pageBytes
	// maxColumns is under SQLite's 2000, with room for the fields that no record has.
	maxColumns = 1500
	// maxValueBytes bounds a row, and any value that a query makes.
	maxValueBytes = 16 << 20
	// Rows are inserted once they have so many values or bytes, since a statement costs more than a row does.
	batchValues, batchBytes = 256, 16 << 10
)

// database is one SQLite connection, whose table `records` has a window's start and columns c0, c1 and so on.
type database struct {
	pool *sql.DB
	conn *sql.Conn
	// scratch is nil for a database in memory, which only compiles queries.
	scratch *scratch
	path    string
	// names are the columns' fields.
	names []string
	// inserter is nil until it is needed, and again when the columns change.
	inserter       *sql.Stmt
	inserterValues int
	// pending has the values of the rows that wait to be inserted together.
	pending      []any
	pendingBytes int
	// isJoined says that the query reads source more than once.
	isJoined bool
	// cachePages is the most that SQLite keeps in memory.
	cachePages int64
}

type connector struct {
	name   string
	driver driver.Driver
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }
func (c connector) Driver() driver.Driver                        { return c.driver }

func openDatabase(ctx context.Context, disk *scratch) (_ *database, err error) {
	db := &database{scratch: disk, cachePages: minStateBytes / cachedPageBytes}
	name := ":memory:"
	setup := ""
	if disk != nil {
		file, err := disk.createNamed()
		if err != nil {
			return nil, err
		}
		_ = file.Close()
		db.path = file.Name()
		defer os.Remove(db.path) // SQLite has it open by then
		name = (&url.URL{Scheme: "file", Path: db.path}).String()
		setup = fmt.Sprintf("pragma max_page_count = %d; pragma temp_store_directory = '%s';", min(disk.limit/pageBytes, 1<<31), strings.ReplaceAll(disk.dir, "'", "''"))
	}
	// Without _dqs=0, a quoted name that is no column would be a string.
	db.pool = sql.OpenDB(connector{name + "?_dqs=0", driverFor(disk)})
	if db.conn, err = db.pool.Conn(ctx); err != nil {
		_ = db.pool.Close()
		return nil, db.explain(err)
	}
	// Nothing here outlives the process, so it needs no journal, and one transaction, which is committed only to free memory.
	err = db.exec(ctx, fmt.Sprintf(`pragma page_size = %d; pragma journal_mode = off; pragma synchronous = off; pragma locking_mode = exclusive;
		pragma cache_size = %d; pragma temp_store = file; %s
		begin; create table records (start integer); create index by_start on records (start)`, pageBytes, db.cachePages, setup))
	if err == nil {
		_, err = sqlite.Limit(db.conn, sqlite3.SQLITE_LIMIT_LENGTH, maxValueBytes)
	}
	if err != nil {
		db.close()
		return nil, err
	}
	return db, nil
}

func (db *database) close() {
	db.dropInserter()
	_ = db.conn.Close()
	_ = db.pool.Close()
	if db.path != "" {
		_ = os.Remove(db.path)
	}
}

func (db *database) dropInserter() {
	if db.inserter != nil {
		_ = db.inserter.Close()
		db.inserter = nil
	}
}

// exec runs a short statement to its end, because interrupting it would end the transaction.
func (db *database) exec(ctx context.Context, statement string, args ...any) error {
	_, err := db.conn.ExecContext(context.WithoutCancel(ctx), statement, args...)
	return db.explain(err)
}

func codeOf(err error) int {
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		return refusal.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}

func (db *database) explain(err error) error {
	switch {
	case err == nil || db.scratch == nil:
		return err
	case codeOf(err) == sqlite3.SQLITE_TOOBIG:
		return errLargeValue
	case codeOf(err) == sqlite3.SQLITE_FULL:
		return db.scratch.full()
	default:
		return db.scratch.explain(err)
	}
}

func (db *database) addColumn(ctx context.Context, name string) error {
	if err := db.flush(ctx); err != nil {
		return err
	}
	db.dropInserter()
	db.names = append(db.names, name)
	return db.exec(ctx, fmt.Sprintf("alter table records add column c%d", len(db.names)-1))
}

// insert queues a row. Call flush before reading.
func (db *database) insert(ctx context.Context, start int64, row []any) error {
	const mostPerValue = 18 // a number, and its part of the row's header
	size := mostPerValue * (1 + len(row))
	for _, value := range row {
		switch value := value.(type) {
		case string:
			size += len(value)
		case []byte:
			size += len(value)
		}
	}
	if size > maxValueBytes {
		return errLargeValue
	}
	db.pending = append(append(db.pending, start), row...)
	db.pendingBytes += size - mostPerValue*(1+len(row))
	if len(db.pending) < batchValues && db.pendingBytes < batchBytes {
		return nil
	}
	return db.flush(ctx)
}

func (db *database) flush(ctx context.Context) (err error) {
	if len(db.pending) == 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if db.inserter == nil || db.inserterValues != len(db.pending) {
		db.dropInserter()
		row := ", (?" + strings.Repeat(", ?", len(db.names)) + ")"
		rows := strings.Repeat(row, len(db.pending)/(1+len(db.names)))
		// With "or fail", SQLite keeps no journal by which to undo half a statement.
		if db.inserter, err = db.conn.PrepareContext(ctx, "insert or fail into records values"+rows[1:]); err != nil {
			return db.explain(err)
		}
		db.inserterValues = len(db.pending)
	}
	_, err = db.inserter.ExecContext(ctx, db.pending...)
	clear(db.pending)
	db.pending = db.pending[:0]
	db.pendingBytes = 0
	return db.explain(err)
}

// windows returns the first and the number of the windows that have records, and start before a time.
func (db *database) windows(ctx context.Context, before int64) (first int64, count int, err error) {
	const query = "select coalesce(min(start), 0), count(*) from (select distinct start from records where start < ?)"
	err = db.conn.QueryRowContext(context.WithoutCancel(ctx), query, before).Scan(&first, &count)
	return first, count, db.explain(err)
}

// windowAfter returns the start of the next window that has records, if there is one.
func (db *database) windowAfter(ctx context.Context, start int64) (next int64, err error) {
	err = db.conn.QueryRowContext(context.WithoutCancel(ctx), "select coalesce(min(start), 0) from records where start > ?", start).Scan(&next)
	return next, db.explain(err)
}

// forget frees pages for later windows. The file keeps its greatest size.
func (db *database) forget(ctx context.Context, before int64) error {
	if err := db.exec(ctx, "delete from records where start < ?", before); err != nil {
		return err
	}
	pages, err := db.pages(ctx)
	db.scratch.used = pages * pageBytes
	return err
}

func (db *database) pages(ctx context.Context) (pages int64, err error) {
	err = db.conn.QueryRowContext(context.WithoutCancel(ctx), "pragma page_count").Scan(&pages)
	return pages, db.explain(err)
}

// resizeCache takes effect at once.
func (db *database) resizeCache(ctx context.Context, pages int64) error {
	statement := fmt.Sprintf("pragma cache_size = %d", pages)
	if pages < db.cachePages {
		// SQLite frees only the pages that it has written.
		statement = "commit; " + statement + "; pragma shrink_memory; begin"
	}
	db.cachePages = pages
	return db.exec(ctx, statement)
}
