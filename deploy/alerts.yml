# Prometheus rules for nextread. docs/monitoring.md says what to do about each.
# Every web node reports the whole service, so the rules join the nodes of one job.
groups:
  - name: nextread
    rules:
      - alert: NextreadNotReady
        expr: max by (job) (nextread_ready) == 0 or absent(nextread_ready)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: A shard has no ready worker, the intake is down, or no web node reports.

      - alert: NextreadProblem
        expr: max by (job, kind) (nextread_problem{kind!~"role_down|refused_writes"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}: `nextread status` gives the cause."

      - alert: NextreadLagging
        expr: max by (job) (nextread_lag_events) > 10000
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} articles and pageviews are waiting."

      - alert: NextreadSlowLists
        expr: histogram_quantile(0.99, max by (job, le) (rate(nextread_list_latency_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One list in a hundred takes more than a second.

      - alert: NextreadRoleDown
        expr: max by (job, role) (nextread_role_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} does not report.

      - alert: NextreadRecallBelowPopular
        expr: >-
          max by (job) (nextread_recall{list="served"}) < max by (job) (nextread_recall{list="popular"}) - 0.02
          and max by (job) (nextread_questions_total) > 2000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The most read articles foresee the next read better than the lists do.

      - alert: NextreadModelStale
        expr: max by (job) (nextread_model_age_seconds) > 48 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The live model has learned from no pageview of the last two days.

      - alert: NextreadFallingBack
        expr: >-
          max by (job) (rate(nextread_sampled_fallbacks_total[10m]))
          / max by (job) (rate(nextread_sampled_lists_total[10m])) > 0.2
          and (max by (job) (nextread_announced_model_version) > 0
            or max by (job) (max_over_time(nextread_model_version[7d])) > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the lists come from the live signals alone."

      - alert: NextreadDeadLetters
        expr: max by (job) (increase(nextread_dead_letters_total[10m])) > 100
        labels: {severity: warning}
        annotations:
          summary: More than 100 messages were refused in ten minutes.

      - alert: NextreadRefusedWrites
        # A reason's series is new when a tracker breaks, and `increase` would miss its first count.
        expr: >-
          sum by (job) (max by (job, reason) (nextread_refused_writes_total))
          - (sum by (job) (max by (job, reason) (nextread_refused_writes_total offset 10m))
            or 0 * max by (job) (nextread_ready)) > 10
        labels: {severity: warning}
        annotations:
          summary: More than ten writes over HTTP were refused in ten minutes.

      - alert: NextreadEmbedderBacklog
        expr: max by (job) (min_over_time(nextread_embedder_backlog_articles[15m])) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} articles or more are waiting for their vectors."

      - alert: NextreadUnevenGroups
        expr: max by (job) (nextread_experiment_uneven) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The groups of the A/B test are not of the sizes that were set.
