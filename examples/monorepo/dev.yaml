# No order is given. It follows from the outputs that each Stack uses.
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: network-dev
  labels: {env: dev}
  annotations:
    ebbtide.dev/var-files: ../environments/dev.tfvars
spec:
  stack: dev
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: monorepo/network
  workspaceReclaimPolicy: Delete
  destroyOnFinalize: true
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: database-dev
  labels: {env: dev}
spec:
  stack: dev
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: monorepo/database
  configRef:
    subnets: {name: network-dev-outputs, key: subnets}
  workspaceReclaimPolicy: Delete
  destroyOnFinalize: true
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: app-dev
  labels: {env: dev}
spec:
  stack: dev
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: monorepo/app
  configRef:
    allowed_cidr: {name: network-dev-outputs, key: cidr}
    database_host: {name: database-dev-outputs, key: host}
  secretsRef:
    database_password: {type: Secret, secret: {name: database-dev-outputs, key: password}}
  workspaceReclaimPolicy: Delete
  destroyOnFinalize: true
