"""The names and the form that all our manifests share."""

from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj

NAME = "ebbtide"
HOME = "ebbtide-system"
Manifests = list[tuple[Kind, Obj]]


def named(part: str) -> str:
    """The name of a function's account, role, Service and so on."""
    return f"{NAME}-{part}"


def group_of(account: str) -> str:
    """It has that account's rights, for a caller from outside, such as a Lambda function's role on EKS."""
    return f"{NAME}:{account}"
