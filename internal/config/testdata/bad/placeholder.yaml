kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: events}
pipelines:
  - name: app
    format: json
    topic_pattern: (?P<team>.*)
    outputs:
      - table: raw_{taem}
      - table: raw_{region}

# Findings:
# weir.yaml:8:16: unknown placeholder "{taem}"; did you mean "team"? The known ones are {topic}, {type}, {team}
# weir.yaml:9:16: unknown placeholder "{region}"; name it under route, or as a (?P<name>...) group of topic_pattern. The known ones are {topic}, {type}, {team}
