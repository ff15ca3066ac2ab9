# No order is given. It follows from the outputs that each Stack uses.
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: network-prod
  labels: {env: prod}
  annotations:
    ebbtide.dev/var-files: ../environments/prod.tfvars
spec:
  stack: prod
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: monorepo/network
  workspaceReclaimPolicy: Delete
  destroyOnFinalize: true
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: database-prod
  labels: {env: prod}
spec:
  stack: prod
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: monorepo/database
  configRef:
    subnets: {name: network-prod-outputs, key: subnets}
  workspaceReclaimPolicy: Delete
  destroyOnFinalize: true
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: app-prod
  labels: {env: prod}
spec:
  stack: prod
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: monorepo/app
  configRef:
    allowed_cidr: {name: network-prod-outputs, key: cidr}
    database_host: {name: database-prod-outputs, key: host}
  secretsRef:
    database_password: {type: Secret, secret: {name: database-prod-outputs, key: password}}
  workspaceReclaimPolicy: Delete
  destroyOnFinalize: true
