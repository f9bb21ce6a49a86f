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
        annotations: {summary: "Feedback is not reaching {{ $labels.instance }}. Check Redis."}
      - alert: EmostreamModelDidNotLoad
        expr: delta(emostream_model_load_failures[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot load the promoted model, and keeps the old one."}
      - alert: EmostreamMixedModels
        expr: count(count by (version) (emostream_model_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Workers serve different models. Do they share one registry?"}
