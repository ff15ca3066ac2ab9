{{- with include "ebbtide.admitting" . }}
{{- include "ebbtide.process" (dict
  "root" $ "name" "ebbtide-webhook" "concerns" . "port" 8443 "scheme" "HTTPS"
  "args" (list "--no-watch" "--no-pump" "--no-sweep" "--webhook-service=ebbtide-webhook")
  "ingress" (list (dict "ports" (list (dict "port" 8443))))
  "replicas" $.Values.webhook.replicas "resources" $.Values.webhook.resources) }}
---
apiVersion: v1
kind: Service
metadata: {name: ebbtide-webhook, namespace: {{ $.Release.Namespace | quote }}}
spec:
  selector: {app.kubernetes.io/name: ebbtide-webhook}
  ports: [{name: https, port: 443, targetPort: https}]
---
# The webhook itself fills in each caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: ebbtide}
webhooks:
{{- include "ebbtide.hooks" $ }}
{{- end }}
