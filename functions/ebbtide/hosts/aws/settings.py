"""How a Lambda function reaches its cluster and its secrets."""

from ebbtide.runtime.settings import RuntimeSettings


class LambdaSettings(RuntimeSettings):
    eks_cluster: str | None = None
    """On Lambda: the name of an EKS cluster to sign in to, as the function's role."""
    eks_endpoint: str | None = None
    """On Lambda: that cluster's API endpoint."""
    eks_ca: str | None = None
    """On Lambda: that cluster's certificate authority, in base64."""
    kubeconfig_secret: str | None = None
    """On Lambda, for any other cluster: the name or ARN of a kubeconfig in Secrets Manager."""
    push_secret: str | None = None
    """On Lambda: the name or ARN of the secret in Secrets Manager that pushes must prove."""
