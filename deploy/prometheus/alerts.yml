# Alert rules for sidereal; docs/monitoring.md says how to load them.
#
# Scrape all processes of one deployment, standbys too, under one Prometheus job whose name contains "sidereal".
groups:
  - name: sidereal
    rules:
      - alert: SiderealDown
        expr: up{job=~".*sidereal.*"} == 0 or absent(up{job=~".*sidereal.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ with $labels.instance }}sidereal at {{ . }} does not answer{{ else }}No sidereal is being scraped{{ end }}'
          runbook: docs/runbook.md#siderealdown

      # A job that was removed on purpose raises this for up to an hour.
      - alert: SiderealJobAbsent
        expr: |
          (
            group by (job, job_name) (last_over_time(sidereal_job_shards[1h]))
            unless group by (job, job_name) (sidereal_job_shards)
          ) or (
            count by (job, job_name) (group by (job, job_name, shard) (sidereal_job_shards))
            < max by (job, job_name) (sidereal_job_shards)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No process runs {{ $labels.job_name }}, or one of its shards'
          runbook: docs/runbook.md#siderealjobabsent

      - alert: SiderealJobHasNoOwner
        expr: sum by (job, job_name, shard) (sidereal_job_state{state!~"starting|standby"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'Every process with {{ $labels.job_name }} is starting or standing by'
          runbook: docs/runbook.md#siderealjobhasnoowner

      - alert: SiderealJobStopped
        expr: sidereal_job_state{state="stopped"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.job_name }} has stopped; run: sidereal status {{ $labels.instance }}'
          runbook: docs/runbook.md#siderealjobstopped

      - alert: SiderealTableStopped
        expr: sidereal_job_stopped_topics > 0 unless ignoring (state) sidereal_job_state{state="stopped"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'An error has stopped {{ $value }} of the topics of {{ $labels.job_name }}; run: sidereal status {{ $labels.instance }}'
          runbook: docs/runbook.md#siderealtablestopped

      - alert: SiderealJobRetrying
        expr: sidereal_job_state{state="retrying"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.job_name }} is waiting for a server; run: sidereal status {{ $labels.instance }}'
          runbook: docs/runbook.md#siderealjobretrying

      - alert: SiderealStuck
        expr: sidereal_stuck_loops > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'sidereal at {{ $labels.instance }} hangs, and needs a restart'
          runbook: docs/runbook.md#siderealstuck

      # What is paused, stopped or retrying has its own alert. The second half is for a topic whose tables
      # are not known yet. Keep the 300 s well above flush.interval.
      - alert: SiderealLagHigh
        expr: |
          max by (job, job_name, shard) (
            (sidereal_table_lag_seconds and ignoring (state) sidereal_table_state{state="running"})
            or (
              sidereal_job_lag_seconds unless on (job, instance, job_name, shard) (
                sidereal_table_state{state!="running"} or sidereal_job_stopped_topics > 0 or sidereal_job_state{state="running"} == 0
              )
            )
          ) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job_name }} is {{ $value | humanizeDuration }} behind'
          runbook: docs/runbook.md#sidereallaghigh

      - alert: SiderealDeadLetters
        expr: max by (job, job_name, shard) (sidereal_open_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job_name }} has {{ $value }} open dead letters, whose changes are not in the sink'
          runbook: docs/runbook.md#siderealdeadletters

      - alert: SiderealTablePaused
        expr: count by (job, job_name, shard) (sidereal_table_state{state="paused"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job_name }} has had {{ $value }} of its tables paused for over an hour'
          runbook: docs/runbook.md#siderealtablepaused

      # Under load the process uses its whole budget by design.
      - alert: SiderealMemoryHigh
        expr: sidereal_memory_used_bytes / sidereal_memory_budget_bytes > 1.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'sidereal at {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory budget'
          runbook: docs/runbook.md#siderealmemoryhigh

      - alert: SiderealLossRisk
        expr: sidereal_job_warnings > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Pulsar may drop messages that {{ $labels.job_name }} has not read, or its lake upkeep fails; run: sidereal status {{ $labels.instance }}'
          runbook: docs/runbook.md#sidereallossrisk

      # A process that keeps restarting shows one term at every scrape, so its starts count too.
      - alert: SiderealOwnershipFlapping
        expr: |
          sum by (job, job_name, shard) (
            increase(sidereal_ownership_terms_total[15m])
            + on (job, instance) group_left changes(sidereal_start_time_seconds[15m])
          ) > 5
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job_name }} keeps changing its owner or restarting'
          runbook: docs/runbook.md#siderealownershipflapping

      - alert: SiderealReloadFailed
        expr: sidereal_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'sidereal at {{ $labels.instance }} refused a new config, and runs the old one'
          runbook: docs/runbook.md#siderealreloadfailed
