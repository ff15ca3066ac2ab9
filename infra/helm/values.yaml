# Each works without the others, except that stack needs workspace. The account gets the rights of these alone.
functions: [stack, workspace, cleanup, sizing, scratch, defaults]

# An empty tag is the chart's appVersion.
image: {repository: ebbtide, tag: ""}
# For Stacks that name no image. The agent is always copied from `image`, so any image with an engine will do.
workspaceImage: {repository: ebbtide-workspace, tag: ""}
imagePullSecrets: []

# None is a leader. Several share their work only through PostgreSQL.
replicas: 1
# A Secret whose key `url` is that of a PostgreSQL or SQS queue. Without one, the queue is a file that goes with the pod.
queue: {secretName: ""}

# Serve this namespace alone, with a Role there. Cleanup, scratch and the webhook are then off.
watchNamespace: ""
# Any setting by the name of its flag, such as {max-runs: 100}. Two Secrets are optional: ebbtide-settings has
# variables such as EBBTIDE_NOTIFY_URL, and ebbtide-files is mounted at /etc/ebbtide, for settings that name a file.
settings: {}
# Reach kubelets through the API server. That right also allows running commands in every pod.
kubeletProxy: false

# 10,000 Stacks took 150 MB in docs/benchmarks.md, without their pods and Updates.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}

# It serves the functions defaults and scratch. While it is down, objects are admitted as they are.
webhook:
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 256Mi}

networkPolicy:
  enabled: true
  # Who may reach the metrics, the status page and /push. The webhook's port is open, as the API server has no label.
  from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}

# They stay after `helm uninstall`.
crds:
  install: true
  # Set this to false if the Pulumi operator's CRDs are there.
  pulumi: true

nodeSelector: {}
tolerations: []
