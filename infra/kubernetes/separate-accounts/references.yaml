# Has the absent account follow an overlay's namespace, so that no binding names one in somebody else's.
nameReference:
  - kind: Namespace
    version: v1
    fieldSpecs:
      - {kind: ClusterRoleBinding, path: subjects/namespace}
