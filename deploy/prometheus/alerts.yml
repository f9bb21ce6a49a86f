groups:
  - name: emostream
    rules:
      - alert: EmostreamNoWorkerReady
        expr: absent(emostream_ready == 1)
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "No worker is ready. /readyz on a worker says why."}
      - alert: EmostreamFallingBehind
        expr: sum(emostream_lag_records) > 10000 and deriv(sum(emostream_lag_records)[10m:]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The backlog is not shrinking. Add workers, up to one a partition."}
      - alert: EmostreamDeadLetters
        expr: sum(rate(emostream_dead_letters_total[10m])) > 0.05 * (sum(rate(emostream_posts_total[10m])) or vector(0))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "More than 5% of records are rejected. Each dead letter has its reason."}
      - alert: EmostreamTableStale
        expr: emostream_table_age_seconds > 300
        labels: {severity: warning}
        annotations: {summary: "Feedback is not reaching {{ $labels.instance }}. Its log says why."}
      - alert: EmostreamModelDidNotLoad
        expr: delta(emostream_model_load_failures[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot load the promoted model, and keeps the old one."}
      - alert: EmostreamMixedModels
        expr: count(count by (version) (emostream_model_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Workers serve different models. Do they share one registry?"}
      - alert: EmostreamPostsLost
        expr: time() - max(max_over_time(emostream_last_loss_timestamp_seconds[1h])) < 3600
        labels: {severity: critical}
        annotations: {summary: "Posts left Kafka before they were read. `emostream check` and the workers' logs say how."}
      - alert: EmostreamFeedbackMovedTheStream
        expr: max(emostream_feedback_moved_share) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Feedback changes the labels of over a tenth of ordinary posts. Check that it is right."}
      - alert: EmostreamDashboardDown
        expr: absent(emostream_dashboard_lag_records)
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "No dashboard is running, so no alert can be raised."}
      - alert: EmostreamAlertsLate
        expr: emostream_dashboard_lag_seconds > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The dashboard is over a minute behind the predictions, and so are its alerts."}
      - alert: EmostreamAlertsUndelivered
        expr: emostream_dashboard_undelivered_seconds > 300
        labels: {severity: critical}
        annotations: {summary: "The dashboard has been unable to deliver to {{ $labels.destination }} for 5 minutes."}
      - alert: EmostreamWebhookGaveUp
        expr: increase(emostream_dashboard_webhooks_total{outcome="dropped"}[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: "An alert never reached the webhook. The alerts topic has it."}
