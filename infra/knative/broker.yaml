# Knative sends a token only to a destination that has an audience, and a Knative Service announces none.
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: ebbtide
  annotations:
    # The source sends a kind's events one by one. Without this, the in-memory channel would make it wait for each to be
    # handled, and so for a minute of retries whenever one object fails.
    messaging.knative.dev/async-handler: "true"
spec:
  delivery:
    # About a minute in all, which covers a cold start.
    retry: 7
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink:
      ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ebbtide-dead-letters}
      uri: /dead-letters
      audience: ebbtide
