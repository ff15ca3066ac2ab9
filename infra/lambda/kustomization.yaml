# What the cluster needs when the functions run on Lambda. See docs/guides/lambda.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../rbac, forwarder.yaml]
components: [../kubernetes/separate-accounts]
