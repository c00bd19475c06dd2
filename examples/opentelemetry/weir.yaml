# Trace batches from the OpenTelemetry Collector's Kafka exporter (otlp_proto), as a row for each span.
kafka:
  brokers: [localhost:9092]
bigquery:
  project: acme
  dataset: telemetry
pipelines:
  - name: spans
    topics: [otlp_spans]
    format: protobuf
    schema: {file: traces.proto, message: otlp.TracesData}
    dead_letters: {table: dead_spans}
    outputs:
      - table: spans
        unnest: resource_spans.scope_spans.spans
        filter: has(record.resource_spans.scope_spans.spans)
        columns:
          drop: [resource_spans] # the columns below are all that is stored
          add:
            service: record.resource_spans.resource.attributes.filter(a, a.key == "service.name")[0].value.string_value
            trace_id: hex(record.resource_spans.scope_spans.spans.trace_id)
            span_id: hex(record.resource_spans.scope_spans.spans.span_id)
            parent_span_id: hex(record.resource_spans.scope_spans.spans.parent_span_id)
            name: record.resource_spans.scope_spans.spans.name
            kind: record.resource_spans.scope_spans.spans.kind
            start_time: record.resource_spans.scope_spans.spans.start_time_unix_nano
            end_time: record.resource_spans.scope_spans.spans.end_time_unix_nano
            status: record.resource_spans.scope_spans.spans.status
            attributes: record.resource_spans.scope_spans.spans.attributes
          types:
            start_time: {type: TIMESTAMP, unit: ns}
            end_time: {type: TIMESTAMP, unit: ns}
        partition_by: {column: start_time}
        cluster_by: [service, trace_id]
