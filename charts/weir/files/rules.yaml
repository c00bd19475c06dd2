# weir's alerts, for a scrape job named weir. The chart's PrometheusRule is made from this file.
#
# The chart and the tests rewrite it, so:
#   - every selector has job="weir";
#   - a threshold that users may change stands alone on the last line;
#   - times are in minutes: 15m, or 15 * 60 beside a metric in seconds.
#
# Records that wait for a load job are not late until two intervals and five minutes have passed, since a rebalance can make them miss one.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: |
          absent(up{job="weir"}) or max by (namespace, job) (up{job="weir"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No process of {{ $labels.job }} answers."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirdown

      - alert: WeirRestarting
        expr: |
          max by (namespace, job, instance) (changes(process_start_time_seconds{job="weir"}[30m]))
          > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} keeps restarting."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirrestarting

      # The wait lets a rollout replace the pods that refuse a change which needs a restart.
      - alert: WeirReloadFailed
        expr: |
          min by (namespace, job) (weir_config_reload_success{job="weir"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot reload its config, and runs an older one."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirreloadfailed

      # A loss is often found at start, before the first scrape, and increase() cannot see that.
      - alert: WeirRecordsLost
        expr: |
          sum by (namespace, job, pipeline, topic) (
            increase(weir_records_lost_total{job="weir"}[60m]) > 0
            or
            max_over_time(weir_records_lost_total{job="weir"}[60m]) > 0
              unless last_over_time(weir_records_lost_total{job="weir"}[60m] offset 60m)
          )
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted records of {{ $labels.topic }} before {{ $labels.pipeline }} read them."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirrecordslost

      # A partition that is caught up has its topic's retention for headroom, however short that is.
      - alert: WeirHeadroomLow
        expr: |
          min by (namespace, job, pipeline, topic) (
            weir_retention_headroom_seconds{job="weir"} and weir_lag_seconds{job="weir"} > 5 * 60
              unless (
                weir_lag_seconds{job="weir"} < on (namespace, job, instance, pipeline) group_left () 2 * (weir_load_interval_seconds{job="weir"} > 0) + 5 * 60
                and weir_retention_headroom_seconds{job="weir"} > on (namespace, job, instance, pipeline) group_left () 2 * weir_load_interval_seconds{job="weir"}
              )
          )
          < 360 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} can lose records of {{ $labels.topic }} in {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirheadroomlow

      # A paused pipeline is behind on purpose. WeirHeadroomLow still guards it.
      - alert: WeirLagHigh
        expr: |
          max by (namespace, job, pipeline, topic) (
            weir_lag_seconds{job="weir"} unless on (namespace, job, pipeline) weir_paused{job="weir"} == 1
              unless weir_lag_seconds{job="weir"} < on (namespace, job, instance, pipeline) group_left () 2 * (weir_load_interval_seconds{job="weir"} > 0) + 5 * 60
          )
          > 15 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind on {{ $labels.topic }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirlaghigh

      # An unknown figure has no series. Nor has a pipeline of which no process has a partition.
      - alert: WeirLagUnknown
        expr: |
          group by (namespace, job, pipeline) (
            weir_lag_unknown{job="weir", figure!="catch_up_seconds"}
            or
            weir_buffered_bytes{job="weir"} unless on (namespace, job, pipeline) weir_lag_records{job="weir"}
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag or headroom of {{ $labels.pipeline }} is unknown, so its other alerts are blind."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirlagunknown

      - alert: WeirHeld
        expr: |
          max by (namespace, job, pipeline, output, error) (weir_held{job="weir"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} needs a person: {{ $labels.error }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirheld

      # Either an output stores nothing of what it was given, or nothing is read. Each process is judged alone.
      - alert: WeirStalled
        expr: |
          group by (namespace, job, pipeline, topic) (
            weir_records_in_flight{job="weir"} > 0
              unless rate(weir_rows_written_total{job="weir"}[5m]) + rate(weir_dead_letters_total{job="weir"}[5m]) > 0
            or
            weir_lag_records{job="weir"} > 0
              unless ignoring (partition) rate(weir_records_consumed_total{job="weir"}[5m]) > 0
              unless on (namespace, job, pipeline) weir_paused{job="weir"} == 1
              unless weir_lag_seconds{job="weir"} < on (namespace, job, instance, pipeline) group_left () 2 * (weir_load_interval_seconds{job="weir"} > 0) + 5 * 60
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Records of {{ $labels.topic }} are waiting, and {{ $labels.pipeline }} is not moving them."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirstalled

      # While Kafka is away weir cannot see new records, so lag does not rise.
      - alert: WeirRetrying
        expr: |
          sum by (namespace, job, pipeline, output, error) (increase(weir_errors_total{job="weir", class="passing", error=~"unavailable|quota"}[5m]))
          > 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} keeps retrying: {{ $labels.error }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirretrying

      - alert: WeirLoadJobsFailing
        expr: |
          group by (namespace, job, pipeline, table, result) (
            increase(weir_load_jobs_total{job="weir", result=~"failed|refused"}[60m]) > 0
            or
            max_over_time(weir_load_jobs_total{job="weir", result=~"failed|refused"}[60m]) > 0
              unless last_over_time(weir_load_jobs_total{job="weir"}[60m] offset 60m)
          )
        labels: {severity: warning}
        annotations:
          summary: "A load job of {{ $labels.pipeline }} for {{ $labels.table }} has ended as {{ $labels.result }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirloadjobsfailing

      # An error's series begins at its first count.
      - alert: WeirDataReplaced
        expr: |
          group by (namespace, job, pipeline, error) (
            increase(weir_errors_total{job="weir", class="passing", error=~"table-dropped|stream-lost|log-truncated|topic-recreated"}[60m]) > 0
            or
            max_over_time(weir_errors_total{job="weir", class="passing", error=~"table-dropped|stream-lost|log-truncated|topic-recreated"}[60m]) > 0
              unless last_over_time(weir_errors_total{job="weir"}[60m] offset 60m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} went on after {{ $labels.error }}, so rows may be missing or doubled."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirdatareplaced

      - alert: WeirDeadLetterRateHigh
        expr: |
          sum by (namespace, job, pipeline, output) (rate(weir_dead_letters_total{job="weir"}[15m]))
          /
          sum by (namespace, job, pipeline, output) (rate(weir_dead_letters_total{job="weir"}[15m]) + rate(weir_rows_written_total{job="weir"}[15m]))
          > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records for {{ $labels.output }} of {{ $labels.pipeline }} are dead letters."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirdeadletterratehigh

      - alert: WeirRescueRateHigh
        expr: |
          sum by (namespace, job, pipeline, output) (rate(weir_rows_unmapped_total{job="weir"}[15m]))
          /
          sum by (namespace, job, pipeline, output) (rate(weir_rows_written_total{job="weir"}[15m]))
          > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the rows in {{ $labels.output }} of {{ $labels.pipeline }} have data without a column."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirrescueratehigh

      - alert: WeirSchemaRefused
        expr: |
          max by (namespace, job, pipeline, output, error) (weir_output_schema_refused{job="weir"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.output }} of {{ $labels.pipeline }} cannot follow the latest version of its subject: {{ $labels.error }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirschemarefused

      # The least, since a process may have none of a topic's partitions.
      - alert: WeirDataStale
        expr: |
          min by (namespace, job, pipeline, topic) (weir_stale{job="weir"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The newest event of {{ $labels.topic }} in {{ $labels.pipeline }} is older than max_age."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirdatastale

      - alert: WeirDrift
        expr: |
          max by (namespace, job, pipeline, topic, measure) (weir_drift{job="weir"} - weir_drift_tentative{job="weir"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.measure }} of {{ $labels.topic }} in {{ $labels.pipeline }} has left its normal range."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirdrift

      # A rule for which a contract has a threshold is left to the next alert.
      - alert: WeirRuleFailing
        expr: |
          sum by (namespace, job, pipeline, topic, rule) (rate(weir_rule_failures_total{job="weir"}[15m]))
          / ignoring (rule) group_left
          sum by (namespace, job, pipeline, topic) (rate(weir_records_consumed_total{job="weir"}[15m]))
          > 0.01
          unless on (namespace, job, pipeline, topic, rule) weir_contract_breached{job="weir"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.topic }} fail the rule {{ $labels.rule }} of {{ $labels.pipeline }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirrulefailing

      # A pod that reads none of a topic's partitions sees old events and no rows, so all pods must agree on those two.
      - alert: WeirContractBreached
        expr: |
          min by (namespace, job, pipeline, topic, rule) (weir_contract_breached{job="weir", rule=~".*[.](latency|rowCount.*)"}) == 1
          or max by (namespace, job, pipeline, topic, rule) (weir_contract_breached{job="weir", rule!~".*[.](latency|rowCount.*)"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} in {{ $labels.pipeline }} does not meet {{ $labels.rule }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weircontractbreached

      # The ratio covers long windows, and the counter those that come and go between scrapes.
      - alert: WeirCheckFailing
        expr: |
          group by (namespace, job, check) (
            weir_check_matched_ratio{job="weir"} < weir_check_min_matched{job="weir"}
            or
            weir_check_passed{job="weir"} == 0
            or
            increase(weir_check_windows_total{job="weir", outcome=~"failed|error"}[15m]) > 0
          )
        labels: {severity: warning}
        annotations:
          summary: "A window of the check {{ $labels.check }} has failed."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weircheckfailing

      - alert: WeirCheckStuck
        expr: |
          max by (namespace, job, check) (weir_check_failing{job="weir"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The check {{ $labels.check }} cannot go on."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weircheckstuck

      - alert: WeirResultsFailing
        expr: |
          max by (namespace, job, destination) (weir_results_failing{job="weir"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Results do not reach {{ $labels.destination }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirresultsfailing

      - alert: WeirWatchRecordsLost
        expr: |
          max by (namespace, job, watch) (weir_watch_lost_records{job="weir"} or weir_watch_unknown{job="weir", reason="gap"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Data that {{ $labels.watch }} has not read is gone."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirwatchrecordslost

      - alert: WeirWatchHeadroomLow
        expr: |
          min by (namespace, job, watch) (
            weir_watch_retention_headroom_seconds{job="weir"} and weir_watch_lag_seconds{job="weir"} > 5 * 60
          )
          < 360 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.watch }} can lose data in {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirwatchheadroomlow

      - alert: WeirWatchLagHigh
        expr: |
          max by (namespace, job, watch) (weir_watch_lag_seconds{job="weir"})
          > 60 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.watch }} is {{ $value | humanizeDuration }} behind."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirwatchlaghigh

      - alert: WeirWatchUnknown
        expr: |
          group by (namespace, job, watch, reason) (weir_watch_unknown{job="weir", figure!="catch_up_seconds"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag or headroom of {{ $labels.watch }} is unknown: {{ $labels.reason }}."
          runbook_url: https://github.com/weir/weir/blob/main/docs/runbook.md#weirwatchunknown
