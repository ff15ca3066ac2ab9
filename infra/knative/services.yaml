# One Service for each function. every-pod.yaml and every-service.yaml add what they share.
# Each admits the pump, and the account that Knative makes for the Service's Trigger.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: ebbtide-stack
spec:
  template:
    spec:
      serviceAccountName: ebbtide-stack
      containers:
        - args:
            - serve
            - --concerns=stack
            - --oidc-subjects=system:serviceaccount:ebbtide-system:ebbtide-pump,system:serviceaccount:ebbtide-system:ebbtide-stack-oidc-eventing.knative.dev-trigger
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: ebbtide-workspace
spec:
  template:
    spec:
      serviceAccountName: ebbtide-workspace
      containers:
        - args:
            - serve
            - --concerns=workspace
            - --oidc-subjects=system:serviceaccount:ebbtide-system:ebbtide-pump,system:serviceaccount:ebbtide-system:ebbtide-workspace-oidc-eventing.knative.dev-trigger
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: ebbtide-cleanup
spec:
  template:
    spec:
      serviceAccountName: ebbtide-cleanup
      containers:
        - args:
            - serve
            - --concerns=cleanup
            - --oidc-subjects=system:serviceaccount:ebbtide-system:ebbtide-pump,system:serviceaccount:ebbtide-system:ebbtide-cleanup-oidc-eventing.knative.dev-trigger
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: ebbtide-sizing
spec:
  template:
    spec:
      serviceAccountName: ebbtide-sizing
      containers:
        - args:
            - serve
            - --concerns=sizing
            - --oidc-subjects=system:serviceaccount:ebbtide-system:ebbtide-pump,system:serviceaccount:ebbtide-system:ebbtide-sizing-oidc-eventing.knative.dev-trigger
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: ebbtide-scratch
spec:
  template:
    spec:
      serviceAccountName: ebbtide-scratch
      containers:
        - args:
            - serve
            - --concerns=scratch
            - --oidc-subjects=system:serviceaccount:ebbtide-system:ebbtide-pump,system:serviceaccount:ebbtide-system:ebbtide-scratch-oidc-eventing.knative.dev-trigger
---
# A dead letter is sent in the name of the Trigger that gave up on it.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: ebbtide-dead-letters
spec:
  template:
    spec:
      serviceAccountName: ebbtide-dead-letters
      containers:
        - args:
            - serve
            - --concerns=none
            - --oidc-subjects=system:serviceaccount:ebbtide-system:ebbtide-*-oidc-eventing.knative.dev-trigger
