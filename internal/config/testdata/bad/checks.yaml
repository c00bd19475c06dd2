kafka: {brokers: [localhost:9092]}
scratch: {limit: 1KiB}
checks:
  - name: neither
  - name: both
    accuracy: {source: {file: a.csv, key: [id]}, target: {file: b.csv, key: [id]}}
    sql: {source: {file: a.csv}, query: select 1}
  - name: keys
    window: 10ms
    accuracy:
      source: {topic: a, format: csv, key: [id, day]}
      target: {topic: b, format: avro, key: [id]}
      min_matched: 99
  - name: keys
    accuracy:
      source: {topic: a, file: a.csv}
      min_matched: 99%
  - name: files
    accuracy:
      source: {file: a.txt, key: [id], time_unit: s}
      target: {file: "ftp://host/b.csv", key: [id]}
  - name: query
    group: weir-check-files
    sql: {source: {file: a.avro, key: [id], csv: {delimiter: tab}}}

# Findings:
# weir.yaml:2:18: "limit" must be at least 1MiB
# weir.yaml:4:5: "accuracy" is missing; add it, or "sql"
# weir.yaml:7:5: a check takes "accuracy" or "sql", not both; make it two checks
# weir.yaml:9:13: "window" must be at least 100ms
# weir.yaml:11:34: csv records need the names of their cells; add csv: {columns: [id, name]}
# weir.yaml:12:34: avro records need a schema; add schema: {file: ...}, or a registry
# weir.yaml:12:40: the source's key has 2 parts and the target's has 1; they are compared in order, so list as many
# weir.yaml:13:20: "min_matched" is a share from 0 to 1; write 99% as 0.99
# weir.yaml:14:11: the check at line 8 is also named "keys"; rename one
# weir.yaml:15:5: "target" is missing; give it a topic, a file, a table or mongo
# weir.yaml:16:7: "key" is missing; list the fields that tell one record from another
# weir.yaml:16:32: a side takes "topic" or "file", not both
# weir.yaml:17:20: "min_matched" must be a number such as 0.99, not "99%"
# weir.yaml:20:7: "format" is missing; the file's name does not tell it; use json, avro, csv or parquet
# weir.yaml:20:51: "time_unit" is the unit of "event_time"; name that field, or remove this
# weir.yaml:21:22: "file" must start with file://, gs:// or s3://
# weir.yaml:23:12: another check or a pipeline also uses the group "weir-check-files"; give each its own
# weir.yaml:24:5: "query" is missing; write one, such as select count(*) as total from source
# weir.yaml:24:34: "key" has no effect on a SQL check; remove it
# weir.yaml:24:45: "csv" has no effect on avro records; remove it
