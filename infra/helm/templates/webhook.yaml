{{- with include "ebbtide.admitting" . }}
{{- include "ebbtide.process" (dict
  "root" $ "name" "ebbtide-webhook" "concerns" . "port" 8443 "servicePort" 443 "scheme" "HTTPS"
  "settings" (omit $.Values.settings "push-secret-file" "auth-token-file")
  "args" (list "--no-watch" "--no-pump" "--no-sweep" "--webhook-service=ebbtide-webhook")
  "ingress" (list (dict "ports" (list (dict "port" 8443))))
  "replicas" $.Values.webhook.replicas "resources" $.Values.webhook.resources) }}
---
# The webhook itself fills in each caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: ebbtide}
webhooks:
{{- include "ebbtide.hooks" $ }}
{{- end }}
