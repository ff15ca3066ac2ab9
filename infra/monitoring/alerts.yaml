# Prometheus rules. They assume no job name, and the default --watch-timeout and --sweep-interval of a minute.
groups:
  - name: ebbtide
    rules:
      - alert: EbbtideWatchSilent
        # A sound watch hears from the API server at least once in --watch-timeout, even if nothing changes.
        expr: time() - ebbtide_watch_last_contact_seconds > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The watch on {{ $labels.kind }} has gone silent.
          description: Changes now wait for the resync. The log of {{ $labels.instance }} has the cause.

      - alert: EbbtideAbsent
        expr: absent(ebbtide_last_event_seconds)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No process of Ebbtide is being scraped.

      - alert: EbbtideNoEvents
        # Each resync is an event. A process that has handled none, such as a webhook, reports 0.
        expr: time() - max(ebbtide_last_event_seconds > 0) > 600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No event has been handled for over 10 minutes, not even a resync. Run `ebbtide doctor`.

      - alert: EbbtideReconcilesFailing
        expr: >
          sum by (function) (rate(ebbtide_reconciles_total{outcome="failed"}[10m]))
          / sum by (function) (rate(ebbtide_reconciles_total[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the reconciles of {{ $labels.function }} fail.

      - alert: EbbtideDeadLetters
        expr: max(ebbtide_queue_depth{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: There are dead letters. See `ebbtide queue list --dead`.

      - alert: EbbtideForwarderBehind
        expr: ebbtide_forwarder_backlog > 0 and delta(ebbtide_forwarder_backlog[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Changes wait in {{ $labels.instance }}, and their number is not falling.

      - alert: EbbtideApiServerErrors
        expr: >
          sum(rate(ebbtide_api_requests_total{code=~"401|403|429|5.."}[10m]))
          / sum(rate(ebbtide_api_requests_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server refuses, throttles or fails over a tenth of Ebbtide's requests.

      - alert: EbbtideAdmissionSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(ebbtide_admission_seconds_bucket[10m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Admission takes over a second. After three, the API server goes on without it.

      - alert: EbbtideScratchPressure
        # Any replica may end a pass, and the others keep their older figures. The latest counts.
        expr: >
          max by (policy) (
            ebbtide_scratch_nodes{state="pressured"}
            and ignoring (state) topk by (policy) (1, ebbtide_scratch_last_round_seconds)
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nodes of the ScratchPolicy {{ $labels.policy }} stay short of local storage. See `ebbtide scratch report`.

      - alert: EbbtideStacksStalled
        expr: max(ebbtide_objects{kind="Stack", condition="Stalled"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some Stacks need a person. See `ebbtide get -A`.

      - alert: EbbtideStacksDrifted
        expr: max(ebbtide_objects{kind="Stack", condition="Drifted"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Some Stacks have drifted. See `ebbtide get -A`.

      - alert: EbbtidePlansHeld
        expr: max(ebbtide_objects{kind="Stack", condition="AwaitingApproval"}) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Some plans have waited for approval for hours. See `ebbtide get -A`.
