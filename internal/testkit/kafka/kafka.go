// Package kafka runs a real Apache Kafka broker for tests: one KRaft node, on
// loopback. The variable WEIR_KAFKA_LIBS names the folder of its jars, which
// .ci/install fills from the pom.xml here.
package kafka

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/child"
)

const (
	libsVariable = "WEIR_KAFKA_LIBS"

	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	logTailBytes = 4 << 10
)

// Available says whether the jars have been named. Tests skip when they have not.
func Available() bool { return os.Getenv(libsVariable) != "" }

// Broker is one Kafka process and its data. Addr is safe for concurrent use; the other methods are not.
type Broker struct {
	dir     string
	addrs   map[string]string // by listener
	process *os.Process
	exited  chan struct{}
}

// Listener is one besides the plaintext one. Protocol is SSL, SASL_SSL or SASL_PLAINTEXT.
type Listener struct{ Name, Protocol string }

// Start makes a new cluster in dir and returns once it serves. overrides are
// broker properties, other than those that place its listeners.
func Start(dir string, overrides map[string]string, more ...Listener) (*Broker, error) {
	if !Available() {
		return nil, fmt.Errorf(`%s is not set; run eval "$(.ci/install)"`, libsVariable)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	b := &Broker{dir: dir}
	if b.addrs, err = writeProperties(b.properties(), overrides, more); err != nil {
		return nil, err
	}
	// An id is 16 bytes in base64. Those of text never begin with a hyphen, which would pass for a flag.
	clusterID := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	format := java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", b.properties())
	if output, err := format.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("format Kafka's storage: %w\n%s", err, output)
	}
	if err := b.launch(); err != nil {
		return nil, err
	}
	return b, nil
}

// Addr is the broker's host:port, which a restart keeps.
func (b *Broker) Addr() string { return b.addrs[plaintext] }

// AddrOf is Addr for a Listener.
func (b *Broker) AddrOf(name string) string { return b.addrs[name] }

// Stop shuts the broker down cleanly, or kills it if that takes too long, and
// waits for it. Like Kill, it does nothing to a broker that has exited.
func (b *Broker) Stop() {
	_ = b.process.Signal(syscall.SIGTERM)
	select {
	case <-b.exited:
	case <-time.After(stopTimeout):
		b.Kill()
	}
}

// Kill ends the broker as a crash would, and waits for it.
func (b *Broker) Kill() {
	_ = b.process.Kill()
	<-b.exited
}

// Restart stops the broker if it runs, and starts it on the same port and data.
func (b *Broker) Restart() error {
	b.Stop()
	return b.launch()
}

func (b *Broker) properties() string { return filepath.Join(b.dir, "server.properties") }

func (b *Broker) logPath() string { return filepath.Join(b.dir, "kafka.log") }

func (b *Broker) launch() error {
	log, err := os.OpenFile(b.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := java("kafka.Kafka", b.properties())
	cmd.Stdout = log
	cmd.Stderr = log
	exited := make(chan struct{})
	if err := child.Start(cmd, exited); err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	b.process = cmd.Process
	b.exited = exited

	if err := b.awaitReady(); err != nil {
		b.Kill()
		written, _ := os.ReadFile(b.logPath())
		return fmt.Errorf("start Kafka: %w; its log ends:\n%s", err, written[max(0, len(written)-logTailBytes):])
	}
	return nil
}

// awaitReady waits until the broker lists itself, which it does once it may lead partitions.
func (b *Broker) awaitReady() error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.RequestRetries(0), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
		if err == nil && len(metadata.Brokers) == 1 {
			return nil
		}
		select {
		case <-b.exited:
			return errors.New("the process exited")
		case <-ctx.Done():
			return fmt.Errorf("not ready after %s", startTimeout)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// java skips Kafka's scripts, which would open a JMX port on every interface.
func java(mainAndArgs ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-Xms64m", "-Xmx768m", // room for a few of the largest messages
		"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", // start fast, and leave the cores to the test
		"-XX:-UsePerfData", "-XX:+DisableAttachMechanism",
		"-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(os.Getenv(libsVariable), "*"),
	}, mainAndArgs...)...)
}
