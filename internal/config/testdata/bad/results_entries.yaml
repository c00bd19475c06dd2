pipelines: [{name: p, kafka: {brokers: [localhost:9092]}, topics: [in], format: json}]
results:
  - {}
  - {log: false}
  - {log: true, url: file://out}
  - {url: file://out, retention: 7d}
  - {url: file://out}
  - {url: file://out/}
  - {topic: "a b"}
  - {topic: results, retention: 5m}
  - {tabel: quality}
  - {table: quality}
  - log

# Findings:
# weir.yaml:1:1: "bigquery" is missing; tables need bigquery: {project: ..., dataset: ...}
# weir.yaml:3:5: this entry names no destination; give it one of log, table, topic, elasticsearch or url
# weir.yaml:4:11: "log" can only be true; remove the entry to log no results
# weir.yaml:5:22: an entry names one destination; give "log" and "url" an entry each
# weir.yaml:6:34: "retention" is for a topic or a table; weir deletes nothing elsewhere, so set it at the destination
# weir.yaml:8:5: this destination is already in the list; remove one
# weir.yaml:9:13: "a b" is not a topic name; Kafka allows up to 249 letters, digits, dots, _ and -
# weir.yaml:10:13: a results topic is on the top-level cluster; add kafka: {brokers: [host:9092]}
# weir.yaml:10:33: "retention" must be at least 1h
# weir.yaml:11:6: unknown key "tabel"; did you mean "table"?
# weir.yaml:13:5: "results" needs a mapping here, not a single value
