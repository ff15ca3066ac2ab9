# Run `promtool test rules alerts.test.yaml`. Series begin at time 0.
rule_files: [alerts.yaml]
tests:
  - name: a watch that stops hearing, beside one that is only quiet
    interval: 1m
    input_series:
      - {series: 'ebbtide_watch_last_contact_seconds{kind="Stack", instance="a"}', values: 0+60x10 600x9 1260+60x9}
      - {series: 'ebbtide_watch_last_contact_seconds{kind="Pod", instance="a"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: EbbtideWatchSilent, eval_time: 15m}
      - alertname: EbbtideWatchSilent
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Stack, instance: a}
            exp_annotations:
              summary: The watch on Stack has gone silent.
              description: Changes now wait for the resync. The log of a has the cause.
      - {alertname: EbbtideWatchSilent, eval_time: 22m}

  - name: events stop, and later the processes do
    interval: 1m
    input_series:
      - {series: 'ebbtide_last_event_seconds{instance="a"}', values: 0+60x20 1200x19 stale}
      - {series: 'ebbtide_last_event_seconds{instance="webhook"}', values: 0x40 stale}
    alert_rule_test:
      - {alertname: EbbtideNoEvents, eval_time: 25m}
      - alertname: EbbtideNoEvents
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No event has been handled for over 10 minutes, not even a resync. Run `ebbtide doctor`."}
      - {alertname: EbbtideAbsent, eval_time: 45m}
      - alertname: EbbtideAbsent
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No process of Ebbtide is being scraped.}

  - name: a webhook alone handles no events
    interval: 1m
    input_series:
      - {series: ebbtide_last_event_seconds, values: 0x30}
    alert_rule_test:
      - {alertname: EbbtideNoEvents, eval_time: 30m}

  - name: one reconciler fails often, and one seldom
    interval: 1m
    input_series:
      - {series: 'ebbtide_reconciles_total{function="stack", outcome="failed"}', values: 0+3x30}
      - {series: 'ebbtide_reconciles_total{function="stack", outcome="settled"}', values: 0+7x30}
      - {series: 'ebbtide_reconciles_total{function="cleanup", outcome="failed"}', values: 0+1x30}
      - {series: 'ebbtide_reconciles_total{function="cleanup", outcome="changed"}', values: 0+9x30}
    alert_rule_test:
      - {alertname: EbbtideReconcilesFailing, eval_time: 10m}
      - alertname: EbbtideReconcilesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, function: stack}
            exp_annotations: {summary: Over a fifth of the reconciles of stack fail.}

  - name: two replicas see one queue
    interval: 1m
    input_series:
      - {series: 'ebbtide_queue_depth{state="pending", instance="a"}', values: 500x30}
      - {series: 'ebbtide_queue_depth{state="dead", instance="a"}', values: 0x10 1x19}
      - {series: 'ebbtide_queue_depth{state="dead", instance="b"}', values: 0x10 1x19}
    alert_rule_test:
      - {alertname: EbbtideDeadLetters, eval_time: 10m}
      - alertname: EbbtideDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: There are dead letters. See `ebbtide queue list --dead`.}

  - name: a backlog that stands, one that drains and none
    interval: 1m
    input_series:
      - {series: 'ebbtide_forwarder_backlog{instance="stuck"}', values: 40x30}
      - {series: 'ebbtide_forwarder_backlog{instance="draining"}', values: 10000-100x30}
      - {series: 'ebbtide_forwarder_backlog{instance="idle"}', values: 0x30}
    alert_rule_test:
      - {alertname: EbbtideForwarderBehind, eval_time: 10m}
      - alertname: EbbtideForwarderBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations: {summary: "Changes wait in stuck, and their number is not falling."}

  - name: absence and conflicts are no errors, and throttling is
    interval: 1m
    input_series:
      - {series: 'ebbtide_api_requests_total{code="404"}', values: 0+50x60}
      - {series: 'ebbtide_api_requests_total{code="409"}', values: 0+50x60}
      - {series: 'ebbtide_api_requests_total{code="429"}', values: 0x30 50+50x29}
    alert_rule_test:
      - {alertname: EbbtideApiServerErrors, eval_time: 30m}
      - alertname: EbbtideApiServerErrors
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The API server refuses, throttles or fails over a tenth of Ebbtide's requests."}

  - name: admission turns slow
    interval: 1m
    input_series:
      - {series: 'ebbtide_admission_seconds_bucket{le="1.0"}', values: 0+10x20 200x19}
      - {series: 'ebbtide_admission_seconds_bucket{le="2.5"}', values: 0+10x40}
      - {series: 'ebbtide_admission_seconds_bucket{le="+Inf"}', values: 0+10x40}
    alert_rule_test:
      - {alertname: EbbtideAdmissionSlow, eval_time: 20m}
      - alertname: EbbtideAdmissionSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Admission takes over a second. After three, the API server goes on without it."}

  - name: pressure counts only in a policy's latest pass
    interval: 1m
    input_series:
      - {series: 'ebbtide_scratch_nodes{policy="builds", state="pressured", instance="a"}', values: 2x30}
      - {series: 'ebbtide_scratch_last_round_seconds{policy="builds", instance="a"}', values: 0+60x30}
      - {series: 'ebbtide_scratch_nodes{policy="web", state="pressured", instance="a"}', values: 1x30}
      - {series: 'ebbtide_scratch_last_round_seconds{policy="web", instance="a"}', values: 0x30}
      - {series: 'ebbtide_scratch_nodes{policy="web", state="pressured", instance="b"}', values: 0x30}
      - {series: 'ebbtide_scratch_last_round_seconds{policy="web", instance="b"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: EbbtideScratchPressure, eval_time: 10m}
      - alertname: EbbtideScratchPressure
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, policy: builds}
            exp_annotations: {summary: Nodes of the ScratchPolicy builds stay short of local storage. See `ebbtide scratch report`.}

  - name: Stacks that wait for a person
    interval: 1m
    input_series:
      - {series: 'ebbtide_objects{kind="Stack", condition="Stalled"}', values: 1x260}
      - {series: 'ebbtide_objects{kind="Stack", condition="Drifted"}', values: 1x260}
      - {series: 'ebbtide_objects{kind="Stack", condition="AwaitingApproval"}', values: 1x260}
    alert_rule_test:
      - {alertname: EbbtideStacksStalled, eval_time: 14m}
      - alertname: EbbtideStacksStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Some Stacks need a person. See `ebbtide get -A`.}
      - {alertname: EbbtideStacksDrifted, eval_time: 50m}
      - alertname: EbbtideStacksDrifted
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Some Stacks have drifted. See `ebbtide get -A`.}
      - {alertname: EbbtidePlansHeld, eval_time: 230m}
      - alertname: EbbtidePlansHeld
        eval_time: 250m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Some plans have waited for approval for hours. See `ebbtide get -A`.}
