// Package sandbox runs everything that weir talks to, in one process and on loopback:
// a Kafka broker, a schema registry and a BigQuery stand-in. All three keep their
// data in one folder, across restarts.
package sandbox

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sandbox/fakesr"
)

// Options configure a sandbox.
type Options struct {
	// Dir holds the data. It is created if need be.
	Dir string
	// FreePorts has the system choose the ports, instead of 9092, 8081, 9050 and 9060.
	FreePorts bool
	// Fleeting keeps Kafka's data in memory. On disk each new topic waits for a sync, and the whole broker with it.
	Fleeting bool
}

// ports are where the servers listen; zero is any free port.
type ports struct {
	kafka, registry, bigQueryHTTP, bigQueryGRPC int
}

var usualPorts = ports{kafka: 9092, registry: 8081, bigQueryHTTP: 9050, bigQueryGRPC: 9060}

// A Sandbox is a running set of servers.
type Sandbox struct {
	folder    *folder
	kafka     *kfake.Cluster
	registry  *fakesr.Server
	bigQuery  *fakebq.Server
	endpoints Endpoints

	closeOnce sync.Once
	closeErr  error
}

// Start starts the servers and, once all are listening, writes endpoints.json.
func Start(opts Options) (*Sandbox, error) {
	if opts.FreePorts {
		return start(opts, ports{})
	}
	return start(opts, usualPorts)
}

func start(opts Options, p ports) (*Sandbox, error) {
	folder, err := openFolder(opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{folder: folder}
	if err := s.serve(p, opts.Fleeting); err != nil {
		var op *net.OpError
		if errors.As(err, &op) && op.Op == "listen" && p != (ports{}) {
			err = fmt.Errorf("%w; stop what is using that port, or pass --free-ports", err)
		}
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) serve(p ports, fleeting bool) (err error) {
	dir := s.folder.dir
	var storage []kfake.Opt
	if !fleeting {
		storage = append(storage, kfake.DataDir(filepath.Join(dir, "kafka")))
	}
	if s.kafka, err = startKafka(loopback(p.kafka), storage); err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	s.registry, err = fakesr.Start(fakesr.Options{Dir: filepath.Join(dir, "registry"), Addr: loopback(p.registry)})
	if err != nil {
		return fmt.Errorf("start the schema registry: %w", err)
	}
	s.bigQuery, err = fakebq.Start(fakebq.Options{
		Dir:      BigQueryDir(dir),
		HTTPAddr: loopback(p.bigQueryHTTP),
		GRPCAddr: loopback(p.bigQueryGRPC),
	})
	if err != nil {
		return fmt.Errorf("start the BigQuery stand-in: %w", err)
	}
	s.endpoints = Endpoints{
		Kafka:        s.kafka.ListenAddrs()[0],
		BigQueryHTTP: s.bigQuery.HTTPAddr(),
		BigQueryGRPC: s.bigQuery.GRPCAddr(),
		Registry:     s.registry.URL(),
	}
	return writeJSON(filepath.Join(dir, endpointsFile), s.endpoints)
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Endpoints returns where the servers listen.
func (s *Sandbox) Endpoints() Endpoints { return s.endpoints }

// BigQuery returns the stand-in, for injecting faults.
func (s *Sandbox) BigQuery() *fakebq.Server { return s.bigQuery }

// Kafka returns the broker, for creating topics and injecting faults.
func (s *Sandbox) Kafka() *kfake.Cluster { return s.kafka }

// Registry returns the schema registry, for injecting faults and counting requests.
func (s *Sandbox) Registry() *fakesr.Server { return s.registry }

// Close removes endpoints.json, stops the servers and releases the folder.
// Calling it again does nothing.
func (s *Sandbox) Close() error {
	s.closeOnce.Do(func() {
		errs := []error{s.folder.unpublish()}
		if s.bigQuery != nil {
			errs = append(errs, s.bigQuery.Close())
		}
		if s.registry != nil {
			errs = append(errs, s.registry.Close())
		}
		if s.kafka != nil {
			s.kafka.Close()
		}
		s.closeErr = errors.Join(append(errs, s.folder.lock.Unlock())...)
	})
	return s.closeErr
}
