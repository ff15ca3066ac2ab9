apiVersion: apps/v1
kind: Deployment
metadata: {name: ebbtide-forwarder, namespace: ebbtide-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ebbtide-forwarder}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbtide-forwarder}
    spec:
      serviceAccountName: ebbtide-forwarder
      # A Service named ebbtide would set EBBTIDE_PORT.
      enableServiceLinks: false
      containers:
        - name: ebbtide
          image: ebbtide:0.2.0
          args: [forward, --probes, --host=0.0.0.0]
          # It has EBBTIDE_SINK, and AWS keys if the pod has no role.
          envFrom: [{secretRef: {name: ebbtide-forwarder}}]
          ports: [{name: http, containerPort: 8080}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 50m, memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
