# An authority of its own outlasts the server's certificates. Were those self-signed, the API server would distrust the
# old one at each renewal, and skip the webhook until the kubelet had brought the new one into the pod.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ebbtide-webhook, namespace: ebbtide-system}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: ebbtide-webhook-authority, namespace: ebbtide-system}
spec:
  isCA: true
  secretName: ebbtide-webhook-authority
  commonName: ebbtide-webhook-authority
  duration: 87600h
  issuerRef: {name: ebbtide-webhook}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ebbtide-webhook-authority, namespace: ebbtide-system}
spec:
  ca: {secretName: ebbtide-webhook-authority}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: ebbtide-webhook, namespace: ebbtide-system}
spec:
  secretName: ebbtide-webhook
  commonName: ebbtide-webhook.ebbtide-system.svc
  dnsNames: [ebbtide-webhook.ebbtide-system.svc]
  issuerRef: {name: ebbtide-webhook-authority}
