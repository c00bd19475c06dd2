//go:build interop

package examples

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	hadoop "github.com/colinmarc/hdfs/v2"
	"github.com/parquet-go/parquet-go"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/testkit/child"
	"github.com/weir/weir/internal/testkit/hdfs"
)

const mongoPassword = "hunter2"

func TestTheCrawlerHasItsSeedsInHDFSAndItsResponsesInMongoDB(t *testing.T) {
	awaitHDFS := hdfs.Start(t)
	server, database := startMongoDB(t)
	namenode := awaitHDFS()
	files, err := hadoop.NewClient(hadoop.ClientOptions{Addresses: []string{namenode}, User: hdfs.Owner})
	must(t, err)
	defer files.Close()

	seeds, err := os.ReadFile("crawler/seeds.csv")
	must(t, err)
	putSeeds(t, files, string(seeds))
	insertResponses(t, database.Collection("pages"))
	t.Setenv("NAMENODE", namenode)
	t.Setenv("MONGO_URL", mongoURL(server, mongoPassword))
	t.Setenv("HADOOP_USER_NAME", "crawler")
	expectChecks(t, "crawler/stores.yaml", map[string]traffic.Source{"crawl-requests": {File: "crawler/requests.jsonl"}}, crawlerFindings...)

	t.Run("files", func(t *testing.T) {
		put(t, files, "/lists/many.csv", []byte("n\n"+strings.Repeat("12345\n", 1000)))
		put(t, files, "/lists/more.csv._COPYING_", []byte("n\n1\n"))
		put(t, files, "/private/a.csv", seeds)
		must(t, files.Chmod("/private", 0o700))
		for place, want := range map[string]string{
			namenode + "/lists":                         `{"rows":1000}`,
			namenode + "/l*/*.csv":                      `{"rows":1000}`,
			hdfs.Owner + "@" + namenode + "/private/a*": `{"rows":4}`,
			namenode + "/private/a.csv":                 "permission-denied",
			namenode + "/nowhere":                       "not-found",
		} {
			expectQuery(t, fmt.Sprintf(`{file: "hdfs://%s", format: csv}`, place), `select count(*) as "rows" from source`, want)
		}
	})
	t.Run("collections", func(t *testing.T) {
		var document bson.D
		must(t, bson.UnmarshalExtJSON([]byte(`{"_id": {"$oid": "65e072400000000000000001"}, "big": {"$numberLong": "9007199254740993"},
			"price": {"$numberDecimal": "12.50"}, "at": {"$date": "2024-02-29T12:00:00.250Z"}, "odd": {"$numberDouble": "NaN"},
			"uuid": {"$uuid": "00112233-4455-6677-8899-aabbccddeeff"}, "lines": [{"ok": true}, null]}`), false, &document))
		_, err := database.Collection("types").InsertOne(t.Context(), document)
		must(t, err)
		_, err = database.Collection("many").InsertMany(t.Context(), make([]struct{}, 5000))
		must(t, err)
		must(t, database.CreateCollection(t.Context(), "empty"))
		const count = "select count(distinct _id) as ids from source"
		for _, c := range []struct{ password, collection, query, want string }{
			{mongoPassword, "types", "select * from source", `{"_id":"65e072400000000000000001","big":9007199254740993,"price":12.5,` +
				`"at":"2024-02-29T12:00:00.250000Z","odd":"NaN","uuid":"00112233-4455-6677-8899-aabbccddeeff","lines":"[{\"ok\":true},null]"}`},
			{mongoPassword, "many", count, `{"ids":5000}`},
			{mongoPassword, "empty", count, `{"ids":0}`},
			{mongoPassword, "mistyped", count, "not-found"},
			{mongoPassword + "x", "many", count, "permission-denied"},
			{mongoPassword + "%zz", "many", count, "request-refused"},
		} {
			expectQuery(t, fmt.Sprintf(`{mongo: {url: %q, database: crawl, collection: %s}}`, mongoURL(server, c.password), c.collection), c.query, c.want)
		}
	})
}

// expectQuery compares a query's result, or the id of its error.
func expectQuery(t *testing.T, source, query, want string) {
	t.Helper()
	c, err := config.Parse("weir.yaml", fmt.Appendf(nil, "checks: [{name: c, sql: {source: %s, query: %q}}]", source, query), config.Options{})
	must(t, err)
	checks, findings := wire.Checks(t.Context(), c, nil)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	defer checks[0].Close()
	var got string
	err = checks[0].Once(t.Context(), check.Range{}, func(context.Context, ...results.Result) error { return nil }, func(o check.Outcome) { got = string(o.Value) })
	if err != nil {
		got = string(fault.Of(err).ID)
	}
	if got != want || strings.Contains(fmt.Sprint(err), mongoPassword) {
		t.Errorf("%s: got %s and %v, want %s", source, got, err, want)
	}
}

func mongoURL(server, password string) string { return "mongodb://crawler:" + password + "@" + server }

// startMongoDB returns the host:port of a server that asks for a password, and its database crawl.
func startMongoDB(t *testing.T) (address string, crawl *mongo.Database) {
	mongod := os.Getenv("WEIR_MONGOD")
	if mongod == "" {
		t.Fatal(`WEIR_MONGOD is not set; run eval "$(.ci/install)"`)
	}
	server := child.Serve(t, exec.Command(mongod, "--dbpath", t.TempDir(), "--bind_ip", "127.0.0.1", "--port", "0", "--nounixsocket", "--auth", "--wiredTigerCacheSizeGB", "0.25"))
	listening := regexp.MustCompile(`"Waiting for connections".*?"port":(\d+)`)
	server.Await(func() bool { return listening.MatchString(server.Output()) })
	address = "127.0.0.1:" + listening.FindStringSubmatch(server.Output())[1]
	connect := func(url string) *mongo.Client {
		client, err := mongo.Connect(options.Client().ApplyURI(url).SetDirect(true))
		must(t, err)
		t.Cleanup(func() { _ = client.Disconnect(context.Background()) })
		return client
	}
	// A new server lets its own machine make the first user.
	user := bson.D{{Key: "createUser", Value: "crawler"}, {Key: "pwd", Value: mongoPassword}, {Key: "roles", Value: bson.A{"root"}}}
	must(t, connect("mongodb://"+address).Database("admin").RunCommand(t.Context(), user).Err())
	return address, connect(mongoURL(address, mongoPassword)).Database("crawl")
}

// insertResponses stores the times as dates, as a crawler would.
func insertResponses(t *testing.T, pages *mongo.Collection) {
	lines, err := os.ReadFile(filepath.Join("crawler", "responses.jsonl"))
	must(t, err)
	for line := range bytes.Lines(lines) {
		var page bson.M
		must(t, bson.UnmarshalExtJSON(line, false, &page))
		for _, field := range []string{"requested_at", "fetched_at"} {
			page[field], err = time.Parse(time.RFC3339, page[field].(string))
			must(t, err)
		}
		_, err = pages.InsertOne(t.Context(), page)
		must(t, err)
	}
}

// putSeeds lays the seeds out as Spark would: a Parquet file in each partition's folder, beside a marker.
func putSeeds(t *testing.T, files *hadoop.Client, csv string) {
	type seed struct {
		URL string `parquet:"url"`
	}
	for i, line := range strings.Fields(csv)[1:] {
		url, priority, _ := strings.Cut(line, ",")
		var content bytes.Buffer
		must(t, parquet.Write(&content, []seed{{url}}))
		put(t, files, fmt.Sprintf("/seeds/priority=%s/part-%d.parquet", priority, i), content.Bytes())
	}
	must(t, files.CreateEmptyFile("/seeds/_SUCCESS"))
}

// put writes small blocks, so that a read crosses from one to the next.
func put(t *testing.T, files *hadoop.Client, name string, content []byte) {
	must(t, files.MkdirAll(path.Dir(name), 0o755))
	file, err := files.CreateFile(name, 1, 2048, 0o644)
	must(t, err)
	_, err = file.Write(content)
	must(t, err)
	// The namenode closes a file only once the datanode has reported its last block.
	err = file.Close()
	for giveUp := time.Now().Add(time.Minute); hadoop.IsErrReplicating(err) && time.Now().Before(giveUp); {
		time.Sleep(20 * time.Millisecond)
		err = file.Close()
	}
	must(t, err)
}
