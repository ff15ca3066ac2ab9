# Sizing and scratch take a sample each minute, and so stay up. The other Services still scale to zero.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [ping.yaml]
patches:
  - target: {kind: Service, name: ebbtide-(sizing|scratch)}
    # Of two such flags, the last counts.
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --sweep-interval=1m}
  - target: {kind: Trigger, name: ebbtide-(stack|workspace|cleanup)}
    patch: |
      - {op: add, path: /spec/filters/-, value: {not: {exact: {every: minute}}}}
