checks:
  - name: places
    accuracy:
      source: {file: "hdfs:///seeds/*.parquet", key: [url]}
      target: {file: "hdfs://me:hunter2@namenode/seeds.csv", key: [url]}
  - name: collections
    accuracy:
      source: {mongo: {url: "mongodb://me:hunter@2@db", database: crawl, collection: pages}, key: [url]}
      target: {mongo: {database: crawl}, format: json, key: [url]}
  - name: tables
    accuracy:
      source: {table: "events.pages_{topic}", key: [url]}
      target: {table: events.pages, file: pages.csv, key: [url]}

# Findings:
# weir.yaml:1:1: "bigquery" is missing; tables need bigquery: {project: ..., dataset: ...}
# weir.yaml:4:22: "file" names no namenode; write hdfs://namenode:8020/path
# weir.yaml:5:22: "file" holds a password, which HDFS does not take; write hdfs://user@namenode:8020/path
# weir.yaml:8:29: "url" is no connection string; write mongodb://user:password@host:27017, with any @ : / ? in the password as %40 %3A %2F %3F
# weir.yaml:9:16: "collection" is missing; name the collection to read
# weir.yaml:9:16: "url" is missing; give one such as mongodb://db:27017, or url_file
# weir.yaml:9:50: "format" has no effect on a collection; remove it
# weir.yaml:12:23: a check's table takes no placeholders; name one table
# weir.yaml:13:23: a side takes "file" or "table", not both
