package griffin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// readEnvironment takes the job's window and its results' destinations. Of two environments, one is for streaming jobs.
func (j *job) readEnvironment(ctx context.Context) error {
	fitting := slices.Clone(j.environments)
	if len(fitting) > 1 {
		fitting = slices.DeleteFunc(fitting, func(e *File) bool { return (e.Spark.text("process.interval") != "") != j.streams() })
		if len(fitting) != 1 {
			return fmt.Errorf("it is not clear which environment is that of %s; name only one", j.path)
		}
	}
	j.environment = &File{}
	if len(fitting) == 1 {
		j.environment = fitting[0]
	}
	if j.streams() {
		millis, err := millisOf(j.environment.Spark.text("process.interval"))
		if err != nil {
			j.note(draft.Differs, "process.interval", "no environment gives it, so a window is 1m")
		}
		j.window = cmp.Or(draft.Duration(millis), "1m")
		j.note(draft.Differs, "process.type", "windows go by a record's Kafka timestamp, not by its arrival, and each has one final result")
	}
	for _, name := range j.Sinks {
		at := slices.IndexFunc(j.environment.Sinks, func(sink any) bool {
			s := settingsOf(sink)
			return strings.EqualFold(textOf(name), cmp.Or(s.text("name"), s.text("type")))
		})
		if at < 0 {
			j.note(draft.LeftOut, "sink "+textOf(name), "no environment file that was named has a sink of this name")
			continue
		}
		result, err := j.destination(settingsOf(j.environment.Sinks[at]))
		if err == nil {
			trial := draft.Item(key("name", "trial"), key("sql", "{source: {file: trial.csv}, query: select 1}"), draft.Mapping("results", draft.Item(result)))
			err = j.load(ctx, draft.Mapping("checks", trial))
		}
		if err != nil {
			j.note(draft.NotReproduced, "sink "+textOf(name), "%v", err)
		} else {
			j.results = append(j.results, draft.Item(result)...)
		}
	}
	return nil
}

func (j *job) destination(sink settings) (block, error) {
	options := settingsOf(sink["config"])
	switch strings.ToLower(sink.text("type")) {
	case "console", "log":
		return key("log", "true"), nil
	case "elasticsearch", "es", "http":
		return j.elasticsearch(options.text("api"))
	case "hdfs":
		place, err := placeOf(options.text("path"))
		if scheme, _, _ := strings.Cut(place, "://"); err == nil && slices.Contains([]string{"file", "gs", "s3"}, scheme) {
			j.note(draft.Differs, "sink path", "results are written in weir's layout; see docs/results.md")
			return key("url", draft.Scalar(place)), nil
		}
	}
	return nil, errors.New("weir writes results to its log, a topic, a table, Elasticsearch, gs://, s3:// or file://; add one of those under results")
}

func (j *job) elasticsearch(api string) (block, error) {
	u, err := url.Parse(api)
	if err != nil || u.Host == "" || u.User == nil && strings.Contains(api, "@") {
		return nil, errors.New("its api is no URL")
	}
	index, _, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	keys := slices.Concat(key("url", draft.Scalar(u.Scheme+"://"+u.Host)), key("index", draft.Scalar(index)))
	j.note(draft.Differs, "sink api", "results go to the index %s-check, through the bulk API", cmp.Or(index, "weir"))
	if u.User != nil {
		keys = slices.Concat(keys, key("username", "${ELASTICSEARCH_USERNAME}"), key("password", "${ELASTICSEARCH_PASSWORD}"))
		j.note(draft.ToDo, "sink api", "set ELASTICSEARCH_USERNAME and ELASTICSEARCH_PASSWORD to the credentials in it")
	}
	return draft.Mapping("elasticsearch", keys), nil
}

// readCluster keeps the first cluster that any job reads, since all of a config's checks share one.
func (j *job) readCluster(client settings) error {
	brokers, hasCredentials := draft.Brokers(cmp.Or(client.text("bootstrap.servers"), client.text("metadata.broker.list")))
	if hasCredentials || len(brokers) == 0 {
		return errors.New("bootstrap.servers is not a list of host:port")
	}
	cluster := key("brokers", draft.List(brokers))
	protocol := strings.ToUpper(client.text("security.protocol"))
	if strings.HasSuffix(protocol, "SSL") {
		var files block
		if location := client.text("ssl.truststore.location"); location != "" {
			file, advice := draft.TrustStore.ToPEM(location)
			files = key("ca_file", draft.Scalar(file))
			j.note(draft.ToDo, "ssl.truststore.location", "%s", advice)
		}
		if location := client.text("ssl.keystore.location"); location != "" {
			file, advice := draft.KeyStore.ToPEM(location)
			files = slices.Concat(files, key("cert_file", draft.Scalar(file)), key("key_file", draft.Scalar(file)))
			j.note(draft.ToDo, "ssl.keystore.location", "%s", advice)
		}
		if files == nil {
			cluster = append(cluster, key("tls", "true")...)
		}
		cluster = append(cluster, draft.Mapping("tls", files)...)
	}
	if strings.HasPrefix(protocol, "SASL") {
		mechanism := strings.ToUpper(client.text("sasl.mechanism"))
		if !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, mechanism) {
			return errors.New("sasl.mechanism is neither PLAIN nor SCRAM; take security.protocol out, and add kafka.sasl to the config")
		}
		cluster = append(cluster, draft.Mapping("sasl", key("mechanism", mechanism), key("username", "${KAFKA_USERNAME}"), key("password", "${KAFKA_PASSWORD}"))...)
		j.note(draft.ToDo, "sasl.jaas.config", "set KAFKA_USERNAME and KAFKA_PASSWORD to the credentials in it")
	}
	if j.kafka != nil && !j.kafka.SameAs(cluster) {
		return errors.New("it is on another Kafka cluster than an earlier source, and a config's checks share one")
	}
	j.kafka = cluster
	return nil
}
