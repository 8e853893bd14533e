# Prometheus alert rules. docs/operations.md says what to do about each.
groups:
  - name: stockroom
    rules:
      - alert: StockroomDown
        expr: absent(stockroom_ready == 1)
        for: 1m
        labels: { severity: page }
        annotations: { summary: "No instance is ready, so orders are waiting." }
      - alert: StockroomInstanceNotReady
        expr: stockroom_ready == 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.instance }} is not ready." }
      - alert: StockroomBacklog
        expr: max(stockroom_backlog_messages) > 1000
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Commands arrive faster than they are answered." }
      - alert: StockroomSlowAnswers
        expr: histogram_quantile(0.5, sum by (le) (rate(stockroom_answer_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "Half of all answers take more than a second." }
      - alert: StockroomProductSetAside
        expr: max(stockroom_products_set_aside) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "A product cannot be written, and its orders are waiting." }
      - alert: StockroomDeadLetters
        expr: max(stockroom_dead_letter_messages) > 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "There are dead letters." }
      - alert: StockroomUnroutedAnswers
        expr: sum(increase(stockroom_unrouted_answers_total[10m])) > 0
        labels: { severity: page }
        annotations: { summary: "No queue is taking the answers, so the saga misses them." }
      - alert: StockroomStaleHolds
        expr: max(stockroom_oldest_hold_seconds) > 3600
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "An order has held stock for an hour without being approved." }
      - alert: StockroomOutboxStalled
        expr: max(stockroom_outbox_lag_seconds) > 60
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Events are not reaching a subscriber, or backorders are not being filled." }
      - alert: StockroomExpiryOverdue
        expr: max(stockroom_expiry_lag_seconds) > 60
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Expired orders still hold their stock." }
      - alert: StockroomJobFailing
        expr: sum by (task) (increase(stockroom_job_failures_total[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "The background job {{ $labels.task }} keeps failing." }
