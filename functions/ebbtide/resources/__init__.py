"""The custom resources. Each has a `schema`, from which its CRD is made, and a `view` by which code reads it."""
