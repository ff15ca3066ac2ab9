# What Ebbtide's own functions leave behind. State is never touched.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-cleanup-leftovers
  labels: {ebbtide.dev/aggregate-to-cleanup: "true"}
rules:
  - {apiGroups: [auto.pulumi.com], resources: [workspaces, updates], verbs: [delete]}
  - {apiGroups: [pulumi.com], resources: [stacks], verbs: [get]}
  # Of every kind, to see whether a delete would take along an object with ebbtide.dev/keep.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
# Left by `kubectl delete stack --cascade=orphan`.
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: orphaned-workspaces
spec:
  target:
    apiVersion: auto.pulumi.com/v1alpha1
    kind: Workspace
    namespaces: ["*"]
    labelSelector: pulumi.com/component=stack
  when:
    orphanOf: {apiVersion: pulumi.com/v1, kind: Stack, byName: true}
    # Not one that has a run, or the only copy of some state.
    expression: '!(metadata.annotations."ebbtide.dev/assignment" || metadata.annotations."ebbtide.dev/state-on-pod")'
    olderThan: 1h
  interval: 1h
---
# Updates with no TTL, with their logs and outputs.
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: finished-updates
spec:
  target:
    apiVersion: auto.pulumi.com/v1alpha1
    kind: Update
    namespaces: ["*"]
    labelSelector: "!ebbtide.dev/pending-on"
  when:
    expression: "!(spec.ttlAfterCompleted)"
    olderThan: 7d
    ageFrom: status.conditions[?type == 'Complete' && status == 'True'].lastTransitionTime | [0]
  interval: 1h
