//go:build interop

package lake

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

const accessKey, secretKey = "weir", "only-for-this-test"

func TestSeaweedFS(t *testing.T) {
	weed := os.Getenv("WEIR_SEAWEEDFS")
	if weed == "" {
		t.Fatal(`WEIR_SEAWEEDFS must name the program weed; run eval "$(.ci/install)"`)
	}
	// Another process can take a port between its choice and its use.
	endpoint, client, err := startSeaweedFS(t, weed)
	for range 2 {
		if err != nil {
			t.Log(err)
			endpoint, client, err = startSeaweedFS(t, weed)
		}
	}
	must(t, err)

	t.Setenv("AWS_ACCESS_KEY_ID", accessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
	s := serve(t, "s3", httputil.NewSingleHostReverseProxy(endpoint))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	s.put = func(key string, content []byte) error {
		// For its first 15 s the server makes no new volumes, and can fail a write.
		err := put(ctx, client, key, content)
		for err != nil && backoff.Sleep(ctx, 200*time.Millisecond) == nil {
			err = put(ctx, client, key, content)
		}
		return err
	}
	s.check(t)

	t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
	if _, err := read(t, s.root, "long/checkpoint", "long/table"); err == nil || fault.Of(err).ID != fault.PermissionDenied {
		t.Errorf("with a wrong key: got %v", err)
	}
}

func put(ctx context.Context, client *s3.Client, key string, content []byte) error {
	_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: new("lake"), Key: &key, Body: bytes.NewReader(content)})
	return err
}

// startSeaweedFS returns once the bucket takes objects.
func startSeaweedFS(t *testing.T, weed string) (*url.URL, *s3.Client, error) {
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities":[{"name":"weir","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin"]}]}`, accessKey, secretKey)
	must(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := strings.Fields(`server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64
		-master.peers=none -volume.minFreeSpace=0 -filer -filer.localSocket=filer.sock -s3 -s3.localSocket=s3.sock -s3.config=s3.json -s3.port.iceberg=0`)
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}

	var output bytes.Buffer
	ctx, stop := context.WithCancel(t.Context())
	cmd := exec.CommandContext(ctx, weed, args...)
	cmd.Dir = dir
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "HOME="+dir)
	must(t, cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); stop(); close(ended) }()
	t.Cleanup(func() {
		stop()
		<-ended
		if t.Failed() {
			t.Logf("SeaweedFS ended with:\n%s", output.Bytes()[max(0, output.Len()-8000):])
		}
	})

	endpoint := &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", ports[0])}
	client := s3.New(s3.Options{
		BaseEndpoint: new(endpoint.String()), Region: "us-east-1", UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	starting, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	var err error
	for backoff.Sleep(starting, 100*time.Millisecond) == nil {
		_, _ = client.CreateBucket(starting, &s3.CreateBucketInput{Bucket: new("lake")}) // the put shows whether it is there
		if err = put(starting, client, "ready", []byte("yes")); err == nil {
			return endpoint, client, nil
		}
	}
	stop()
	<-ended
	return nil, nil, fmt.Errorf("SeaweedFS did not start: %w\n%s", err, &output)
}

func freePorts(t *testing.T, n int) (ports []int) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close() //nolint:gocritic // all are held at once, so that they differ
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
