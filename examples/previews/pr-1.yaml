# What a pipeline makes for one pull request.
apiVersion: v1
kind: Namespace
metadata:
  name: pr-1
  annotations:
    janitor/ttl: 3d
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: pr-1}
data:
  AUDIENCE: reviewers
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: app, namespace: pr-1}
spec:
  stack: preview
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: projects/greeting
  config:
    audience: pull request 1
  workspaceReclaimPolicy: Delete
  # Without this, the namespace would stay rather than leave the resources behind.
  destroyOnFinalize: true
