package mongodb

import (
	"net"
	"strings"
	"testing"
)

func TestOnlyTheHostsInTheURLAreDialed(t *testing.T) {
	var addresses []string
	for range 2 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		addresses = append(addresses, listener.Addr().String())
	}
	dialer := namedHosts(addresses[:1])
	conn, err := dialer.DialContext(t.Context(), "tcp", addresses[0])
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
	if _, err := dialer.DialContext(t.Context(), "tcp", addresses[1]); err == nil || !strings.Contains(err.Error(), "is not in the url") {
		t.Errorf("a member that the URL does not name: got %v", err)
	}
}
