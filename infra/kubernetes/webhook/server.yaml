apiVersion: v1
kind: Service
metadata: {name: ebbtide-webhook, namespace: ebbtide-system}
spec:
  selector: {app.kubernetes.io/name: ebbtide-webhook}
  ports: [{name: https, port: 443, targetPort: https}]
---
# A Deployment under Knative too, since the API server would not wait for a cold start.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ebbtide-webhook, namespace: ebbtide-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ebbtide-webhook}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbtide-webhook}
    spec:
      serviceAccountName: ebbtide-webhook
      # A Service named ebbtide would set EBBTIDE_PORT.
      enableServiceLinks: false
      containers:
        - name: ebbtide
          image: ebbtide:0.2.0
          args:
            - serve
            - --concerns=all
            # With these four off, only admission is left.
            - --no-events
            - --no-watch
            - --no-pump
            - --no-sweep
            - --host=0.0.0.0
            - --port=8443
            - --tls-cert=/etc/ebbtide/tls.crt
            - --tls-key=/etc/ebbtide/tls.key
          envFrom: [{configMapRef: {name: ebbtide-settings, optional: true}}]
          ports: [{name: https, containerPort: 8443}]
          livenessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: https, scheme: HTTPS}, timeoutSeconds: 5}
          resources: {requests: {cpu: 50m, memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: tls, mountPath: /etc/ebbtide, readOnly: true}]
      volumes: [{name: tls, secret: {secretName: ebbtide-webhook}}]
