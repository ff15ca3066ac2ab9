# One Stack for each kind of source, as users of the Pulumi operator write them.
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: from-git, namespace: default}
spec:
  stack: acme/prod
  projectRepo: https://git.example/acme/infra
  branch: refs/heads/main
  repoDir: network/
  shallow: true
  refresh: true
  destroyOnFinalize: true
  serviceAccountName: deployer
  config:
    network:zones: [a, b]
    network:limits: {subnets: 4, public: false}
  envRefs:
    PULUMI_ACCESS_TOKEN: {type: Secret, secret: {name: pulumi, key: token}}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: from-flux, namespace: default}
spec:
  stack: staging
  preview: true
  fluxSource:
    sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, name: infra}
    dir: database/
  configRef:
    settings: {name: database, key: settings.json, json: true}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: from-image, namespace: default}
spec:
  stack: dev
  continueResyncOnCommitMatch: true
  resyncFrequencySeconds: 600
  workspaceTemplate:
    spec:
      image: acme/infra:1
      imagePullPolicy: IfNotPresent
      local: {dir: /home/pulumi/infra}
---
apiVersion: pulumi.com/v1
kind: Program
metadata: {name: greeting, namespace: default}
program:
  variables: {word: hello}
  outputs: {said: "${word}"}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: from-program, namespace: default}
spec:
  stack: dev
  programRef: {name: greeting}
