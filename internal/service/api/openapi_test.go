package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/demo"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type node = map[string]any

// description is the OpenAPI document, made strict: a field that it does not name is a mistake.
type description struct {
	root     node
	compiler *jsonschema.Compiler
}

func describe() description {
	d := description{must(jsonschema.UnmarshalJSON(bytes.NewReader(must(openAPI())))).(node), jsonschema.NewCompiler()}
	for _, schema := range d.at("components", "schemas") {
		schema.(node)["additionalProperties"] = false
	}
	d.compiler.AssertFormat()
	must(0, d.compiler.AddResource("urn:weir", d.root))
	return d
}

// at follows references on its way, and is nil where there is nothing.
func (d description) at(steps ...string) node {
	n := d.root
	for _, step := range steps {
		n, _ = n[step].(node)
		n = d.resolve(n)
	}
	return n
}

func (d description) resolve(n node) node {
	if ref, ok := n["$ref"].(string); ok {
		return d.at(strings.Split(ref, "/")[1:]...)
	}
	return n
}

// expect asks at url, and holds the reply to the route's response of that name.
func (d description) expect(t *testing.T, handler http.Handler, route, url, response string) {
	t.Helper()
	w := ask(handler, "localhost", url, "")
	if code := fmt.Sprint(w.Code); code != response && (response != "default" || w.Code == http.StatusOK) {
		t.Errorf("%s: got %d %s, want %s", url, w.Code, w.Body, response)
		return
	}
	mediaType, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
	content := d.at("paths", route, "get", "responses", response, "content", mediaType)
	schema, _ := content["schema"].(node)
	if content == nil {
		t.Errorf("%s: a %s reply of %s is not described", url, response, mediaType)
	} else if ref, ok := schema["$ref"].(string); ok {
		if err := d.compiler.MustCompile("urn:weir" + ref).Validate(must(jsonschema.UnmarshalJSON(w.Body))); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestEveryRouteIsDescribed(t *testing.T) {
	var routes []string
	for _, file := range must(filepath.Glob("*.go")) {
		for _, found := range regexp.MustCompile(`\.Handle(?:Func)?\("(?:GET )?([^"]+)"`).FindAllStringSubmatch(string(must(os.ReadFile(file))), -1) {
			if route := found[1]; route != "/{$}" && route != "/page/{file}" {
				routes = append(routes, strings.ReplaceAll(route, "...", ""))
			}
		}
	}
	slices.Sort(routes)
	if described := slices.Sorted(maps.Keys(describe().at("paths"))); !slices.Equal(routes, described) {
		t.Errorf("served:\n%q\nin openapi.yaml:\n%q", routes, described)
	}
}

// This reaches the fields that no reply of the demo has, such as a Spark stream's.
func TestEveryFieldIsDescribed(t *testing.T) {
	d := describe()
	var walk func(path string, goType reflect.Type, schema node)
	walk = func(path string, goType reflect.Type, schema node) {
		schema = d.resolve(schema)
		switch {
		case goType.Kind() == reflect.Pointer:
			walk(path, goType.Elem(), schema)
		case goType.Kind() == reflect.Slice && goType.Elem().Kind() == reflect.Struct:
			items, _ := schema["items"].(node)
			walk(path, goType.Elem(), items)
		case goType.Kind() == reflect.Struct && goType != reflect.TypeFor[time.Time]():
			properties, _ := schema["properties"].(node)
			for _, field := range reflect.VisibleFields(goType) {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if property, ok := properties[name].(node); ok {
					walk(path+"."+name, field.Type, property)
				} else if name != "" && name != "-" && name != "offsets" && field.Name != "Rule" { // these two are only in published parts
					t.Errorf("openapi.yaml lacks %s.%s", path, name)
				}
			}
		}
	}
	for name, reply := range map[string]any{"Status": Status{}, "Pods": Group{}, "Overview": overview{}, "Activity": activity{}, "Profiles": profilePage{}} {
		walk(name, reflect.TypeOf(reply), d.at("components", "schemas", name))
	}
}

// demoService is that of `weir demo --keep`.
func demoService(t *testing.T) (*demo.Live, *service.Service) {
	dir := t.TempDir()
	box := must(sandbox.Start(sandbox.Options{Dir: dir, FreePorts: true, Fleeting: true}))
	t.Cleanup(func() { _ = box.Close() })
	stage := must(demo.Set(t.Context(), dir, traffic.Source{}))
	e := box.Endpoints()
	live := must(stage.GoLive(t.Context(), box, dir))
	c := must(config.Load(stage.ConfigFile, config.Options{Sandbox: &config.Sandbox{Kafka: e.Kafka, Registry: e.Registry, BigQueryHTTP: e.BigQueryHTTP, BigQueryGRPC: e.BigQueryGRPC}}))
	return live, must(service.New(t.Context(), c, service.Options{Log: zap.NewNop()}))
}

func TestRealRepliesFitTheDescription(t *testing.T) {
	t.Parallel()
	live, running := demoService(t)
	d := describe()
	handler := Handler("test", running)
	urlOf := func(route string) string {
		return strings.Replace(route, "{name}", map[bool]string{true: "checkouts_paid", false: "shop-payments"}[strings.Contains(route, "checks")], 1)
	}
	expectAll := func(ready string) {
		for route := range d.at("paths") {
			d.expect(t, handler, route, urlOf(route), map[bool]string{true: ready, false: "200"}[route == "/readyz"])
		}
	}
	await := func(url string, texts ...string) {
		t.Helper()
		for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
			var body bytes.Buffer
			_ = json.Compact(&body, ask(handler, "localhost", url, "").Body.Bytes())
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body.String(), text) }) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s never has all of %q:\n%s", url, texts, &body)
			}
		}
	}
	expectAll("503") // before anything is known

	ctx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { live.Run(ctx, time.Hour, func(err error) { t.Error(err) }) })
	background.Go(func() { _ = running.Run(ctx) })
	await("/api/v1/overview", `"reason":"the record fails the rule`, `"passed":true`, `"version":1`)
	must(0, live.SetTrouble(ctx, true))
	await("/api/v1/overview", `"output":"shop_payments","table":`, `"refused":{"version":2`, `"trouble":{`)
	await("/api/v1/results/lag/shop-payments", `"kind":"lag"`)
	await("/api/v1/pipelines/shop-payments/failures", `"kind":"failure"`)
	expectAll("200")

	closed := newHTTPServer(loopback, Access{Closed: true}, standardLimits, handler, zap.NewNop()).Handler
	for route := range d.at("paths") {
		operation := d.at("paths", route, "get")
		if operation["security"] != nil {
			d.expect(t, closed, route, route, "200")
		} else {
			d.expect(t, closed, route, urlOf(route), "default")
		}
		parameters, _ := operation["parameters"].([]any)
		for _, each := range parameters {
			p := d.resolve(each.(node))
			good, hasGood := p["example"]
			if !hasGood {
				good, hasGood = p["schema"].(node)["default"]
			}
			if p["in"] == "path" {
				d.expect(t, handler, route, strings.Replace(route, "{name}", "nobody", 1), "404")
				continue
			}
			d.expect(t, handler, route, fmt.Sprintf("%s?%s=%v", urlOf(route), p["name"], good), "200")
			if hasGood {
				d.expect(t, handler, route, fmt.Sprintf("%s?%s=wrong", urlOf(route), p["name"]), "400")
			}
		}
	}

	must(0, live.SetTrouble(ctx, false))
	await("/api/v1/status", `"subject":"orders-for-couriers-value","version":1}`, `"group":"weir-shop-payments","state":"running"`)
}
