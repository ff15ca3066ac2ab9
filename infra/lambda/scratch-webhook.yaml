# Like webhook.yaml, for the URL of the function `webhook`.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: ebbtide-scratch
webhooks:
  - name: pods.scratch.ebbtide.dev
    clientConfig: {url: "https://function-url.invalid/admit/scratch"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {ebbtide.dev/scratch: enabled}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 5
