# Says, in Events on the node, what would go before the kubelet's own threshold (10% by default) is reached.
apiVersion: ebbtide.dev/v1alpha1
kind: ScratchPolicy
metadata:
  name: every-node
spec:
  nodeSelector: "*"
  threshold: 15%
  minimumReclaim: 5%
  mode: Report
