kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: events}
pipelines:
  - name: app
    topics: [app]
    format: json
    outputs:
      - {table: a, columns: {drop: [thumbnail]}}

# Findings:
# weir.yaml:4:5: "dead_letters" is missing; a dead letter keeps its whole record, with the fields that columns.drop or columns.keep leaves out, and weir cannot tell whether those are secret. If they are not, add dead_letters: {table: weir_dead_letters} to the pipeline; if they are, name a table, topic or url that only the right people can read
