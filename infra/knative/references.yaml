# Has kustomize carry an overlay's namespace, and the generated name of its ConfigMap, into a Knative Service.
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: serving.knative.dev, kind: Service, path: spec/template/spec/containers/envFrom/configMapRef/name}
  - kind: Namespace
    version: v1
    fieldSpecs:
      - {group: serving.knative.dev, kind: Service, path: spec/template/spec/containers/env/value}
