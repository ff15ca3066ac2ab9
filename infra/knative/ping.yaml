# Starts the resync, which makes up for lost events. A ping each minute would keep the Services from scaling to zero.
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: ebbtide
spec:
  schedule: "*/5 * * * *"
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: ebbtide}
