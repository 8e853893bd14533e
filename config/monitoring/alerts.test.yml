# promtool test rules config/monitoring/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: one ready instance is enough, and none is an outage whether they say so or are gone
    interval: 1m
    input_series:
      - { series: 'stockroom_ready{instance="a"}', values: "1 1 1 1 0 0 0" }
      - { series: 'stockroom_ready{instance="b"}', values: "0 0 0 stale" }
    alert_rule_test:
      - { alertname: StockroomDown, eval_time: 3m, exp_alerts: [] }
      - alertname: StockroomDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "No instance is ready, so orders are waiting." }
  - name: a job alerts when it lags or keeps failing, and not after one failure
    interval: 1m
    input_series:
      - { series: stockroom_outbox_lag_seconds, values: "0+60x15" }
      - { series: stockroom_expiry_lag_seconds, values: "0 90 0x5 90x8" }
      - { series: 'stockroom_job_failures_total{task="outbox"}', values: "0+12x15" }
      - { series: 'stockroom_job_failures_total{task="expiry"}', values: "0 1x14" }
    alert_rule_test:
      - alertname: StockroomOutboxStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Events are not reaching a subscriber, or backorders are not being filled." }
      - { alertname: StockroomExpiryOverdue, eval_time: 7m, exp_alerts: [] }
      - alertname: StockroomExpiryOverdue
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Expired orders still hold their stock." }
      - alertname: StockroomJobFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: ticket, task: outbox }
            exp_annotations: { summary: "The background job outbox keeps failing." }
