apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebbtide-kubelet-proxy
rules:
  - {apiGroups: [""], resources: [nodes/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebbtide-kubelet-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ebbtide-kubelet-proxy}
subjects:
  - {kind: ServiceAccount, name: ebbtide, namespace: ebbtide-system}
  - {kind: ServiceAccount, name: ebbtide-sizing, namespace: ebbtide-system}
  - {kind: ServiceAccount, name: ebbtide-scratch, namespace: ebbtide-system}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "ebbtide:sizing"}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "ebbtide:scratch"}
