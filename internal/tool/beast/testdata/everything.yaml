kafka:
  brokers: [kafka-1:9093, kafka-2:9093]
  session_timeout: 10s
  tls:
    ca_file: /etc/kafka/truststore.pem
    cert_file: /etc/kafka/keystore.pem
    key_file: /etc/kafka/keystore.pem
  sasl:
    mechanism: SCRAM-SHA-512
    username: beast
    password_file: orders.kafka-password
bigquery:
  project: acme
  dataset: events
  location: EU
  dataset_labels:
    owner: data
  credentials_file: /var/bq-secret.json
log:
  level: warn
pipelines:
  - name: orders
    group: beast-orders
    topic_pattern: 'orders-.*'
    exclude_topics: ['(?:orders-test).*']
    start: earliest
    format: protobuf
    schema:
      url: https://stencil.example.com/v1/namespaces/acme/descriptors/shop/versions/latest
      headers_file:
        Authorization: orders.stencil-authorization
      message: com.acme.shop.Order
      refresh: 30m
    outputs:
      - table: orders
        values: beast
        evolve: true
        on_unmapped: drop
        partition_by:
          column: created_at
          expire_after: 90d
          require_filter: true
        labels:
          blank: ''
          team: shop
          tier: '007'
        metadata:
          namespace: kafka
    dead_letters:
      url: gs://acme-errors/beast/weir
