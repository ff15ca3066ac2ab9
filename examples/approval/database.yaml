# Harmless changes apply by themselves. Change major_version, and the replacement waits for `ebbtide approve`.
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: database
  annotations:
    ebbtide.dev/approval: destructive
spec:
  stack: dev
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: projects/database
  config:
    major_version: 16
  workspaceReclaimPolicy: Delete
