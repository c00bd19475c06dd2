kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: events}
pipelines:
  - name: app
    topics: [app]
    format: protobuff
log: {level: loud}

# Findings:
# weir.yaml:6:13: "format" must be protobuf, avro, json, text, bytes or csv, not "protobuff"; did you mean "protobuf"?
# weir.yaml:7:14: "level" must be debug, info, warn or error, not "loud"
