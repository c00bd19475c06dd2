kafka: {brokers: [localhost:9092], session_timeout: 45ms}
pipelines:
  - {name: a, topics: [a], format: json}
  - {name: b, topics: [b], format: json, kafka: {brokers: [localhost:9092], session_timeout: 30d}}
