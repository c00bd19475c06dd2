# The checks of weir.yaml, with the seeds in HDFS and the responses in MongoDB. Run them with `weir check -c stores.yaml`.
kafka:
  brokers: [localhost:9092]

checks:
  - name: crawl_complete
    window: 1m
    accuracy:
      source: {topic: crawl-requests, format: json, key: [url], event_time: requested_at}
      target: &responses
        mongo: &pages {url: "${MONGO_URL}", database: crawl, collection: pages}
        key: [request_url]
        event_time: fetched_at
        filter: record.status < 500
      within: 2m
      min_matched: 0.99

  - name: crawl_fresh
    window: 1m
    sql:
      source: {mongo: *pages, event_time: fetched_at}
      query: |
        select count(*) as pages, median(delay) as median_seconds, percentile_disc(delay, 0.95) as p95_seconds,
               max(fetched) as newest_unix_seconds
        from (select unixepoch(fetched_at) as fetched, unixepoch(fetched_at) - unixepoch(requested_at) as delay from source)

  # The folder may hold any number of files, at any depth.
  - name: seeds_crawled
    accuracy:
      source: {file: "hdfs://${NAMENODE}/seeds", format: parquet, key: [url]}
      target: *responses
      min_matched: 1
