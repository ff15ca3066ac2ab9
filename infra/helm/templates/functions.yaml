{{- if and (has "stack" .Values.functions) (not (has "workspace" .Values.functions)) }}
{{- fail "functions: stack needs workspace" }}
{{- end }}
{{- if not (or (include "ebbtide.reconciling" .) (include "ebbtide.admitting" .)) }}
{{- fail "functions: none of them can run with this watchNamespace and webhook.enabled" }}
{{- end }}
{{- with include "ebbtide.reconciling" . }}
{{- /* A rule with no `from` would let everyone in. */}}
{{- $ingress := list }}
{{- with $.Values.networkPolicy.from }}{{ $ingress = list (dict "from" . "ports" (list (dict "port" 8080))) }}{{ end }}
{{- include "ebbtide.process" (dict
  "root" $ "name" "ebbtide" "concerns" . "args" list "port" 8080 "servicePort" 8080 "scheme" "HTTP" "ingress" $ingress
  "settings" $.Values.settings "withSecrets" true
  "replicas" $.Values.replicas "resources" $.Values.resources "queue" $.Values.queue.secretName) }}
{{- end }}
