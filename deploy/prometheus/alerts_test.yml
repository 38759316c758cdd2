# For `promtool test rules`, which `make interop` runs.
rule_files: [alerts.yml]
tests:
  - name: a process that is down, but not one that restarts
    interval: 1m
    input_series:
      - {series: 'up{job="sidereal",instance="a:9750"}', values: 1 0+0x9}
      - {series: 'up{job="sidereal",instance="b:9750"}', values: 1 1 1 0 0 1+0x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: SiderealDown
        exp_alerts: []
      - eval_time: 4m
        alertname: SiderealDown
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, instance: "a:9750"}
            exp_annotations:
              summary: 'sidereal at a:9750 does not answer'
              runbook: docs/runbook.md#siderealdown

  - name: no process at all
    interval: 1m
    input_series:
      - {series: 'up{job="node",instance="a:9750"}', values: 1+0x9}
    alert_rule_test:
      - eval_time: 4m
        alertname: SiderealDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'No sidereal is being scraped'
              runbook: docs/runbook.md#siderealdown

  - name: a job that has gone and a missing shard, but not a job that was resharded
    interval: 1m
    input_series:
      - {series: 'sidereal_job_shards{job="sidereal",instance="a:9750",job_name="gone"}', values: 1 1 stale}
      - {series: 'sidereal_job_shards{job="sidereal",instance="a:9750",job_name="short",shard="0/3"}', values: 3+0x90}
      - {series: 'sidereal_job_shards{job="sidereal",instance="b:9750",job_name="short",shard="0/3"}', values: 3+0x90}
      - {series: 'sidereal_job_shards{job="sidereal",instance="b:9750",job_name="short",shard="2/3"}', values: 3+0x90}
      - {series: 'sidereal_job_shards{job="sidereal",instance="a:9750",job_name="split"}', values: 1 1 stale}
      - {series: 'sidereal_job_shards{job="sidereal",instance="a:9750",job_name="split",shard="0/2"}', values: _ _ 2+0x90}
      - {series: 'sidereal_job_shards{job="sidereal",instance="b:9750",job_name="split",shard="1/2"}', values: _ _ _ 2+0x90}
    alert_rule_test:
      - eval_time: 10m
        alertname: SiderealJobAbsent
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, job_name: gone}
            exp_annotations:
              summary: 'No process runs gone, or one of its shards'
              runbook: docs/runbook.md#siderealjobabsent
          - exp_labels: {severity: critical, job: sidereal, job_name: short}
            exp_annotations:
              summary: 'No process runs short, or one of its shards'
              runbook: docs/runbook.md#siderealjobabsent
      - eval_time: 70m
        alertname: SiderealJobAbsent
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, job_name: short}
            exp_annotations:
              summary: 'No process runs short, or one of its shards'
              runbook: docs/runbook.md#siderealjobabsent

  - name: a standby whose owner has gone, but not one beside its owner
    interval: 1m
    input_series:
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="lone",state="standby"}', values: 1+0x9}
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="lone",state="running"}', values: 0+0x9}
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="pair",state="standby"}', values: 1+0x9}
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="pair",state="running"}', values: 0+0x9}
      - {series: 'sidereal_job_state{job="sidereal",instance="b:9750",job_name="pair",state="running"}', values: 1+0x9}
    alert_rule_test:
      - eval_time: 4m
        alertname: SiderealJobHasNoOwner
        exp_alerts: []
      - eval_time: 6m
        alertname: SiderealJobHasNoOwner
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, job_name: lone}
            exp_annotations:
              summary: 'Every process with lone is starting or standing by'
              runbook: docs/runbook.md#siderealjobhasnoowner

  - name: a stopped job raises one alert, and stopped topics another
    interval: 1m
    input_series:
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="all",state="stopped"}', values: 1+0x9}
      - {series: 'sidereal_job_stopped_topics{job="sidereal",instance="a:9750",job_name="all"}', values: 4+0x9}
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="part",state="stopped"}', values: 0+0x9}
      - {series: 'sidereal_job_stopped_topics{job="sidereal",instance="a:9750",job_name="part"}', values: 2+0x9}
      - {series: 'sidereal_job_stopped_topics{job="sidereal",instance="a:9750",job_name="well"}', values: 0+0x9}
    alert_rule_test:
      - eval_time: 2m
        alertname: SiderealJobStopped
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, instance: "a:9750", job_name: all, state: stopped}
            exp_annotations:
              summary: 'all has stopped; run: sidereal status a:9750'
              runbook: docs/runbook.md#siderealjobstopped
      - eval_time: 2m
        alertname: SiderealTableStopped
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, instance: "a:9750", job_name: part}
            exp_annotations:
              summary: 'An error has stopped 2 of the topics of part; run: sidereal status a:9750'
              runbook: docs/runbook.md#siderealtablestopped

  - name: lasting retries, but not passing ones
    interval: 1m
    input_series:
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="long",state="retrying"}', values: 1+0x9}
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="brief",state="retrying"}', values: 1 1 1 0 1 1 1 0}
    alert_rule_test:
      - eval_time: 6m
        alertname: SiderealJobRetrying
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, instance: "a:9750", job_name: long, state: retrying}
            exp_annotations:
              summary: 'long is waiting for a server; run: sidereal status a:9750'
              runbook: docs/runbook.md#siderealjobretrying

  - name: lag, but not that of what is paused, stopped or retrying
    interval: 1m
    input_series:
      - {series: 'sidereal_table_lag_seconds{job="sidereal",instance="a:9750",job_name="slow",table="t"}', values: 600+0x20}
      - {series: 'sidereal_table_state{job="sidereal",instance="a:9750",job_name="slow",table="t",state="running"}', values: 1+0x20}
      - {series: 'sidereal_table_state{job="sidereal",instance="a:9750",job_name="slow",table="u",state="paused"}', values: 1+0x20}
      - {series: 'sidereal_job_lag_seconds{job="sidereal",instance="a:9750",job_name="new"}', values: 900+0x20}
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="new",state="running"}', values: 1+0x20}
      - {series: 'sidereal_job_lag_seconds{job="sidereal",instance="a:9750",job_name="held"}', values: 900+0x20}
      - {series: 'sidereal_table_lag_seconds{job="sidereal",instance="a:9750",job_name="held",table="t"}', values: 900+0x20}
      - {series: 'sidereal_table_state{job="sidereal",instance="a:9750",job_name="held",table="t",state="paused"}', values: 1+0x20}
      - {series: 'sidereal_job_lag_seconds{job="sidereal",instance="a:9750",job_name="broken"}', values: 900+0x20}
      - {series: 'sidereal_job_stopped_topics{job="sidereal",instance="a:9750",job_name="broken"}', values: 1+0x20}
      - {series: 'sidereal_job_lag_seconds{job="sidereal",instance="a:9750",job_name="waiting"}', values: 900+0x20}
      - {series: 'sidereal_job_state{job="sidereal",instance="a:9750",job_name="waiting",state="running"}', values: 0+0x20}
      - {series: 'sidereal_job_lag_seconds{job="sidereal",instance="a:9750",job_name="well"}', values: 30+0x20}
    alert_rule_test:
      - eval_time: 9m
        alertname: SiderealLagHigh
        exp_alerts: []
      - eval_time: 11m
        alertname: SiderealLagHigh
        exp_alerts:
          - exp_labels: {severity: warning, job: sidereal, job_name: slow}
            exp_annotations:
              summary: 'slow is 10m 0s behind'
              runbook: docs/runbook.md#sidereallaghigh
          - exp_labels: {severity: warning, job: sidereal, job_name: new}
            exp_annotations:
              summary: 'new is 15m 0s behind'
              runbook: docs/runbook.md#sidereallaghigh

  - name: what needs attention in a job
    interval: 1m
    input_series:
      - {series: 'sidereal_open_dead_letters{job="sidereal",instance="a:9750",job_name="shop"}', values: 3+0x70}
      - {series: 'sidereal_open_dead_letters{job="sidereal",instance="b:9750",job_name="shop"}', values: 0+0x70}
      - {series: 'sidereal_open_dead_letters{job="sidereal",instance="a:9750",job_name="well"}', values: 0+0x70}
      - {series: 'sidereal_job_warnings{job="sidereal",instance="a:9750",job_name="shop"}', values: 1+0x70}
      - {series: 'sidereal_job_warnings{job="sidereal",instance="a:9750",job_name="well"}', values: 0+0x70}
      - {series: 'sidereal_table_state{job="sidereal",instance="a:9750",job_name="shop",table="t",state="paused"}', values: 1+0x70}
      - {series: 'sidereal_table_state{job="sidereal",instance="a:9750",job_name="shop",table="u",state="running"}', values: 1+0x70}
    alert_rule_test:
      - eval_time: 6m
        alertname: SiderealDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, job: sidereal, job_name: shop}
            exp_annotations:
              summary: 'shop has 3 open dead letters, whose changes are not in the sink'
              runbook: docs/runbook.md#siderealdeadletters
      - eval_time: 6m
        alertname: SiderealLossRisk
        exp_alerts:
          - exp_labels: {severity: warning, job: sidereal, instance: "a:9750", job_name: shop}
            exp_annotations:
              summary: 'Pulsar may drop messages that shop has not read, or its lake upkeep fails; run: sidereal status a:9750'
              runbook: docs/runbook.md#sidereallossrisk
      - eval_time: 59m
        alertname: SiderealTablePaused
        exp_alerts: []
      - eval_time: 61m
        alertname: SiderealTablePaused
        exp_alerts:
          - exp_labels: {severity: warning, job: sidereal, job_name: shop}
            exp_annotations:
              summary: 'shop has had 1 of its tables paused for over an hour'
              runbook: docs/runbook.md#siderealtablepaused

  - name: what is wrong with a process, but not a full budget
    interval: 1m
    input_series:
      - {series: 'sidereal_stuck_loops{job="sidereal",instance="a:9750"}', values: 1+0x20}
      - {series: 'sidereal_stuck_loops{job="sidereal",instance="b:9750"}', values: 0+0x20}
      - {series: 'sidereal_config_last_reload_successful{job="sidereal",instance="a:9750"}', values: 0+0x20}
      - {series: 'sidereal_config_last_reload_successful{job="sidereal",instance="b:9750"}', values: 1+0x20}
      - {series: 'sidereal_memory_used_bytes{job="sidereal",instance="a:9750"}', values: 150+0x20}
      - {series: 'sidereal_memory_budget_bytes{job="sidereal",instance="a:9750"}', values: 100+0x20}
      - {series: 'sidereal_memory_used_bytes{job="sidereal",instance="b:9750"}', values: 100+0x20}
      - {series: 'sidereal_memory_budget_bytes{job="sidereal",instance="b:9750"}', values: 100+0x20}
    alert_rule_test:
      - eval_time: 2m
        alertname: SiderealStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: sidereal, instance: "a:9750"}
            exp_annotations:
              summary: 'sidereal at a:9750 hangs, and needs a restart'
              runbook: docs/runbook.md#siderealstuck
      - eval_time: 6m
        alertname: SiderealReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: sidereal, instance: "a:9750"}
            exp_annotations:
              summary: 'sidereal at a:9750 refused a new config, and runs the old one'
              runbook: docs/runbook.md#siderealreloadfailed
      - eval_time: 11m
        alertname: SiderealMemoryHigh
        exp_alerts:
          - exp_labels: {severity: warning, job: sidereal, instance: "a:9750"}
            exp_annotations:
              summary: 'sidereal at a:9750 uses 150% of its memory budget'
              runbook: docs/runbook.md#siderealmemoryhigh

  - name: many terms or restarts, but not one takeover
    interval: 1m
    input_series:
      - {series: 'sidereal_start_time_seconds{job="sidereal",instance="a:9750"}', values: 100+0x20}
      - {series: 'sidereal_ownership_terms_total{job="sidereal",instance="a:9750",job_name="fenced"}', values: 1+1x20}
      - {series: 'sidereal_ownership_terms_total{job="sidereal",instance="a:9750",job_name="well"}', values: 0+0x9 1+0x9}
      - {series: 'sidereal_start_time_seconds{job="sidereal",instance="b:9750"}', values: 100+60x20}
      - {series: 'sidereal_ownership_terms_total{job="sidereal",instance="b:9750",job_name="crashing"}', values: 1+0x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: SiderealOwnershipFlapping
        exp_alerts:
          - exp_labels: {severity: warning, job: sidereal, job_name: fenced}
            exp_annotations:
              summary: 'fenced keeps changing its owner or restarting'
              runbook: docs/runbook.md#siderealownershipflapping
          - exp_labels: {severity: warning, job: sidereal, job_name: crashing}
            exp_annotations:
              summary: 'crashing keeps changing its owner or restarting'
              runbook: docs/runbook.md#siderealownershipflapping
