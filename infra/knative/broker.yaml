# Knative sends a token only to a destination that has an audience, and a Knative Service announces none.
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: ebbtide
  annotations:
    # The source sends a kind's events one by one. Without this, the in-memory channel would make it wait for each to be
    # handled, and so for a minute of retries whenever one object fails.
    messaging.knative.dev/async-handler: "true"
spec:
  delivery:
    # About a minute in all, which covers a cold start.
    retry: 7
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink:
      ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ebbtide-dead-letters}
      uri: /dead-letters
      audience: ebbtide
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: ebbtide-stack
spec:
  broker: ebbtide
  filters:
    - any:
        - exact: {type: dev.knative.sources.ping}
        - exact: {kind: Stack}
        - exact: {kind: Program}
        - exact: {kind: GitRepository}
        - exact: {kind: OCIRepository}
        - exact: {kind: Bucket}
        - exact: {kind: Workspace}
        - exact: {kind: Update}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ebbtide-stack}
    audience: ebbtide
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: ebbtide-workspace
spec:
  broker: ebbtide
  filters:
    - any:
        - exact: {type: dev.knative.sources.ping}
        - exact: {kind: Workspace}
        - exact: {kind: Update}
        - exact: {kind: StatefulSet}
        - exact: {kind: Pod}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ebbtide-workspace}
    audience: ebbtide
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: ebbtide-cleanup
spec:
  broker: ebbtide
  filters:
    - any:
        - exact: {type: dev.knative.sources.ping}
        - exact: {kind: CleanupPolicy}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ebbtide-cleanup}
    audience: ebbtide
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: ebbtide-sizing
spec:
  broker: ebbtide
  filters:
    - any:
        - exact: {type: dev.knative.sources.ping}
        - exact: {kind: VerticalPodAutoscaler}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ebbtide-sizing}
    audience: ebbtide
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: ebbtide-scratch
spec:
  broker: ebbtide
  filters:
    - any:
        - exact: {type: dev.knative.sources.ping}
        - exact: {kind: ScratchPolicy}
        - exact: {kind: ScratchPressure}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ebbtide-scratch}
    audience: ebbtide
