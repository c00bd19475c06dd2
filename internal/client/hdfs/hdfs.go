// Package hdfs lists and reads files in HDFS. It dials the namenodes that it is given, and the
// datanodes that those name, and reads none of Hadoop's config files.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

const (
	defaultPort = "8020"
	defaultUser = "weir"
	dialTimeout = 10 * time.Second
	// callTimeout bounds a call to a namenode, and the reading of one range.
	callTimeout = time.Minute
	listPage    = 1000
)

// Files is one cluster's files, whose keys are their paths without the first slash. It is for one goroutine, and its errors are classed.
type Files struct {
	// Enter, if set, says which folders List looks into.
	Enter func(folder string) bool

	authority string
	// client is nil until it is needed, and again after a failure.
	client *hdfs.Client
}

// Open does no I/O. The authority is [user@]namenode[:port], with commas between several namenodes.
func Open(authority string) *Files { return &Files{authority: authority} }

// Close ends the connection, if there is one.
func (f *Files) Close() error {
	if f.client == nil {
		return nil
	}
	client := f.client
	f.client = nil
	return client.Close()
}

func (f *Files) connect() (err error) {
	user, namenodes, hasUser := strings.Cut(f.authority, "@")
	if !hasUser {
		namenodes = f.authority
		user = cmp.Or(os.Getenv("HADOOP_USER_NAME"), defaultUser)
	}
	dial := (&net.Dialer{Timeout: dialTimeout}).DialContext
	options := hdfs.ClientOptions{User: user, NamenodeDialFunc: dial, DatanodeDialFunc: dial, NamenodeReadTimeout: callTimeout, NamenodeWriteTimeout: callTimeout}
	for address := range strings.SplitSeq(namenodes, ",") {
		if _, _, err := net.SplitHostPort(address); err != nil {
			address += ":" + defaultPort
		}
		options.Addresses = append(options.Addresses, address)
	}
	f.client, err = hdfs.NewClient(options)
	return err
}

func (f *Files) call(ctx context.Context, do func(*hdfs.Client) error) error {
	err := ctx.Err()
	if err == nil && f.client == nil {
		err = f.connect()
	}
	if err == nil {
		err = do(f.client)
	}
	if _, classed := errors.AsType[*fault.Error](err); classed || err == nil {
		return err
	}
	cause := fmt.Errorf("read hdfs://%s: %w", f.authority, err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.Hold(fault.NotFound, cause, "check the path")
	case errors.Is(err, fs.ErrPermission):
		return fault.Hold(fault.PermissionDenied, cause, "name a user who may read it, as in hdfs://user@namenode:8020/path; weir cannot sign in with Kerberos")
	}
	// A client that has met a failure avoids that server for a while, so the next try gets a new one.
	_ = f.Close()
	return fault.Wait(fault.Unavailable, cause)
}

// Stat describes a file. A folder is not found, as in a bucket.
func (f *Files) Stat(ctx context.Context, key string) (attributes bucket.Attributes, err error) {
	err = f.call(ctx, func(client *hdfs.Client) error {
		info, err := client.Stat("/" + key)
		if err != nil {
			return err
		} else if info.IsDir() {
			return fs.ErrNotExist
		}
		attributes = bucket.Attributes{Size: info.Size(), Modified: info.ModTime()}
		return nil
	})
	return attributes, err
}

// ReadAt fills buffer from an offset of a file.
func (f *Files) ReadAt(ctx context.Context, key string, buffer []byte, offset int64) error {
	return f.call(ctx, func(client *hdfs.Client) error {
		file, err := client.Open("/" + key)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := file.SetDeadline(time.Now().Add(callTimeout)); err != nil {
			return err
		}
		_, err = file.ReadAt(buffer, offset)
		return err
	})
}

// List calls each for the files at any depth under a folder, but for those that `hdfs dfs -put` is still copying.
func (f *Files) List(ctx context.Context, folder string, each func(key string) error) error {
	return f.call(ctx, func(client *hdfs.Client) error { return f.walk(ctx, client, folder, each) })
}

func (f *Files) walk(ctx context.Context, client *hdfs.Client, folder string, each func(key string) error) error {
	dir, err := client.Open("/" + folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	for ctx.Err() == nil && dir.Stat().IsDir() {
		entries, err := dir.Readdir(listPage)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for _, entry := range entries {
			switch key := path.Join(folder, entry.Name()); {
			case err != nil:
			case entry.IsDir() && (f.Enter == nil || f.Enter(key)):
				err = f.walk(ctx, client, key, each)
			case !entry.IsDir() && !strings.HasSuffix(key, "._COPYING_"):
				err = each(key)
			}
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
