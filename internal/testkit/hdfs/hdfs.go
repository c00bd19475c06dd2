// Package hdfs starts a real HDFS on loopback, with one namenode and one datanode, from the jars that pom.xml names.
package hdfs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/testkit/child"
)

// Owner is the user who may do anything.
const Owner = "hdfs"

// Start starts a cluster, which ends with the test. The function that it returns waits for it, and gives the namenode's host:port.
func Start(tb testing.TB) (await func() string) {
	libs := os.Getenv("WEIR_HADOOP_LIBS")
	if libs == "" {
		tb.Fatal(`WEIR_HADOOP_LIBS is not set; run eval "$(.ci/install)"`)
	}
	dir := tb.TempDir()
	details := filepath.Join(dir, "details.json")
	cmd := exec.Command("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism",
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir="+dir, "-Dtest.build.data="+dir, "-cp", filepath.Join(libs, "*"),
		"org.apache.hadoop.test.MiniDFSClusterManager", "-format", "-writeDetails", details,
		"-D", "dfs.namenode.fs-limits.min-block-size=512", "-D", "dfs.namenode.resource.du.reserved=0")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "HADOOP_USER_NAME="+Owner)
	server := child.Serve(tb, cmd)
	return func() string {
		var cluster struct {
			Port int `json:"namenode_port"`
		}
		server.Await(func() bool {
			text, err := os.ReadFile(details)
			return err == nil && json.Unmarshal(text, &cluster) == nil
		})
		return fmt.Sprint("127.0.0.1:", cluster.Port)
	}
}
