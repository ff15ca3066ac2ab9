"""Finding the cluster, the namespace and the Stack that a command names."""

from ebbtide.common.errors import EbbtideError
from ebbtide.kube import kubeconfig
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources.kinds import STACK


def connect(settings: ClusterSettings, namespace: str | None) -> tuple[Kube, str]:
    connection, usual = kubeconfig.find_cluster(settings)
    return kubeconfig.connect(settings, connection), namespace or usual


def stack_ref(name: str, namespace: str) -> Ref:
    """Takes NAME, kubectl's stack/NAME, or NAMESPACE/NAME."""
    prefix, _, name = name.rpartition("/")
    is_kind = prefix.lower().removesuffix(".pulumi.com") in ("", "stack", "stacks")
    return STACK.ref(namespace if is_kind else prefix, name)


def existing(kube: Kube, ref: Ref) -> Obj:
    if (found := kube.get(ref)) is None:
        raise EbbtideError(f"there is no {ref.kind.name} {ref.name} in the namespace {ref.namespace}")
    return found
