# Every function in one Deployment, for the whole cluster. See docs/guides/kustomize.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ebbtide-system
resources: [../../rbac, ../deployment]
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: ebbtide-system
        labels: {pod-security.kubernetes.io/enforce: restricted}
