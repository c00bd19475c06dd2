//go:build debezium && linux

package debezium

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	databaseUser = "weir"
	databaseName = "postgres"
	nobody       = 65534
)

// postgres is a cluster of the test's own, which listens on loopback only.
type postgres struct {
	w                   *world
	bin, port, password string
}

func (w *world) startPostgres() *postgres {
	db := &postgres{w: w, bin: w.postgresBin(), port: w.freePort(), password: rand.Text()}
	// Not under w.dir, which another user cannot enter.
	dir, err := os.MkdirTemp("", "weir-postgres-")
	w.must(err)
	w.Cleanup(func() { w.must(os.RemoveAll(dir)) })
	passwordFile := filepath.Join(dir, "password")
	w.must(os.WriteFile(passwordFile, []byte(db.password), 0o600))
	var owner *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		owner = &syscall.Credential{Uid: nobody, Gid: nobody}
		w.must(os.Chown(dir, nobody, nobody))
		w.must(os.Chown(passwordFile, nobody, nobody))
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(db.bin, name), append([]string{"-D", "data"}, args...)...)
		cmd.Dir = dir
		cmd.Env = []string{"TZ=UTC"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	initdb := command("initdb", "--username", databaseUser, "--pwfile", passwordFile, "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		w.Fatalf("initdb: %v\n%s", err, output)
	}
	w.start("postgres", command("postgres", "-h", "127.0.0.1", "-p", db.port, "-k", "", "-F", "--wal_level=logical", "--timezone=UTC"), syscall.SIGINT)
	w.await("PostgreSQL answers", func() bool {
		_, err := db.try("--command", "SELECT 1")
		return err == nil
	})
	return db
}

// postgresBin also looks where Debian keeps the server, which is not on the PATH.
func (w *world) postgresBin() string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); found != nil {
		return filepath.Dir(found[len(found)-1])
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		w.Fatal("PostgreSQL's server is not installed; see docs/real-debezium.md")
	}
	return filepath.Dir(initdb)
}

func (w *world) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	w.must(err)
	return port
}

func (db *postgres) try(args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(db.bin, "psql"), append([]string{
		"--host=127.0.0.1", "--port", db.port, "--username", databaseUser, "--dbname", databaseName,
		"--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1",
	}, args...)...)
	var stderr strings.Builder
	cmd.Env = []string{"PGPASSWORD=" + db.password, "PGCLIENTENCODING=UTF8"}
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("psql: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

func (db *postgres) psql(args ...string) string {
	db.w.Helper()
	output, err := db.try(args...)
	db.w.must(err)
	return output
}
