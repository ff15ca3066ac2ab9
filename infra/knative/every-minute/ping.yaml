# Only the Triggers of the controllers that take samples pass this ping. Their Services then stay up.
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata: {name: ebbtide-every-minute, namespace: ebbtide-system}
spec:
  schedule: "*/1 * * * *"
  ceOverrides:
    extensions: {every: minute}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: ebbtide}
