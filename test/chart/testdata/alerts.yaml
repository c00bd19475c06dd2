# Cases for promtool, by alert. A series has a value each minute, in promtool's notation.
# `firing` has the labels of all that fires at some times. The test adds job="weir" to both.

WeirDown:
  - name: one process is enough
    series:
      'up{instance="a"}': "0x30"
      'up{instance="b"}': "1x9 0x9 1x10"
    firing: {9m: [], 14m: [], 15m: [''], 20m: []}
  - name: the targets are gone
    series:
      'up{instance="a"}': "1x4 stale"
    firing: {9m: [], 10m: ['']}

WeirRestarting:
  - name: the third restart in half an hour
    series:
      'process_start_time_seconds{instance="a"}': "1 1 2 2 3 3 4x40"
    firing: {5m: [], 6m: ['instance="a"'], 40m: []}

WeirReloadFailed:
  - name: one pod goes on refusing its config
    series:
      'weir_config_reload_success{instance="a"}': "1x30"
      'weir_config_reload_success{instance="b"}': "1x4 0x14 1x9"
    firing: {14m: [], 15m: [""], 21m: []}
  - name: a rollout replaces the pod that refuses it
    series:
      'weir_config_reload_success{instance="old"}': "1x4 0x3 stale"
      'weir_config_reload_success{instance="new"}': "_x6 1x20"
    firing: {20m: []}

WeirRecordsLost:
  - name: a loss while running
    series:
      'weir_records_lost_total{pipeline="p", topic="t"}': "0x69 5x70"
    firing: {69m: [], 70m: ['pipeline="p", topic="t"'], 125m: ['pipeline="p", topic="t"'], 135m: []}
  - name: a loss before the first scrape, by a pod that then goes
    series:
      'weir_records_lost_total{pipeline="p", topic="t"}': "_x5 5x3 stale"
    firing: {4m: [], 5m: ['pipeline="p", topic="t"'], 30m: ['pipeline="p", topic="t"'], 75m: []}
  - name: an old loss does not come back after a gap in the scrapes
    series:
      'weir_records_lost_total{pipeline="p", topic="t"}': "5x69 _x20 5x60"
    firing: {65m: [], 95m: [], 140m: []}

WeirHeadroomLow:
  - name: records wait for a load job, with time to spare or without
    series:
      'weir_load_interval_seconds{pipeline="p"}': "1800x30"
      'weir_lag_seconds{pipeline="p", topic="t", partition="0"}': "1500x30"
      'weir_retention_headroom_seconds{pipeline="p", topic="t", partition="0"}': "7200x14 3000x15"
    firing: {14m: [], 21m: ['pipeline="p", topic="t"']}
  - name: behind, and under six hours
    series:
      'weir_retention_headroom_seconds{pipeline="p", topic="t", partition="0"}': "22200-60x30"
      'weir_lag_seconds{pipeline="p", topic="t", partition="0"}': "600+60x30"
    firing: {15m: [], 16m: ['pipeline="p", topic="t"']}
  - name: a short retention, caught up, beside a backlog that never expires
    series:
      'weir_retention_headroom_seconds{pipeline="p", topic="t", partition="0"}': "3600x10"
      'weir_lag_seconds{pipeline="p", topic="t", partition="0"}': "0x10"
      'weir_retention_headroom_seconds{pipeline="p", topic="t", partition="1"}': "+Inf _ _ _ +Inf _ _ _ +Inf"
      'weir_lag_seconds{pipeline="p", topic="t", partition="1"}': "9000x10"
    firing: {10m: []}

WeirLagHigh:
  - name: not before two load jobs have been missed
    series:
      'weir_load_interval_seconds{pipeline="p"}': "1800x80"
      'weir_lag_seconds{pipeline="p", topic="t", partition="0"}': "0+60x80"
    firing: {69m: [], 71m: ['pipeline="p", topic="t"']}
  - name: not while the pipeline is paused
    series:
      'weir_lag_seconds{pipeline="p", topic="t", partition="0"}': "2000x30"
      'weir_paused{pipeline="p"}': "1x19 0x10"
    firing: {19m: [], 26m: ['pipeline="p", topic="t"']}
  - name: the worst partition counts, also when it moves to another pod
    series:
      'weir_lag_seconds{pipeline="p", topic="t", partition="0"}': "0x30"
      'weir_lag_seconds{pipeline="p", topic="t", partition="1", instance="a"}': "0+60x17 stale"
      'weir_lag_seconds{pipeline="p", topic="t", partition="1", instance="b"}': "_x18 1080+60x5 0x5"
    firing: {20m: [], 21m: ['pipeline="p", topic="t"'], 24m: []}

WeirLagUnknown:
  - name: headroom is unknown
    series:
      'weir_buffered_bytes{pipeline="p"}': "0x30"
      'weir_lag_records{pipeline="p", topic="t", partition="0"}': "0x30"
      'weir_lag_unknown{pipeline="p", figure="headroom_seconds", reason="permission-denied"}': "1x19 stale"
    firing: {14m: [], 15m: ['pipeline="p"'], 20m: []}
  - name: no process has a partition
    series:
      'weir_buffered_bytes{pipeline="p"}': "0x30"
    firing: {14m: [], 15m: ['pipeline="p"']}
  - name: an idle pod, and no rate yet
    series:
      'weir_buffered_bytes{pipeline="p", instance="idle"}': "0x30"
      'weir_lag_records{pipeline="p", topic="t", partition="0", instance="a"}': "0x30"
      'weir_lag_unknown{pipeline="p", figure="catch_up_seconds", reason="no-rate-yet"}': "1x30"
    firing: {30m: []}

WeirHeld:
  - name: a hold comes and goes
    series:
      'weir_held{pipeline="p", output="o"}': "0x9 stale _x9 0x9"
      'weir_held{pipeline="p", output="o", error="permission-denied"}': "_x10 1x9 stale"
    firing: {9m: [], 14m: [], 15m: ['pipeline="p", output="o", error="permission-denied"'], 20m: []}

WeirLoadJobsFailing:
  - name: a job is refused among many that succeed
    series:
      'weir_load_jobs_total{pipeline="p", table="a", result="succeeded"}': "0+1x160"
      'weir_load_jobs_total{pipeline="p", table="a", result="refused"}': "0x79 1x80"
    firing: {79m: [], 81m: ['pipeline="p", table="a", result="refused"'], 150m: []}
  - name: a pod's first job fails
    series:
      'weir_load_jobs_total{pipeline="p", table="a", result="failed"}': "_x5 1x100"
    firing: {6m: ['pipeline="p", table="a", result="failed"'], 70m: []}

WeirStalled:
  - name: a quiet topic's last records wait for their load job
    series:
      'weir_load_interval_seconds{pipeline="p"}': "1800x80"
      'weir_records_consumed_total{pipeline="p", topic="t"}': "7x80"
      'weir_lag_records{pipeline="p", topic="t", partition="0"}': "5x80"
      'weir_lag_seconds{pipeline="p", topic="t", partition="0"}': "0+60x80"
    firing: {69m: [], 71m: ['pipeline="p", topic="t"']}
  - name: not while the pipeline is paused
    series:
      'weir_records_consumed_total{pipeline="p", topic="t"}': "0x30"
      'weir_lag_records{pipeline="p", topic="t", partition="0"}': "5x30"
      'weir_paused{pipeline="p"}': "1x19 0x10"
    firing: {19m: [], 26m: ['pipeline="p", topic="t"']}
  - name: reading goes on, and one of two outputs stores nothing
    series:
      'weir_records_consumed_total{pipeline="p", topic="t"}': "0+10x30"
      'weir_lag_records{pipeline="p", topic="t", partition="0"}': "5x30"
      'weir_records_in_flight{pipeline="p", topic="t", output="o"}': "5x30"
      'weir_rows_written_total{pipeline="p", topic="t", output="o"}': "0+10x5 50x14 200+10x9"
      'weir_dead_letters_total{pipeline="p", topic="t", output="o"}': "0x30"
      'weir_rows_written_total{pipeline="p", topic="t", output="other"}': "0+10x30"
    firing: {13m: [], 16m: ['pipeline="p", topic="t"'], 22m: []}
  - name: one pod reads nothing
    series:
      'weir_records_consumed_total{pipeline="p", topic="t", instance="a"}': "7x10"
      'weir_lag_records{pipeline="p", topic="t", partition="0", instance="a"}': "5x10"
      'weir_records_consumed_total{pipeline="p", topic="t", instance="b"}': "0+10x10"
    firing: {4m: [], 6m: ['pipeline="p", topic="t"']}
  - name: an idle topic
    series:
      'weir_records_consumed_total{pipeline="p", topic="t"}': "7x15"
      'weir_lag_records{pipeline="p", topic="t", partition="0"}': "0x15"
      'weir_records_in_flight{pipeline="p", topic="t", output="o"}': "0x15"
      'weir_rows_written_total{pipeline="p", topic="t", output="o"}': "7x15"
      'weir_dead_letters_total{pipeline="p", topic="t", output="o"}': "0x15"
    firing: {15m: []}
  - name: only dead letters move
    series:
      'weir_records_in_flight{pipeline="p", topic="t", output="o"}': "5x15"
      'weir_rows_written_total{pipeline="p", topic="t", output="o"}': "0x15"
      'weir_dead_letters_total{pipeline="p", topic="t", output="o"}': "0+1x15"
    firing: {15m: []}

WeirRetrying:
  - name: an outage
    series:
      'weir_errors_total{pipeline="p", class="passing", error="unavailable"}': "0+12x19 240x10"
    firing: {10m: [], 12m: ['pipeline="p", error="unavailable"'], 27m: []}
  - name: a retry now and then, and many bad records
    series:
      'weir_errors_total{pipeline="p", class="passing", error="quota"}': "0+0.3x20"
      'weir_errors_total{pipeline="p", class="bad-record", error="undecodable"}': "0+99x20"
    firing: {20m: []}

WeirDataReplaced:
  - name: the first time, and the second
    series:
      'weir_errors_total{pipeline="p", error="table-dropped", class="passing"}': "_x5 1x69 2x5"
    firing: {4m: [], 5m: ['pipeline="p", error="table-dropped"'], 70m: [], 75m: ['pipeline="p", error="table-dropped"']}
  - name: a first start
    series:
      'weir_errors_total{pipeline="p", class="passing", error="fresh-start"}': "3x5"
    firing: {5m: []}

WeirDeadLetterRateHigh:
  - name: two in a hundred
    series:
      'weir_dead_letters_total{pipeline="p", topic="t", output="o"}': "0+2x10"
      'weir_rows_written_total{pipeline="p", topic="t", output="o"}': "0+98x10"
    firing: {5m: [], 6m: ['pipeline="p", output="o"']}
  - name: every record
    series:
      'weir_dead_letters_total{pipeline="p", topic="t", output="o"}': "0+2x10"
      'weir_rows_written_total{pipeline="p", topic="t", output="o"}': "0x10"
    firing: {6m: ['pipeline="p", output="o"']}
  - name: one in a thousand, and then no traffic
    series:
      'weir_dead_letters_total{pipeline="p", topic="t", output="o"}': "0+1x9 9x25"
      'weir_rows_written_total{pipeline="p", topic="t", output="o"}': "0+999x9 8991x25"
    firing: {9m: [], 35m: []}

WeirRescueRateHigh:
  - name: one in a thousand, and then one in ten
    series:
      'weir_rows_unmapped_total{pipeline="p", topic="t", output="o"}': "0+1x19 100+100x25"
      'weir_rows_written_total{pipeline="p", topic="t", output="o"}': "0+1000x45"
    firing: {19m: [], 30m: [], 40m: ['pipeline="p", output="o"']}

WeirSchemaRefused:
  - name: a version is refused
    series:
      'weir_output_schema_refused{pipeline="p", output="o"}': "0x19 stale"
      'weir_output_schema_refused{pipeline="p", output="o", error="forbidden-field"}': "_x20 1x20"
    firing: {19m: [], 34m: [], 35m: ['pipeline="p", output="o", error="forbidden-field"']}

WeirDataStale:
  - name: an idle pod is always stale
    series:
      'weir_stale{pipeline="p", topic="t", instance="idle"}': "1x30"
      'weir_stale{pipeline="p", topic="t", instance="a"}': "0x9 1x9 0x9"
    firing: {9m: [], 14m: [], 15m: ['pipeline="p", topic="t"'], 20m: []}

WeirDrift:
  - name: a blip, and then a break that lasts
    series:
      'weir_drift{pipeline="p", topic="t", measure="null_rate"}': "1x5 0x3 2x19 0x5"
      'weir_drift_tentative{pipeline="p", topic="t", measure="null_rate"}': "0x35"
    firing: {5m: [], 24m: [], 25m: ['pipeline="p", topic="t", measure="null_rate"'], 31m: []}
  - name: the week is still being learned
    series:
      'weir_drift{pipeline="p", topic="t", measure="volume"}': "1x30"
      'weir_drift_tentative{pipeline="p", topic="t", measure="volume"}': "1x30"
    firing: {30m: []}

WeirRuleFailing:
  - name: one rule of two
    series:
      'weir_rule_failures_total{pipeline="p", topic="t", rule="often"}': "0+50x10"
      'weir_rule_failures_total{pipeline="p", topic="t", rule="seldom"}': "0+1x10"
      'weir_records_consumed_total{pipeline="p", topic="t"}': "0+1000x10"
    firing: {5m: [], 6m: ['pipeline="p", topic="t", rule="often"']}
  - name: within a contract's threshold
    series:
      'weir_rule_failures_total{pipeline="p", topic="t", rule="nulls"}': "0+50x10"
      'weir_contract_breached{pipeline="p", topic="t", rule="nulls"}': "0x10"
      'weir_records_consumed_total{pipeline="p", topic="t"}': "0+1000x10"
    firing: {10m: []}

WeirContractBreached:
  - name: for ten minutes, beside an idle pod
    series:
      'weir_contract_breached{pipeline="p", topic="t", rule="contract.latency", instance="idle"}': "1x30"
      'weir_contract_breached{pipeline="p", topic="t", rule="contract.latency", instance="a"}': "0x9 1x9 0x9"
    firing: {9m: [], 14m: [], 15m: ['pipeline="p", topic="t", rule="contract.latency"'], 20m: []}
  - name: a threshold in one pod of two
    series:
      'weir_contract_breached{pipeline="p", topic="t", rule="contract.a.nullValues", instance="a"}': "1x10"
      'weir_contract_breached{pipeline="p", topic="t", rule="contract.a.nullValues", instance="b"}': "0x10"
    firing: {4m: [], 5m: ['pipeline="p", topic="t", rule="contract.a.nullValues"']}

WeirCheckFailing:
  - name: under the minimum
    series:
      'weir_check_matched_ratio{check="c"}': "0.99x4 0.5x4 1x4"
      'weir_check_min_matched{check="c"}': "0.99x15"
    firing: {4m: [], 5m: ['check="c"'], 10m: []}
  - name: an expectation stays unmet
    series:
      'weir_check_passed{check="c"}': "1x4 0x24 1x4"
    firing: {4m: [], 5m: ['check="c"'], 28m: ['check="c"'], 31m: []}
  - name: a query fails
    series:
      'weir_check_windows_total{check="c", outcome="passed"}': "0+1x30"
      'weir_check_windows_total{check="c", outcome="error"}': "0x4 1x25"
    firing: {4m: [], 5m: ['check="c"'], 25m: []}

WeirCheckStuck:
  - name: its owner cannot go on
    series:
      'weir_check_failing{check="c", instance="a"}': "0x14 1x14"
      'weir_check_failing{check="c", instance="b"}': "0x29"
    firing: {14m: [], 24m: [], 25m: ['check="c"']}

WeirResultsFailing:
  - name: a destination is down
    series:
      'weir_results_failing{destination="d"}': "0x19 1x19"
    firing: {19m: [], 34m: [], 35m: ['destination="d"']}

WeirWatchRecordsLost:
  - name: a group
    series:
      'weir_watch_lost_records{watch="w"}': "0x4 9x4"
    firing: {4m: [], 5m: ['watch="w"']}
  - name: a Delta log
    series:
      'weir_watch_unknown{watch="w", figure="all", reason="unavailable"}': "1x4 stale"
      'weir_watch_unknown{watch="w", figure="all", reason="gap"}': "_x5 1x4"
    firing: {4m: [], 5m: ['watch="w"']}

WeirWatchHeadroomLow:
  - name: caught up, and then behind
    series:
      'weir_watch_retention_headroom_seconds{watch="w"}': "3600x20"
      'weir_watch_lag_seconds{watch="w"}': "0x9 600x10"
    firing: {14m: [], 15m: ['watch="w"']}
  - name: it never expires
    series:
      'weir_watch_retention_headroom_seconds{watch="w"}': "+Inf _ _ _ +Inf _ _ _ +Inf"
      'weir_watch_lag_seconds{watch="w"}': "9000x10"
    firing: {10m: []}

WeirWatchLagHigh:
  - name: over an hour
    series:
      'weir_watch_lag_seconds{watch="w"}': "3000+60x20"
    firing: {15m: [], 16m: ['watch="w"']}

WeirWatchUnknown:
  - name: the group is gone
    series:
      'weir_watch_unknown{watch="w", figure="catch_up_seconds", reason="no-rate-yet"}': "1x40"
      'weir_watch_unknown{watch="w", figure="all", reason="no-group"}': "_x20 1x20"
    firing: {19m: [], 34m: [], 35m: ['watch="w", reason="no-group"']}
