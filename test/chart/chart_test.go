//go:build interop

package chart

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/chart"

	"github.com/goccy/go-yaml"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	name        = "orders-weir"
	values      = "--values=testdata/values.yaml"
	everyOption = "--values=testdata/everything.yaml"
	pod         = "Deployment.template.spec"
	container   = pod + ".containers[0]"
	trigger     = "ScaledObject.triggers[0].metadata"
)

// at returns the value at a path that begins with an object's kind, or with "config". It is "" if there is none.
func at(t *testing.T, objects chart.Objects, path string) string {
	t.Helper()
	kind, rest, _ := strings.Cut(path, ".")
	text := objects.Get(t, "ConfigMap", name).Data["weir.yaml"]
	if kind != "config" {
		text = string(objects.Get(t, kind, name).Spec)
	}
	query, err := yaml.PathString("$." + rest)
	chart.Must(t, err)
	var value any
	if err = query.Read(strings.NewReader(text), &value); yaml.IsNotFoundNodeError(err) {
		return ""
	}
	chart.Must(t, err)
	return fmt.Sprint(value)
}

func TestLint(t *testing.T) {
	t.Parallel()
	chart.Run(t, "helm", "lint", "--strict", chart.Dir)
	chart.Run(t, "helm", "lint", "--strict", chart.Dir, values, everyOption)
}

func TestThePodDeliversAndShowsValuesOnlyForAToken(t *testing.T) {
	t.Parallel()
	for secret, codes := range map[string][2]int{"": {http.StatusNotFound, http.StatusNotFound}, "orders": {http.StatusUnauthorized, http.StatusOK}} {
		t.Run("token="+secret, func(t *testing.T) {
			t.Parallel()
			r, _ := chart.OnSandbox(t)
			release := chart.NewRelease(t, r)
			objects := chart.Render(t, "--values", release.Values, "--set", "token.existingSecret="+secret)
			release.ExpectWorks(t, objects.Get(t, "Deployment", name).Pod(t), objects, codes[0], codes[1])
		})
	}
}

func TestStaticMembershipGivesEachPodOfAStatefulSetItsName(t *testing.T) {
	t.Parallel()
	r, _ := chart.OnSandbox(t)
	release := chart.NewRelease(t, r)
	objects := chart.Render(t, "--values", release.Values, "--set", "staticMembership.enabled=true,rack.enabled=true")
	release.ExpectWorks(t, objects.Get(t, "StatefulSet", name).Pod(t), objects, http.StatusNotFound, http.StatusNotFound)
	groups, err := r.Admin.DescribeGroups(t.Context())
	chart.Must(t, err)
	var instances []string
	for _, group := range groups {
		for _, member := range group.Members {
			instances = append(instances, *cmp.Or(member.InstanceID, new("none")))
		}
	}
	if fmt.Sprint(instances) != "[weir-0]" {
		t.Errorf("the members are %v", instances)
	}
}

func TestEachExampleIsValidInThePod(t *testing.T) {
	t.Parallel()
	configs, err := filepath.Glob("../../examples/*/weir.yaml")
	chart.Must(t, err)
	chart.Must(t, rig.Want(len(configs) > 0, "there is no example"))
	for _, path := range configs {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			t.Parallel()
			dir := filepath.Dir(path)
			files := rig.Keys{}
			chart.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() && file != "weir.yaml" {
					files[file] = string(chart.Read(t, filepath.Join(dir, file)))
				}
				return err
			}))
			r := rig.On(t, "127.0.0.1:1") // validate dials nothing
			// As text, so that it is Helm that parses it.
			indented := r.WriteFile("values.yaml", "config:\n  "+strings.ReplaceAll(string(chart.Read(t, path)), "\n", "\n  "))
			objects := chart.Render(t, "--values", indented, "--values", chart.Write(t, rig.Keys{"schemas": rig.Keys{"files": files}}))
			objects.Get(t, "Deployment", name).Pod(t).Start(t, r, objects, "validate").ExpectExit(0)
		})
	}
}

func TestTheConfigComesThroughUnchanged(t *testing.T) {
	objects := chart.Render(t, values)
	path := filepath.Join(t.TempDir(), "weir.yaml")
	text := objects.Get(t, "ConfigMap", name).Data["weir.yaml"]
	chart.Must(t, os.WriteFile(path, []byte(text), 0o600))
	t.Setenv("KAFKA_PASSWORD", "secret")
	c, err := config.Load(path, config.Options{})
	chart.Must(t, err)

	const filter = `record.region == "EU" && record.note != "a b" && record.total > 100 && record.customer.country in ["DE", "FR", "NL"]`
	if o := c.Pipelines[0].Outputs[0]; o.Table != "{topic}" || o.Evolve || o.Filter != filter || c.Kafka.TLS == nil {
		t.Errorf("the config changed on its way through Helm:\n%s", text)
	}
	if want := "0.0.0.0:" + at(t, objects, container+".ports[0].containerPort"); c.Listen != want {
		t.Errorf("weir listens on %s, want %s", c.Listen, want)
	}
	got := at(t, objects, pod+".terminationGracePeriodSeconds")
	want := fmt.Sprint(c.Drain.Seconds() + 10)
	if got != want {
		t.Errorf("the grace period is %s, want %s for weir's default drain", got, want)
	}
	var kinds []string
	for _, o := range objects {
		kinds = append(kinds, o.Kind)
	}
	slices.Sort(kinds)
	if fmt.Sprint(kinds) != "[ConfigMap ConfigMap Deployment PodDisruptionBudget Service ServiceAccount]" {
		t.Errorf("the defaults make %v", kinds)
	}
}

func TestValuesReachTheirObjects(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("0", 64)
	const twoChecks = "config.checks[0].name=a,config.checks[1].name=b"
	for set, want := range map[string]map[string]string{
		"config.drain_timeout=1m30.5s,resources.limits.memory=1.5Gi,replicas=3,serviceAccount.create=false,image.digest=" + digest: {
			pod + ".terminationGracePeriodSeconds": "101",
			container + ".env[0].name":             "KAFKA_PASSWORD",
			"config.memory":                        "512MiB",
			"config.scratch":                       "",
			"Deployment.replicas":                  "3",
			pod + ".serviceAccountName":            "default",
			container + ".image":                   "weir@" + digest,
		},
		"resources.limits.memory=500000000,config.memory=300MiB,schemas.existingConfigMap=mine,nodeSelector.pool=big": {
			"config.memory": "300MiB",
			pod + ".volumes[0].projected.sources[0].configMap.name": "mine",
			pod + ".volumes[0].projected.sources[2].configMap.name": name,
			pod + ".nodeSelector.pool":                              "big",
		},
		"resources=null,token.existingSecret=t,config.api=false": {
			container + ".env[0].name": "KAFKA_PASSWORD",
			"config.memory":            "",
			"config.api":               "false",
		},
		"env[0].name=GOMEMLIMIT,env[0].value=1GiB,scratch.size=10Gi," + twoChecks: {
			container + ".env[0].value":                         "1GiB",
			"config.scratch.limit":                              "4096MiB",
			pod + ".volumes[1].emptyDir.sizeLimit":              "10Gi",
			container + ".resources.requests.ephemeral-storage": "10Gi",
		},
		"staticMembership.enabled=true,rack.enabled=true,keda.enabled=true,keda.authenticationRef=auth,config.pipelines[0].kafka.brokers={x:1},config.pipelines[0].kafka.rack=own": {
			"config.kafka.rack":         "${WEIR_RACK:-}",
			"config.pipelines[0].kafka": "map[brokers:[x:1] instance_id:${WEIR_INSTANCE_ID} rack:own]",
			"StatefulSet.template.spec.containers[0].env[2].valueFrom.fieldRef.fieldPath": "metadata.labels['topology.kubernetes.io/zone']",
			"StatefulSet.serviceName":          name,
			"ScaledObject.scaleTargetRef.kind": "StatefulSet",
		},
		"config.scratch.dir=/disk," + twoChecks: {
			"config.scratch": "map[dir:/disk]",
			container + ".resources.requests.ephemeral-storage": "",
		},
		"keda.enabled=true,config.kafka.sasl=null,keda.lagThreshold=2000000": {
			"Deployment.replicas":              "",
			"ScaledObject.scaleTargetRef.name": name,
			trigger:                            "map[bootstrapServers:kafka:9092 consumerGroup:weir-orders excludePersistentLag:true lagThreshold:2000000 offsetResetPolicy:earliest tls:enable topic:orders]",
		},
		"keda.enabled=true,keda.authenticationRef=auth,config.pipelines[0].load.staging=gs://acme-weir,config.pipelines[0].load.every=7m30s": {
			trigger + ".lagThreshold":         "23000000",
			trigger + ".excludePersistentLag": "false",
			"ScaledObject.advanced.horizontalPodAutoscalerConfig.behavior.scaleDown.stabilizationWindowSeconds": "900",
		},
		"keda.enabled=true,keda.authenticationRef=auth,config.pipelines[0].group=g,config.pipelines[0].start=latest,config.pipelines[0].topics={a,b},config.pipelines[0].kafka.brokers={x:1,y:2}": {
			trigger: "map[bootstrapServers:x:1,y:2 consumerGroup:g excludePersistentLag:true lagThreshold:500000 offsetResetPolicy:latest]",
			"ScaledObject.triggers[0].authenticationRef.name": "auth",
		},
	} {
		objects := chart.Render(t, values, "--set", set)
		for path, want := range want {
			if got := at(t, objects, path); got != want {
				t.Errorf("with %s, %s is %q, want %q", set, path, got, want)
			}
		}
	}
}

func TestThePodsRollExactlyForWhatWeirCannotReload(t *testing.T) {
	t.Parallel()
	const check = "config.checks[0].name=c,config.checks[0].sql.query=select 1,config.checks[0].sql.source.file=a.csv"
	const resultsTopic = "config.results[0].topic=results"
	path := filepath.Join(t.TempDir(), "weir.yaml")
	render := func(sets ...string) (deployment string, c *config.Config) {
		args := []string{values}
		for _, set := range sets {
			args = append(args, "--set", set)
		}
		objects := chart.Render(t, args...)
		chart.Must(t, os.WriteFile(path, []byte(objects.Get(t, "ConfigMap", name).Data["weir.yaml"]), 0o600))
		c, err := config.Load(path, config.Options{LookupEnv: func(string) (string, bool) { return "secret", true }})
		chart.Must(t, err)
		return string(objects.Get(t, "Deployment", name).Spec), c
	}
	for _, each := range []struct {
		base, change string
		rolls        bool
	}{
		{check, `schemas.files.shop\.proto=changed`, false},
		{check, "config.pipelines[0].paused=true", false},
		{check, "config.watch[0].group=billing", false},
		{check, "config.checks[0].sql.query=select 2", false},
		{check, "config.kafka.session_timeout=30s", false},
		{resultsTopic, "config.kafka.session_timeout=30s", true},
		{check, "config.checks[0].results[0].topic=results", true},
		{check, resultsTopic, true},
		{check, "config.log.level=debug", true},
		{check, "config.memory=100MiB", true},
		{check, "config.drain_timeout=1m", true},
		{check, "config.bigquery.dataset=other", true},
		{check, "token.existingSecret=other", true},
	} {
		before, running := render(each.base)
		after, changed := render(each.base, each.change)
		refusal := changed.RequireReloadable(running)
		if rolls := before != after; rolls != each.rolls || rolls != (refusal != nil) {
			t.Errorf("with %s, the pods roll: %v, want %v; weir says %v", each.change, rolls, each.rolls, refusal)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{
		"config.kafka.instance_id=weir":        "set staticMembership.enabled",
		"replicaCount=2":                       "replicaCount",
		"config.pipelines=null":                "config has no pipelines",
		"config.drain_timeout=soon":            "literal duration",
		"resources.limits.memory=512m":         "literal size",
		"resources.limits.memory=64Mi":         "at least 128Mi",
		"config.memory=1GiB":                   "over two thirds",
		"config.api=true":                      "needs a token",
		"config.token=":                        "token.existingSecret",
		`schemas.files.weir\.yaml=x`:           "weir.yaml",
		"keda.enabled=true":                    "keda.authenticationRef",
		"keda.enabled=true,keda.minReplicas=9": "over keda.maxReplicas",
		"keda.enabled=true,keda.authenticationRef=a,config.kafka.brokers[0]=${B}": "keda.metadata.bootstrapServers",
		"config.checks[0].name=a,config.scratch.limit=5GiB":                       "raise scratch.size",
		"prometheusRule.enabled=true,prometheusRule.alerts.WeirLag.for=1m":        "no alert is named WeirLag",
		"prometheusRule.enabled=true,prometheusRule.alerts.WeirHeld.threshold=1":  "WeirHeld has no threshold",
	} {
		output, err := chart.Command(t, "helm", "template", chart.Dir, values, "--set", set).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("with %s: %v, want a refusal with %q:\n%.500s", set, err, want, output)
		}
	}
}

func TestTheSchemaRefusesUnknownKeysWhereverItNamesKeys(t *testing.T) {
	var walk func(path string, schema any)
	walk = func(path string, schema any) {
		node, _ := schema.(map[string]any)
		if node["properties"] != nil && node["additionalProperties"] != false {
			t.Errorf("%s takes unknown keys", path)
		}
		for key, child := range node {
			walk(path+"/"+key, child)
		}
	}
	var schema any
	chart.Must(t, json.Unmarshal(chart.Read(t, chart.Dir+"/values.schema.json"), &schema))
	walk("#", schema)
}
