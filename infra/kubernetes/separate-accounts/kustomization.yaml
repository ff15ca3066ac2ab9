# Leaves out the account that has every right, for the layouts in which each function has its own.
# The bindings still name it, or `kubectl apply` would conflict with an earlier `ebbtide install`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [references.yaml]
patches:
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: ebbtide, namespace: ebbtide-system}
