# A Stack with a real provider, for the walk through a killed run in docs/reference/state.md.
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: notes
spec:
  stack: dev
  projectRepo: git://127.0.0.1/examples
  branch: main
  repoDir: projects/notes
  serviceAccountName: notes
  destroyOnFinalize: true
  config:
    namespace: default
    pause: sleep 60
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: notes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: notes
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: notes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: notes}
subjects:
  - {kind: ServiceAccount, name: notes}
