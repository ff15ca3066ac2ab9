# Deletes labelled ConfigMaps that are named after a pod which no longer exists.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-cleanup-pod-notes
  labels: {ebbtide.dev/aggregate-to-cleanup: "true"}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  # Of every kind, to see whether a delete would take along an object with ebbtide.dev/keep.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: pod-notes
spec:
  target: {apiVersion: v1, kind: ConfigMap, namespaces: ["*"], labelSelector: example=pod-notes}
  when:
    orphanOf: {apiVersion: v1, kind: Pod, byName: true}
  pageSize: 10
