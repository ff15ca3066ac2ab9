# Every controller's webhook, for the base or for Knative. It needs a certificate: see docs/guides/kustomize.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [server.yaml, configuration.yaml]
