kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: events}
registry: {url: "http://localhost:8081"}
pipelines:
  - {name: nowhere, topics: [a], format: json, load: {every: 5m}, outputs: [{table: a}]}
  - {name: amazon, topics: [b], format: json, load: {staging: "s3://acme"}, outputs: [{table: b}]}
  - {name: wildcard, topics: [c], format: json, load: {staging: "gs://acme/*"}, outputs: [{table: c}]}
  - {name: rare, topics: [d], format: json, load: {staging: "gs://acme", every: 25h}, outputs: [{table: d}]}
  - {name: often, topics: [e], format: json, load: {staging: "gs://acme", every: 30s}, outputs: [{table: e}]}
  - {name: first, topics: [f], format: json, load: {staging: "gs://acme", every: 1m}, outputs: [{table: shared}]}
  - {name: second, topics: [g], format: json, load: {staging: "gs://acme", every: 1m}, outputs: [{table: shared}]}
  - {name: mirror, topics: [h], format: json, load: {staging: "gs://acme"}, outputs: [{table: h, mode: upsert, primary_key: [id]}]}
  - {name: by-type, topics: [i], format: json, load: {staging: "gs://acme"}, outputs: [{table: "i_{type}"}]}
  - {name: slice, topics: [j], format: avro, load: {staging: "gs://acme"}, outputs: [{table: j}, {topic: slice, subject: slice}]}
  - {name: idle, topics: [k], format: json, load: {staging: "gs://acme"}}

# Findings:
# weir.yaml:5:48: "staging" is missing; name a bucket, as in gs://acme-weir/staging
# weir.yaml:6:63: "staging" must be gs://bucket or gs://bucket/prefix, since BigQuery loads from Cloud Storage
# weir.yaml:7:65: "staging" must be gs://bucket or gs://bucket/prefix, since BigQuery loads from Cloud Storage
# weir.yaml:8:81: "every" must be from 1m to 24h
# weir.yaml:9:82: table e would get 2880 load jobs a day, and BigQuery allows 1,500; make the interval longer, and at least 1m
# weir.yaml:11:83: table shared would get 2880 load jobs a day, and BigQuery allows 1,500; make the interval longer, and at least 1m
# weir.yaml:12:47: a load job only appends, so it cannot go with upserts; move those outputs to a pipeline without "load"
# weir.yaml:13:48: load jobs need exactly-once delivery, which is not possible here: {type} or route lets a partition feed any number of tables, and a commit can name only a few; use an output with a filter for each
# weir.yaml:14:46: a topic output cannot wait for load jobs; move it to a pipeline without "load"
# weir.yaml:15:45: "load" has no effect, since the pipeline writes no table; remove it
