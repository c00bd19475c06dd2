package cluster

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/testkit/identity"
)

func TestAConnectionThatLogsInAgainOutlivesATruncatedPassword(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "weir", "right"),
		kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": "1010"})) // of which the client uses 10
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	file := identity.NewFile(t, "right")
	password := credential.Secret(credential.File(file.Path))
	var logins, dials atomic.Int32
	client, err := NewClient(Config{Brokers: broker.ListenAddrs(), Mechanism: "SCRAM-SHA-256", Username: "weir", Password: func() (string, error) {
		logins.Add(1)
		return password()
	}}, kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ; logins.Load() < 3; time.Sleep(10 * time.Millisecond) {
		if _, err := client.SeedBrokers()[0].Request(ctx, kmsg.NewPtrListGroupsRequest()); err != nil {
			t.Fatalf("after %d logins: %v", logins.Load(), err)
		}
		file.Write("")
	}
	if dials.Load() != 1 {
		t.Errorf("%d logins took %d connections", logins.Load(), dials.Load())
	}
}
