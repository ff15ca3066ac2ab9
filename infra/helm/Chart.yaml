apiVersion: v2
name: ebbtide
description: Runs OpenTofu and Pulumi stacks on Kubernetes, and cleans up, sizes and guards what runs beside them
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
