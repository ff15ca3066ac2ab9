"""One folder for each function that is deployed. They meet only through Kubernetes objects."""
