# Jobs, with their pods, a day after they ended. A tool that applies a Job from git will run it again once it is gone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-cleanup-finished-jobs
  labels: {ebbtide.dev/aggregate-to-cleanup: "true"}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [delete]}
  # Of every kind, to see whether a delete would take along an object with ebbtide.dev/keep.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: finished-jobs
spec:
  target: {apiVersion: batch/v1, kind: Job, namespaces: ["*"], labelSelector: "*"}
  when:
    # A CronJob keeps its own history, and a Job with a TTL has said how long it stays.
    expression: "!(metadata.ownerReferences) && spec.ttlSecondsAfterFinished == `null`"
    olderThan: 1d
    ageFrom: status.conditions[?status == 'True' && (type == 'Complete' || type == 'Failed')].lastTransitionTime | [0]
  interval: 30m
  pageSize: 100
