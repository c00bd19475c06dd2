kafka: {brokers: [localhost:9092]}
bigquery: {project: acme-data, dataset: events}
pipelines:
  - name: orders
    topics: [orders]
    format: json
    root: event.data
    sensitive: {fields: [Data.email, event, email]}
    dead_letters: {table: private.dead}
    outputs:
      - table: orders
        columns: {types: {event.data.total: NUMERIC}}
  - name: lines
    topics: [lines]
    format: json
    root: lines[0]

# Findings:
# weir.yaml:8:26: paths start below the root "event.data", so none may start with "data"; name the fields inside it
# weir.yaml:8:38: paths start below the root "event.data", so none may start with "event"; name the fields inside it
# weir.yaml:12:45: paths start below the root "event.data", so none may start with "event"; name the fields inside it
# weir.yaml:16:11: "lines[0]" is not a field's path, which has no wildcard or index
