# A namespace pr-* goes when its janitor/ttl or janitor/expires says so. Its Stacks are destroyed first.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-cleanup-previews
  labels: {ebbtide.dev/aggregate-to-cleanup: "true"}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [delete]}
  - {apiGroups: [pulumi.com], resources: [stacks], verbs: [delete]}
  # Of every kind, to see what goes with a namespace and to keep a copy of it.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: previews
spec:
  janitor:
    includeNamespaces: ["pr-*"]
    includeResources: [namespaces]
  interval: 5m
  maxDeletes: 20
