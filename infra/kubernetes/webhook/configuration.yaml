# A webhook that is down is skipped after 3 seconds at most, so it cannot block the cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: ebbtide
webhooks:
  - name: workspaces.defaults.ebbtide.dev
    clientConfig:
      service: {namespace: ebbtide-system, name: ebbtide-webhook, path: /admit/defaults}
    rules:
      - {apiGroups: [auto.pulumi.com], apiVersions: [v1alpha1], resources: [workspaces], operations: [CREATE, UPDATE]}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 3
  - name: pods.defaults.ebbtide.dev
    clientConfig:
      service: {namespace: ebbtide-system, name: ebbtide-webhook, path: /admit/defaults}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {ebbtide.dev/defaults: enabled}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 3
  - name: pods.scratch.ebbtide.dev
    clientConfig:
      service: {namespace: ebbtide-system, name: ebbtide-webhook, path: /admit/scratch}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {ebbtide.dev/scratch: enabled}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 3
