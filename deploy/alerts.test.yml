# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a worker is lost
    interval: 1m
    input_series:
      - {series: 'nextread_ready{job="news"}', values: '1x9 0x10'}
    alert_rule_test:
      - {alertname: NextreadNotReady, eval_time: 5m, exp_alerts: []}
      - alertname: NextreadNotReady
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: news, severity: page}
            exp_annotations: {summary: "A shard has no ready worker, the intake is down, or no web node reports."}

  - name: the disk fills up
    interval: 1m
    input_series:
      - {series: 'nextread_problem{job="news", kind="disk_full"}', values: '0x9 1x20'}
      - {series: 'nextread_problem{job="news", kind="role_down"}', values: '1x30'}
    alert_rule_test:
      - {alertname: NextreadProblem, eval_time: 12m, exp_alerts: []}
      - alertname: NextreadProblem
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: news, severity: warning, kind: disk_full}
            exp_annotations: {summary: "disk_full: `nextread status` gives the cause."}

  - name: the lag stays high
    interval: 1m
    input_series:
      - {series: 'nextread_lag_events{job="news"}', values: '0x9 20000x20'}
    alert_rule_test:
      - {alertname: NextreadLagging, eval_time: 12m, exp_alerts: []}
      - alertname: NextreadLagging
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: news, severity: page}
            exp_annotations: {summary: "20000 articles and pageviews are waiting."}

  - name: lists become slow
    interval: 1m
    input_series:
      - {series: 'nextread_list_latency_seconds_bucket{job="news", le="1"}', values: '0+100x20 2000x30'}
      - {series: 'nextread_list_latency_seconds_bucket{job="news", le="5"}', values: '0+100x50'}
      - {series: 'nextread_list_latency_seconds_bucket{job="news", le="+Inf"}', values: '0+100x50'}
    alert_rule_test:
      - {alertname: NextreadSlowLists, eval_time: 20m, exp_alerts: []}
      - alertname: NextreadSlowLists
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "One list in a hundred takes more than a second."}

  - name: the trainer falls silent
    interval: 1m
    input_series:
      - {series: 'nextread_role_up{job="news", role="trainer"}', values: '1x9 0x20'}
    alert_rule_test:
      - {alertname: NextreadRoleDown, eval_time: 12m, exp_alerts: []}
      - alertname: NextreadRoleDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: news, severity: warning, role: trainer}
            exp_annotations: {summary: "The trainer does not report."}

  - name: recall drops
    interval: 1m
    input_series:
      - {series: 'nextread_recall{job="news", list="served"}', values: '0.7x39 0.4x40'}
      - {series: 'nextread_recall{job="news", list="popular"}', values: '0.5x80'}
      - {series: 'nextread_questions_total{job="news"}', values: '5000x80'}
    alert_rule_test:
      - {alertname: NextreadRecallBelowPopular, eval_time: 39m, exp_alerts: []}
      - alertname: NextreadRecallBelowPopular
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "The most read articles foresee the next read better than the lists do."}

  - name: training stops
    interval: 1m
    input_series:
      - {series: 'nextread_model_age_seconds{job="news"}', values: '3600x69 200000x70'}
    alert_rule_test:
      - {alertname: NextreadModelStale, eval_time: 69m, exp_alerts: []}
      - alertname: NextreadModelStale
        eval_time: 135m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "The live model has learned from no pageview of the last two days."}

  - name: TF Serving stops, and the workers' version drops to 0
    interval: 1m
    input_series:
      - {series: 'nextread_model_version{job="news"}', values: '3x29 0x40'}
      - {series: 'nextread_sampled_lists_total{job="news"}', values: '0+100x70'}
      - {series: 'nextread_sampled_fallbacks_total{job="news"}', values: '0x29 100+100x40'}
    alert_rule_test:
      - {alertname: NextreadFallingBack, eval_time: 29m, exp_alerts: []}
      - alertname: NextreadFallingBack
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "100% of the lists come from the live signals alone."}

  - name: a first version is announced that no worker can load
    interval: 1m
    input_series:
      - {series: 'nextread_model_version{job="news"}', values: '0x70'}
      - {series: 'nextread_announced_model_version{job="news"}', values: '_x30 1x40'}
      - {series: 'nextread_sampled_lists_total{job="news"}', values: '0+100x70'}
      - {series: 'nextread_sampled_fallbacks_total{job="news"}', values: '0+100x70'}
    alert_rule_test:
      - {alertname: NextreadFallingBack, eval_time: 29m, exp_alerts: []}
      - alertname: NextreadFallingBack
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "100% of the lists come from the live signals alone."}

  - name: a producer breaks
    interval: 1m
    input_series:
      - {series: 'nextread_dead_letters_total{job="news"}', values: '0+1x19 100+50x10'}
    alert_rule_test:
      - {alertname: NextreadDeadLetters, eval_time: 19m, exp_alerts: []}
      - alertname: NextreadDeadLetters
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "More than 100 messages were refused in ten minutes."}

  - name: a tracker breaks for a minute
    interval: 1m
    input_series:
      - {series: 'nextread_ready{job="news"}', values: '1x40'}
      - {series: 'nextread_refused_writes_total{job="news", reason="user_id is missing"}', values: '_x20 500x20'}
    alert_rule_test:
      - {alertname: NextreadRefusedWrites, eval_time: 35m, exp_alerts: []}
      - alertname: NextreadRefusedWrites
        eval_time: 22m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "More than ten writes over HTTP were refused in ten minutes."}

  - name: Milvus stops
    interval: 1m
    input_series:
      - {series: 'nextread_embedder_backlog_articles{job="news"}', values: '0x9 500x50'}
    alert_rule_test:
      - {alertname: NextreadEmbedderBacklog, eval_time: 30m, exp_alerts: []}
      - alertname: NextreadEmbedderBacklog
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "500 articles or more are waiting for their vectors."}

  - name: a group's impressions go missing
    interval: 1m
    input_series:
      - {series: 'nextread_experiment_uneven{job="news"}', values: '0x9 1x70'}
    alert_rule_test:
      - {alertname: NextreadUnevenGroups, eval_time: 60m, exp_alerts: []}
      - alertname: NextreadUnevenGroups
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: news, severity: warning}
            exp_annotations: {summary: "The groups of the A/B test are not of the sizes that were set."}
