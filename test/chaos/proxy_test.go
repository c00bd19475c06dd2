//go:build interop

package chaos

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// proxy carries connections to a server on loopback, and can break them.
type proxy struct {
	addr, server string
	// muted swallows what the server sends, which swallowed counts.
	muted     atomic.Bool
	swallowed atomic.Int64
	// catching keeps the next offset commit from the server, in caught, and cuts its connection.
	catching atomic.Bool
	caught   atomic.Pointer[[]byte]

	mu      sync.Mutex
	clients map[net.Conn]struct{}
}

// relay copies one direction of a connection until it ends.
type relay func(p *proxy, to, from net.Conn)

func startProxy(t *testing.T, server string, requests, answers relay) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{addr: listener.Addr().String(), server: server, clients: map[net.Conn]struct{}{}}
	t.Cleanup(func() {
		_ = listener.Close()
		p.cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, requests, answers)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, requests, answers relay) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	p.clients[client] = struct{}{}
	p.mu.Unlock()

	go func() {
		answers(p, client, server)
		_ = client.Close()
	}()
	requests(p, server, client)

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clients, client)
}

// cut closes every connection, says how many there were, and ends muting.
func (p *proxy) cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client := range p.clients {
		_ = client.Close()
	}
	p.muted.Store(false)
	return len(p.clients)
}

func (p *proxy) answer(client net.Conn, data []byte) {
	if p.muted.Load() {
		p.swallowed.Add(1)
	} else {
		_, _ = client.Write(data) // the other direction notices a closed client
	}
}

func plainRequests(_ *proxy, server, client net.Conn) { _, _ = io.Copy(server, client) }

func plainAnswers(p *proxy, client, server net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := server.Read(buffer)
		if err != nil {
			return
		}
		p.answer(client, buffer[:n])
	}
}

func kafkaRequests(p *proxy, server, client net.Conn) {
	for {
		frame, err := readFrame(client)
		if err != nil {
			return
		}
		if kmsg.Key(binary.BigEndian.Uint16(frame[4:])) == kmsg.OffsetCommit && p.catching.CompareAndSwap(true, false) {
			p.caught.Store(&frame)
			return
		}
		if _, err := server.Write(frame); err != nil {
			return
		}
	}
}

// kafkaAnswers makes the broker advertise the proxy, to the proxy's clients alone. So weir
// has no way round it, and the test's own clients are spared.
func kafkaAnswers(p *proxy, client, server net.Conn) {
	broker := advertised(p.server)
	self := advertised(p.addr)
	for {
		frame, err := readFrame(server)
		if err != nil {
			return
		}
		p.answer(client, bytes.ReplaceAll(frame, broker, self))
	}
}

// advertised spells an address as each of Kafka's answers does: the host, and then the port in four bytes.
func advertised(addr string) []byte {
	parsed := netip.MustParseAddrPort(addr)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

// readFrame returns a Kafka message, with the length that precedes it.
func readFrame(from io.Reader) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(from, length[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, 4+binary.BigEndian.Uint32(length[:]))
	copy(frame, length[:])
	_, err := io.ReadFull(from, frame[4:])
	return frame, err
}

// deliver sends a request that was caught, and waits for the broker's answer.
func (p *proxy) deliver(frame []byte) error {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return err
	}
	defer server.Close()
	if _, err := server.Write(frame); err != nil {
		return err
	}
	_, err = readFrame(server)
	return err
}
