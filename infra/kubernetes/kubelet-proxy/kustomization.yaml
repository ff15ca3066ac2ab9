# The right that --kubelet-access=proxy needs, for any layout. It also allows running commands in every pod.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rights.yaml]
