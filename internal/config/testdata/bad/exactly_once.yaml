kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: events}
pipelines:
  - name: by-type
    topics: [app]
    format: json
    delivery: exactly-once
    outputs: [{table: "app_{type}"}]
  - name: newer-group
    kafka: {brokers: [localhost:9092], group_protocol: consumer}
    topics: [app]
    format: json
    delivery: exactly-once

# Findings:
# weir.yaml:7:15: exactly-once is not possible here: {type} or route lets a partition feed any number of tables, and a commit can name only a few; use an output with a filter for each
# weir.yaml:13:15: exactly-once is not possible here: a member of such a group can give up a partition without being fenced; set kafka.group_protocol to classic
