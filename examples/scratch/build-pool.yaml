# Evicts on the nodes of a pool that scales up. Its name sorts before every-node, so it has the nodes that both select.
apiVersion: ebbtide.dev/v1alpha1
kind: ScratchPolicy
metadata:
  name: build-pool
spec:
  nodeSelector:
    matchLabels: {pool: build}
  reserve: 5Gi
  threshold: 20%
  minimumReclaim: 10Gi
  mode: EvictPods
  oversized: Warn
