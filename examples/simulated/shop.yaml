# It asks for more CPU and memory than it uses, and its two caches may outgrow the node's disk.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      nodeName: simulated
      containers:
        - name: web
          image: never-pulled
          resources: {requests: {cpu: "1", memory: 1Gi}}
          volumeMounts: [{name: cache, mountPath: /cache}]
      volumes: [{name: cache, emptyDir: {sizeLimit: 6Gi}}]
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: shop
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  recommenders: [{name: ebbtide}]
  updatePolicy: {updateMode: "Off"}
---
apiVersion: ebbtide.dev/v1alpha1
kind: ScratchPolicy
metadata:
  name: simulated
spec:
  nodeSelector:
    matchLabels: {kubernetes.io/hostname: simulated}
  mode: Report
