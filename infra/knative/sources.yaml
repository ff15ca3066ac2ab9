apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: ebbtide
spec:
  serviceAccountName: ebbtide-forwarder
  # Names are all that the functions take from an event.
  mode: Reference
  # Empty means every namespace. Absent would mean this one alone.
  namespaceSelector: {}
  # Only kinds that Ebbtide or Kubernetes brings: one missing API group would stop the whole source.
  resources:
    - {apiVersion: pulumi.com/v1, kind: Stack}
    - {apiVersion: pulumi.com/v1, kind: Program}
    - {apiVersion: auto.pulumi.com/v1alpha1, kind: Workspace}
    - {apiVersion: auto.pulumi.com/v1alpha1, kind: Update}
    - {apiVersion: ebbtide.dev/v1alpha1, kind: CleanupPolicy}
    - {apiVersion: ebbtide.dev/v1alpha1, kind: ScratchPolicy}
    - {apiVersion: ebbtide.dev/v1alpha1, kind: ScratchPressure}
    - apiVersion: apps/v1
      kind: StatefulSet
      selector: {matchExpressions: [{key: auto.pulumi.com/workspace-name, operator: Exists}]}
    - apiVersion: v1
      kind: Pod
      selector: {matchExpressions: [{key: auto.pulumi.com/workspace-name, operator: Exists}]}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: ebbtide}
---
# Starts the sweep, which makes up for lost events. A ping each minute would keep the Services from scaling to zero.
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: ebbtide
spec:
  schedule: "*/5 * * * *"
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: ebbtide}
