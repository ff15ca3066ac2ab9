# Pods that have ended. Their logs go with them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-cleanup-finished-pods
  labels: {ebbtide.dev/aggregate-to-cleanup: "true"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  # Of every kind, to see whether a delete would take along an object with ebbtide.dev/keep.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: finished-pods
spec:
  target:
    apiVersion: v1
    kind: Pod
    namespaces: ["*"]
    fieldSelector: status.phase!=Pending,status.phase!=Running,status.phase!=Unknown
  when:
    # A Job's pods go with their Job.
    expression: "!(metadata.ownerReferences[?kind == 'Job'])"
    olderThan: 1d
    ageFrom: >-
      max([metadata.creationTimestamp, status.conditions[].lastTransitionTime,
      status.containerStatuses[].state.terminated.finishedAt][])
  interval: 30m
  pageSize: 100
---
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: evicted-pods
spec:
  target:
    apiVersion: v1
    kind: Pod
    namespaces: ["*"]
    fieldSelector: status.phase=Failed
  when:
    expression: status.reason == 'Evicted'
    olderThan: 1h
    ageFrom: >-
      max([metadata.creationTimestamp, status.conditions[].lastTransitionTime,
      status.containerStatuses[].state.terminated.finishedAt][])
  interval: 30m
  pageSize: 100
