{{- /* The functions that take events, with commas. */}}
{{- define "ebbtide.reconciling" }}
{{- $unfit := ternary (include "ebbtide.clusterWide" . | splitList " ") list (ne .Values.watchNamespace "") }}
{{- $chosen := list }}
{{- range include "ebbtide.withEvents" . | splitList " " }}
{{- if and (has . $.Values.functions) (not (has . $unfit)) }}{{ $chosen = append $chosen . }}{{ end }}
{{- end }}
{{- join "," $chosen }}
{{- end }}

{{- /* Those that the webhook serves. */}}
{{- define "ebbtide.admitting" }}
{{- $chosen := list }}
{{- range include "ebbtide.withWebhook" . | splitList " " }}
{{- if and (has . $.Values.functions) $.Values.webhook.enabled (not $.Values.watchNamespace) }}{{ $chosen = append $chosen . }}{{ end }}
{{- end }}
{{- join "," $chosen }}
{{- end }}

{{- /* The account, Deployment, Service, disruption budget and NetworkPolicy of one process. */}}
{{- define "ebbtide.process" }}
{{- $values := .root.Values }}
{{- $namespace := .root.Release.Namespace }}
{{- $version := .root.Chart.AppVersion }}
{{- $image := printf "%s:%s" $values.image.repository ($values.image.tag | default $version) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .name }}, namespace: {{ $namespace | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .name }}, namespace: {{ $namespace | quote }}}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .name }}}
    spec:
      serviceAccountName: {{ .name }}
      # A Service named ebbtide would set EBBTIDE_PORT.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $values.imagePullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: {{ .name }}}}
      containers:
        - name: ebbtide
          image: {{ $image | quote }}
          args: {{ concat (list "serve" "--no-events" "--host=0.0.0.0" (printf "--port=%d" .port)) .args | toJson }}
          env:
            - {name: XDG_STATE_HOME, value: /var/lib/ebbtide}
            - {name: EBBTIDE_HOME_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: EBBTIDE_CONCERNS, value: {{ .concerns | quote }}}
            - {name: EBBTIDE_AGENT_IMAGE, value: {{ $image | quote }}}
            - {name: EBBTIDE_WORKSPACE_IMAGE, value: {{ printf "%s:%s" $values.workspaceImage.repository ($values.workspaceImage.tag | default $version) | quote }}}
            - {name: EBBTIDE_KUBELET_ACCESS, value: {{ ternary "proxy" "direct" $values.kubeletProxy }}}
            {{- with $values.watchNamespace }}
            - {name: EBBTIDE_WATCH_NAMESPACE, value: {{ quote . }}}
            {{- end }}
            {{- with .queue }}
            - {name: EBBTIDE_QUEUE, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}}
            {{- end }}
            {{- range $flag, $value := .settings }}
            - {name: EBBTIDE_{{ $flag | upper | replace "-" "_" }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
            {{- end }}
          {{- if .withSecrets }}
          envFrom: [{secretRef: {name: ebbtide-settings, optional: true}}]
          {{- end }}
          ports: [{name: {{ lower .scheme }}, containerPort: {{ .port }}}]
          livenessProbe: {httpGet: {path: /healthz, port: {{ lower .scheme }}, scheme: {{ .scheme }}}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: {{ lower .scheme }}, scheme: {{ .scheme }}}, timeoutSeconds: 5, periodSeconds: 5}
          resources: {{ toJson .resources }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: state, mountPath: /var/lib/ebbtide}
            - {name: tmp, mountPath: /tmp}
            {{- if .withSecrets }}
            - {name: files, mountPath: /etc/ebbtide, readOnly: true}
            {{- end }}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {medium: Memory}}
        {{- if .withSecrets }}
        - {name: files, secret: {secretName: ebbtide-files, optional: true}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
  namespace: {{ $namespace | quote }}
  labels: {app.kubernetes.io/name: {{ .name }}}
spec:
  selector: {app.kubernetes.io/name: {{ .name }}}
  ports: [{name: {{ lower .scheme }}, port: {{ .servicePort }}, targetPort: {{ lower .scheme }}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ .name }}, namespace: {{ $namespace | quote }}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
{{- if $values.networkPolicy.enabled }}
---
# The way out stays open: to the API server, kubelets, git servers and the queue.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ .name }}, namespace: {{ $namespace | quote }}}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
  policyTypes: [Ingress]
  ingress: {{ toJson .ingress }}
{{- end }}
{{- end }}
