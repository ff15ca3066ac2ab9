# In place of kube-janitor. Like it, this may delete anything; narrow the rights to the kinds that you need.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-cleanup-janitor
  labels: {ebbtide.dev/aggregate-to-cleanup: "true"}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
---
apiVersion: ebbtide.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: janitor
spec:
  janitor:
    includeNamespaces: [all]
    includeResources: [all]
    # With a rules file, and any of kube-janitor's flags:
    # rulesFrom: {namespace: default, name: kube-janitor, key: rules.yaml}
    # excludeResources: [events, controllerrevisions, secrets]
    # deleteNotification: 1h
  interval: 1m
  # Read status.lastSweep, then remove this line.
  dryRun: true
