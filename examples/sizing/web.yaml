# Recommends requests for the Deployment `web`. With any other mode than Off, the VPA's updater applies them.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: web
spec:
  recommenders:
    - name: ebbtide
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy: {updateMode: "Off"}
  resourcePolicy:
    containerPolicies:
      - containerName: "*"
        maxAllowed: {cpu: "2", memory: 4Gi}
