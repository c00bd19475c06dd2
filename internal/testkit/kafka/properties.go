package kafka

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var defaults = map[string]string{
	"offsets.topic.num.partitions":                     "2",
	"offsets.topic.replication.factor":                 "1",
	"transaction.state.log.num.partitions":             "2",
	"transaction.state.log.replication.factor":         "1",
	"transaction.state.log.min.isr":                    "1",
	"share.coordinator.state.topic.replication.factor": "1",
	"share.coordinator.state.topic.min.isr":            "1",

	"group.initial.rebalance.delay.ms": "0",
	"group.min.session.timeout.ms":     "1000",
	// After a crash, the broker cannot register until its old session has run out.
	"broker.session.timeout.ms":    "6000",
	"broker.heartbeat.interval.ms": "500",

	"message.max.bytes":               "67108864",
	"replica.fetch.max.bytes":         "67108864",
	"log.retention.check.interval.ms": "1000",
	"log.initial.task.delay.ms":       "1000", // or retention waits 30 s for its first check

	"log.cleaner.dedupe.buffer.size": "4194304",
	"num.network.threads":            "2",
	"num.io.threads":                 "4",
}

var escape = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

const plaintext, controller = "PLAINTEXT", "CONTROLLER"

// writeProperties configures a broker whose data lies beside the file, and returns its listeners' addresses.
func writeProperties(path string, overrides map[string]string, more []Listener) (map[string]string, error) {
	all := append([]Listener{{controller, plaintext}, {plaintext, plaintext}}, more...)
	free, err := freeAddrs(len(all))
	if err != nil {
		return nil, err
	}
	addrs := map[string]string{}
	var listeners, protocols []string
	for i, l := range all {
		addrs[l.Name] = free[i]
		listeners = append(listeners, l.Name+"://"+free[i])
		protocols = append(protocols, l.Name+":"+l.Protocol)
	}
	fixed := map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        "1",
		"listeners":                      strings.Join(listeners, ","),
		"advertised.listeners":           strings.Join(listeners[1:], ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
		"controller.listener.names":      controller,
		"controller.quorum.voters":       "1@" + addrs[controller],
		"log.dirs":                       filepath.Join(filepath.Dir(path), "data"),
	}
	properties := maps.Clone(defaults)
	maps.Copy(properties, fixed)
	for name, value := range overrides {
		if _, ok := fixed[name]; ok {
			return nil, fmt.Errorf("%s cannot be overridden: it keeps the broker on loopback and in its folder", name)
		}
		properties[name] = value
	}

	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", name, escape.Replace(properties[name]))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return addrs, os.WriteFile(path, []byte(text.String()), 0o600)
}

// freeAddrs picks ports below the range that the kernel hands out, so that no
// client's socket takes one while the broker is starting or down.
func freeAddrs(n int) ([]string, error) {
	var held []net.Listener
	defer func() {
		for _, listener := range held {
			_ = listener.Close()
		}
	}()
	var addrs []string
	for range 100 {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000)))
		if err != nil {
			continue
		}
		held = append(held, listener)
		addrs = append(addrs, listener.Addr().String())
		if len(addrs) == n {
			return addrs, nil
		}
	}
	return nil, errors.New("found no free port on loopback")
}
