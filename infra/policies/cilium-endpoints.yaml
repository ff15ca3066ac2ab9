# CiliumEndpoints whose pod is gone or has finished. One can be 100 kB, so the pages are small.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-cleanup-cilium-endpoints
  labels: {ebbtide.dev/aggregate-to-cleanup: "true"}
rules:
  - {apiGroups: [cilium.io], resources: [ciliumendpoints], verbs: [delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  # Of every kind, to see whether a delete would take along an object with ebbtide.dev/keep.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: cilium-endpoints
spec:
  target:
    apiVersion: cilium.io/v2
    kind: CiliumEndpoint
    namespaces: ["*", kube-system]
    labelSelector: "*"
  when:
    orphanOf: {apiVersion: v1, kind: Pod, byName: true, orFinished: true}
    olderThan: 5m
  interval: 30m
  pageSize: 10
  # Cilium makes them anew, so a copy is of little use.
  copies: {keepFor: 1h}
