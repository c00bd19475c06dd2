kafka: {brokers: [localhost:9092]}
bigquery: {project: acme-data, dataset: events}
pipelines:
  - {name: a, topics: [a], format: csv}
  - {name: b, topics: [b], format: csv, csv: {columns: [id, ID], delimiter: ";"}}
  - {name: c, topics: [c], format: text, csv: {columns: [id]}, schema: {file: c.json}}

# Findings:
# weir.yaml:4:36: csv records need the names of their cells; add csv: {columns: [id, name]}
# weir.yaml:5:61: the column "ID" is listed twice
# weir.yaml:5:77: "delimiter" must be comma, semicolon, tab or pipe, not ";"
# weir.yaml:6:42: "csv" needs format: csv; remove it
# weir.yaml:6:64: "schema" has no effect on text records; remove it
