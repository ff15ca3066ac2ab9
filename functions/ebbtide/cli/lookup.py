"""Finding the cluster, the namespace and the Stack that a command names."""

from ebbtide.api.errors import EbbtideError
from ebbtide.api.kinds import STACK, Ref
from ebbtide.api.objects import Obj
from ebbtide.runtime import kubeconfig
from ebbtide.runtime.kube import Kube
from ebbtide.runtime.settings import Settings


def connect(settings: Settings, namespace: str | None) -> tuple[Kube, str]:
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
