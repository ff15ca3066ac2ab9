"""How to reach the API server and the kubelets."""

from typing import Annotated, Literal

from pydantic import Field

from ebbtide.common.model import AnyCase
from ebbtide.common.settings import Seconds, Settings


class ClusterSettings(Settings):
    kubeconfig: str | None = None
    """The kubeconfig file. Otherwise KUBECONFIG, ~/.kube/config, or the pod's service account."""
    context: str | None = None
    """The kubeconfig context."""
    kube_api_qps: float = Field(default=100, ge=0)
    """Requests a second to the API server; 0 lifts the limit."""
    kube_api_burst: int = Field(default=200, ge=1)
    """Requests that may go at once before that rate applies."""
    kube_api_timeout: Seconds = Field(default=15, gt=0)
    """How long to wait for an answer from the API server."""


class KubeletSettings(Settings):
    kubelet_access: Annotated[Literal["direct", "proxy"], AnyCase] = "direct"
    """How to reach kubelets: direct needs the right nodes/stats; proxy needs nodes/proxy, which also allows exec."""
    kubelet_ca: str | None = None
    """A PEM file with the authority that signs the kubelets' serving certificates. Otherwise the cluster's."""
    kubelet_insecure_tls: bool = False
    """Send our token to kubelets without verifying them, and so to any address that a Node states."""
    kubelet_timeout: Seconds = Field(default=5, gt=0)
    """How long a kubelet may take to give its stats."""
