apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebbtide
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ebbtide}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ebbtide}
    spec:
      serviceAccountName: ebbtide
      # A Service named ebbtide would set EBBTIDE_PORT.
      enableServiceLinks: false
      containers:
        - name: ebbtide
          image: ebbtide:0.2.0
          # It watches for itself, so the port takes no events and needs no authentication.
          args: [serve, --no-events, --host=0.0.0.0]
          env:
            # Without that Secret, the queue is a SQLite file in XDG_STATE_HOME.
            - {name: EBBTIDE_QUEUE, valueFrom: {secretKeyRef: {name: ebbtide-queue, key: url, optional: true}}}
            - {name: XDG_STATE_HOME, value: /var/lib/ebbtide}
            - {name: EBBTIDE_HOME_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          envFrom: [{configMapRef: {name: ebbtide-settings, optional: true}}]
          ports: [{name: http, containerPort: 8080}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: state, mountPath: /var/lib/ebbtide}]
      volumes: [{name: state, emptyDir: {}}]
