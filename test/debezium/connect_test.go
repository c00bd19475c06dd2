//go:build debezium && linux

package debezium

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/weir/weir/internal/testkit/debezium"

	"github.com/twmb/franz-go/pkg/sr"
)

const (
	libsVariable  = "WEIR_DEBEZIUM_LIBS"
	jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
)

type properties map[string]string

// startConnect runs Kafka Connect, standalone, with a connector for each format.
func (w *world) startConnect(libs string, db *postgres) *program {
	args := []string{
		"java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism",
		"-Djava.net.preferIPv4Stack=true", "-Duser.timezone=UTC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(libs, "*"), "org.apache.kafka.connect.cli.ConnectStandalone",
		w.save("worker", properties{
			"bootstrap.servers":            w.box.Endpoints().Kafka,
			"listeners":                    "http://127.0.0.1:0",
			"rest.advertised.host.name":    "127.0.0.1",
			"offset.storage.file.filename": filepath.Join(w.dir, "offsets"),
			"key.converter":                jsonConverter,
			"value.converter":              jsonConverter,
		}),
	}
	for _, format := range debezium.Formats {
		connector := properties{
			"name": string(format), "topic.prefix": string(format), "slot.name": string(format),
			"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
			"database.hostname": "127.0.0.1", "database.port": db.port, "database.dbname": databaseName,
			"database.user": databaseUser, "database.password": db.password,
			"plugin.name": "pgoutput", "publication.name": "everything", "publication.autocreate.mode": "disabled",
			"skipped.operations": "none", // by default, truncates are
		}
		maps.Copy(connector, w.settings(format))
		args = append(args, w.save(string(format), connector))
	}
	return w.start("connect", exec.Command("nice", args...), syscall.SIGTERM)
}

func (w *world) settings(format debezium.Format) properties {
	switch format {
	case debezium.Avro:
		settings := converter("io.apicurio.registry.utils.converter.AvroConverter", properties{
			"apicurio.registry.url":                w.startApicurioFront(),
			"apicurio.registry.auto-register":      "true",
			"apicurio.registry.as-confluent":       "true",
			"apicurio.registry.headers.enabled":    "false",
			"apicurio.registry.dereference-schema": "true", // one schema, with no references
		})
		settings["schema.name.adjustment.mode"] = "avro"
		return settings
	case debezium.Bare:
		return converter(jsonConverter, properties{"schemas.enable": "false"})
	case debezium.Text:
		settings := converter(jsonConverter, properties{"schemas.enable": "false", "replace.null.with.default": "false"})
		settings["decimal.handling.mode"] = "string"
		settings["time.precision.mode"] = "isostring"
		return settings
	default:
		return nil
	}
}

// converter sets one up for both keys and values.
func converter(class string, options properties) properties {
	settings := properties{}
	for _, prefix := range []string{"key.converter", "value.converter"} {
		settings[prefix] = class
		for name, value := range options {
			settings[prefix+"."+name] = value
		}
	}
	return settings
}

func (w *world) save(name string, settings properties) (path string) {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	path = filepath.Join(w.dir, name+".properties")
	w.must(os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

// startApicurioFront passes registrations on to the sandbox's registry. Apicurio's
// converter can write Confluent's frame, but it speaks only Apicurio's own API.
func (w *world) startApicurioFront() (url string) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /apis/registry/v2/groups/{group}/artifacts", func(response http.ResponseWriter, request *http.Request) {
		registered, err := w.register(request)
		if err != nil {
			w.Errorf("register a schema: %v", err)
			http.Error(response, err.Error(), http.StatusInternalServerError)
			return
		}
		response.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(response).Encode(map[string]any{
			"id": registered.Subject, "version": strconv.Itoa(registered.Version), "type": "AVRO",
			"globalId": registered.ID, "contentId": registered.ID,
		})
	})
	server := httptest.NewServer(mux)
	w.Cleanup(server.Close)
	return server.URL + "/apis/registry/v2"
}

func (w *world) register(request *http.Request) (sr.SubjectSchema, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return sr.SubjectSchema{}, err
	}
	// The body is the schema, or an object that holds it.
	artifact := struct{ Content string }{string(body)}
	if err := json.Unmarshal(body, &artifact); err != nil {
		return sr.SubjectSchema{}, err
	}
	return w.registry.CreateSchema(request.Context(), request.Header.Get("X-Registry-ArtifactId"), sr.Schema{Schema: artifact.Content})
}
