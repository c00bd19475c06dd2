pipelines:
  - outputs:
      - filter: a

# Findings:
# weir.yaml:1:1: "bigquery" is missing; tables need bigquery: {project: ..., dataset: ...}
# weir.yaml:1:1: "kafka" is missing; add kafka: {brokers: [host:9092]}, or pass --sandbox
# weir.yaml:2:5: "format" is missing; use protobuf, avro, json, text, bytes or csv
# weir.yaml:2:5: "name" is missing; it names the pipeline's consumer group and metrics
# weir.yaml:2:5: "topics" is missing; list them, or set topic_pattern
# weir.yaml:3:9: "table" is missing; name the table that this output writes, or its "topic"
