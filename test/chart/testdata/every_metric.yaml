# The test fills in the words in capitals.
kafka: {brokers: ["BROKER"]}
registry: {url: "REGISTRY"}
bigquery: {project: acme, dataset: lake, emulator: {http: "HTTP", grpc: "GRPC"}}
listen: 127.0.0.1:0
pipelines:
  - name: healthy
    topics: [TOPIC]
    format: json
    outputs: [{table: events}]
    quality:
      contract: contract.yaml
      max_age: 1h
      rules: [{name: has_id, expect: has(record.id)}]
  - name: loaded
    topics: [TOPIC]
    format: json
    load: {staging: "gs://acme-weir", every: 1s}
    outputs: [{table: loaded}]
  # It has no offset, so its lag is unknown.
  - name: held
    topics: [TOPIC]
    start: committed
    format: avro
    outputs: [{topic: slice, subject: slice}]
    dead_letters: {topic: dead}
checks:
  - name: ids
    accuracy:
      source: {file: ids.jsonl, key: [id]}
      target: {file: ids.jsonl, key: [id]}
watch:
  - {group: billing}
  - {group: absent}
results:
  - {log: true}
