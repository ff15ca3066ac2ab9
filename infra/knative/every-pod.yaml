# A Kubernetes Service named ebbtide would set EBBTIDE_PORT.
- {op: add, path: /spec/template/spec/enableServiceLinks, value: false}
- {op: add, path: /spec/template/spec/containers/0/name, value: ebbtide}
- {op: add, path: /spec/template/spec/containers/0/image, value: "ebbtide:0.2.0"}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --host=0.0.0.0}
- op: add
  path: /spec/template/spec/containers/0/env
  value:
    - {name: EBBTIDE_QUEUE, valueFrom: {secretKeyRef: {name: ebbtide-queue, key: url}}}
    # Knative has fieldRef behind a feature flag, so references.yaml makes this follow an overlay's namespace.
    - {name: EBBTIDE_HOME_NAMESPACE, value: ebbtide-system}
- op: add
  path: /spec/template/spec/containers/0/envFrom
  value: [{configMapRef: {name: ebbtide-settings, optional: true}}]
- op: add
  path: /spec/template/spec/containers/0/resources
  value: {requests: {cpu: 50m, memory: 128Mi}}
# On the container, as Knative has the pod's securityContext behind a feature flag.
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
