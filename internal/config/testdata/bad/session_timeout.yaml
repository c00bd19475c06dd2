kafka: {brokers: [localhost:9092], session_timeout: 45ms}
pipelines:
  - {name: a, topics: [a], format: json}
  - {name: b, topics: [b], format: json, kafka: {brokers: [localhost:9092], session_timeout: 30d}}

# Findings:
# weir.yaml:1:53: "session_timeout" is 45ms, and must be from 100ms to 24d; by default, brokers allow 6s to 30m
# weir.yaml:4:94: "session_timeout" is 720h0m0s, and must be from 100ms to 24d; by default, brokers allow 6s to 30m
