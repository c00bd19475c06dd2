# --sandbox supplies Kafka and BigQuery.
listen: 0.0.0.0:9464
# The page needs no token here: its records are made up, and the port is published on loopback only.
api: true
pipelines:
  - name: orders
    topics: [orders]
    format: protobuf
    schema: {file: /example/shop.proto, message: shop.Order}
    outputs: [{table: orders}]
    quality:
      max_age: 10m
      rules:
        - {name: has_total, expect: record.total_cents > 0}
