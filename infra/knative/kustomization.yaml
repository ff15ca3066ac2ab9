# Needs Knative Serving, Eventing with `authentication-oidc` enabled, and the Secret ebbtide-queue. See docs/guides/knative.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ebbtide-system
resources: [../rbac, services.yaml, broker.yaml, triggers.yaml, sources.yaml, ping.yaml, pump.yaml]
components: [../kubernetes/separate-accounts]
configurations: [references.yaml]
patches:
  - {path: every-pod.yaml, target: {kind: Service|Deployment}}
  - {path: every-service.yaml, target: {kind: Service}}
