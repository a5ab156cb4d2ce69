groups:
  - name: wattsplit
    rules:
      - alert: WattsplitDown
        expr: up{job="wattsplit"} == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot scrape wattsplit
          description: Check that the service runs, and that Prometheus has its token.

      - alert: WattsplitUnhealthy
        expr: wattsplit_healthy == 0 or wattsplit_connected == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: wattsplit is making no progress
          description: /readyz and the log give the cause. Readings wait with the broker meanwhile.

      - alert: WattsplitBacklog
        expr: |
          sum without (queue) (wattsplit_backlog_messages) > 1000
          or (wattsplit_caught_up == 0 and wattsplit_connected == 1)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: wattsplit is behind with its readings
          description: Add workers, or check the disk and the broker, before the broker's queue overflows.

      - alert: WattsplitReadingsRejected
        expr: |
          sum without (outcome) (rate(wattsplit_readings_total{outcome!~"accepted|redelivered|retained|ignored"}[30m]))
            / sum without (outcome) (rate(wattsplit_readings_total[30m])) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of readings are rejected"
          description: The outcome label of wattsplit_readings_total and the log give the reason.

      - alert: WattsplitSessionLost
        expr: increase(wattsplit_sessions_lost_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: The broker forgot wattsplit's session
          description: Queued readings are gone. Check the broker's persistence and session expiry.

      - alert: WattsplitStorageFailing
        expr: |
          increase(wattsplit_errors_total{kind="storage"}[5m]) > 0
          or ignoring (kind) increase(wattsplit_history_errors_total[5m]) > 0
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: wattsplit cannot write to its state directory
          description: Check for a full disk. The log names the file.

      - alert: WattsplitMeterStale
        expr: wattsplit_meter_stale == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Meter {{ $labels.meter }} has stopped reporting
          description: Check the meter and its connection to the broker.

      - alert: WattsplitManyMetersStale
        expr: |
          sum without (state) (wattsplit_meters{state="stale"}) >= 10
            > 0.1 * sum without (state) (wattsplit_meters)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} meters have stopped reporting"
          description: Look for a cause that they share, such as a network or the broker's ACL.

      - alert: WattsplitSignalFault
        expr: wattsplit_meter_fault == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The signal of meter {{ $labels.meter }} has a fault: {{ $labels.fault }}"
          description: The meter's page and the log say what to do.

      - alert: WattsplitSourceFault
        expr: wattsplit_source_fault == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.topic }} gives meter {{ $labels.meter }} no readings"
          description: The page has its last message and the reason.

      - alert: WattsplitInverterSilent
        expr: wattsplit_meter_flag{flag="inverter_silent"} == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The inverter of meter {{ $labels.meter }} has stopped reporting
          description: Its output is estimated meanwhile, so the results are less sure.

      - alert: WattsplitModelDrift
        expr: wattsplit_model_drift > 0.02
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: The model of meter {{ $labels.meter }} no longer fits
          description: An appliance may have been replaced or added. Train again on recent data.
