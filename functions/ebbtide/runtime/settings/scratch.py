from typing import Annotated, Literal

from pydantic import Field

from ebbtide.api.model import AnyCase
from ebbtide.api.scratch import Size
from ebbtide.runtime.settings.group import Group, Seconds


class Scratch(Group):
    """The settings of the `scratch` function."""

    workspace_scratch_size: Size | None = None
    """The sizeLimit of each workspace's volume, with a request to match. Otherwise there is neither."""
    kubelet_access: Annotated[Literal["direct", "proxy"], AnyCase] = "direct"
    """How to reach kubelets: direct needs the right nodes/stats; proxy needs nodes/proxy, which also allows exec."""
    kubelet_ca: str | None = None
    """A PEM file with the authority that signs the kubelets' serving certificates. Otherwise the cluster's."""
    kubelet_insecure_tls: bool = False
    """Send our token to kubelets without verifying them, and so to any address that a Node states."""
    kubelet_timeout: Seconds = Field(default=5, gt=0)
    """How long a kubelet may take to give its stats."""
