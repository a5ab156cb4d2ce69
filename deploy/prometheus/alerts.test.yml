# promtool test rules deploy/prometheus/alerts.test.yml
# Instance "ok" comes near each rule's limit and must stay quiet.
rule_files: [alerts.yml]

tests:
  - name: down, unhealthy or disconnected, but not during a short restart
    interval: 1m
    input_series:
      - { series: 'up{job="wattsplit", instance="a"}', values: 0x10 }
      - { series: 'up{job="wattsplit", instance="ok"}', values: 1x8 0 0 }
      - { series: 'wattsplit_healthy{instance="b"}', values: 0x10 }
      - { series: 'wattsplit_connected{instance="c"}', values: 0x10 }
      - { series: 'wattsplit_connected{instance="ok"}', values: 1x7 0x2 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance, meter) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="WattsplitDown", instance="a"}', value: 1 }
          - { labels: '{alertname="WattsplitUnhealthy", instance="b"}', value: 1 }
          - { labels: '{alertname="WattsplitUnhealthy", instance="c"}', value: 1 }

  - name: a backlog here or with the broker, but not one that drains
    interval: 1m
    input_series:
      - { series: 'wattsplit_backlog_messages{instance="a", queue="inbox"}', values: 600x20 }
      - { series: 'wattsplit_backlog_messages{instance="a", queue="outbox"}', values: 600x20 }
      - { series: 'wattsplit_caught_up{instance="b"}', values: 0x20 }
      - { series: 'wattsplit_connected{instance="b"}', values: 1x20 }
      - { series: 'wattsplit_backlog_messages{instance="ok", queue="inbox"}', values: 5000-250x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WattsplitBacklog", instance="a"}', value: 1 }
          - { labels: '{alertname="WattsplitBacklog", instance="b"}', value: 1 }

  - name: rejected readings, but not redelivered ones or a few
    interval: 1m
    input_series:
      - { series: 'wattsplit_readings_total{instance="a", outcome="accepted"}', values: 0+80x30 }
      - { series: 'wattsplit_readings_total{instance="a", outcome="late"}', values: 0+20x30 }
      - { series: 'wattsplit_readings_total{instance="ok", outcome="accepted"}', values: 0+80x30 }
      - { series: 'wattsplit_readings_total{instance="ok", outcome="redelivered"}', values: 0+16x30 }
      - { series: 'wattsplit_readings_total{instance="ok", outcome="late"}', values: 0+4x30 }
    alert_rule_test:
      - alertname: WattsplitReadingsRejected
        eval_time: 30m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: 20% of readings are rejected
              description: The outcome label of wattsplit_readings_total and the log give the reason.

  - name: a lost session, and writes that keep failing, but not one failed write
    interval: 1m
    input_series:
      - { series: 'wattsplit_sessions_lost_total{instance="a"}', values: 0x5 1x5 }
      - { series: 'wattsplit_errors_total{instance="b", kind="storage"}', values: 0+9x10 }
      - { series: 'wattsplit_history_errors_total{instance="c"}', values: 0+9x10 }
      - { series: 'wattsplit_history_errors_total{instance="ok"}', values: 0x5 1x5 }
      - { series: 'wattsplit_sessions_lost_total{instance="ok"}', values: 1x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="WattsplitSessionLost", instance="a"}', value: 1 }
          - { labels: '{alertname="WattsplitStorageFailing", instance="b"}', value: 1 }
          - { labels: '{alertname="WattsplitStorageFailing", instance="c"}', value: 1 }

  - name: a stale meter, a silent inverter, and over a tenth of a fleet
    interval: 1m
    input_series:
      - { series: 'wattsplit_meter_stale{meter="a"}', values: 1x40 }
      - { series: 'wattsplit_meter_stale{meter="ok"}', values: 0x20 1x20 }
      - { series: 'wattsplit_meter_flag{meter="b", flag="inverter_silent"}', values: 1x40 }
      - { series: 'wattsplit_meter_flag{meter="ok", flag="pv_estimated"}', values: 1x40 }
      - { series: 'wattsplit_meters{instance="c", state="stale"}', values: 150x40 }
      - { series: 'wattsplit_meters{instance="c", state="active"}', values: 850x40 }
      - { series: 'wattsplit_meters{instance="ok", state="stale"}', values: 90x40 }
      - { series: 'wattsplit_meters{instance="ok", state="active"}', values: 910x40 }
      - { series: 'wattsplit_meters{instance="one home", state="stale"}', values: 1x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="WattsplitMeterStale", meter="a"}', value: 1 }
          - { labels: '{alertname="WattsplitInverterSilent", meter="b"}', value: 1 }
          - { labels: '{alertname="WattsplitManyMetersStale", instance="c"}', value: 1 }

  - name: a fault that lasts and a source with no readings, but not a passing spike
    interval: 1m
    input_series:
      - { series: 'wattsplit_meter_fault{meter="a", fault="frozen"}', values: 1x40 }
      - { series: 'wattsplit_meter_fault{meter="ok", fault="spike"}', values: 0x35 1x5 }
      - { series: 'wattsplit_source_fault{meter="b", fault="refused"}', values: 1x40 }
      - { series: 'wattsplit_source_fault{meter="ok", fault="refused"}', values: _x37 1x3 }
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="WattsplitSignalFault", meter="a"}', value: 1 }
          - { labels: '{alertname="WattsplitSourceFault", meter="b"}', value: 1 }

  - name: drift that lasts, but not drift that retraining has mended
    interval: 1m
    input_series:
      - { series: 'wattsplit_model_drift{meter="a"}', values: 0.9x400 }
      - { series: 'wattsplit_model_drift{meter="ok"}', values: 0.9x300 0x100 }
    promql_expr_test:
      - expr: *firing
        eval_time: 400m
        exp_samples:
          - { labels: '{alertname="WattsplitModelDrift", meter="a"}', value: 1 }
