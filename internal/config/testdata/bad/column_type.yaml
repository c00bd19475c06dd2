kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: events}
pipelines:
  - name: app
    topics: [app]
    format: json
    outputs:
      - table: t
        columns: {types: {a: timestmp, b..c: json}}

# Findings:
# weir.yaml:9:30: a column's type must be STRING, BYTES, INT64, FLOAT64, NUMERIC, BIGNUMERIC, BOOL, TIMESTAMP, DATETIME, DATE, TIME, JSON or GEOGRAPHY, not "TIMESTMP"; did you mean "TIMESTAMP"?
# weir.yaml:9:46: "b..c" is not a field's path; join names with single dots, as in customer.email
