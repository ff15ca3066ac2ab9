"""Finding the cluster, the namespace and the Stack that a command names."""

from ebbtide.common.errors import EbbtideError
from ebbtide.kube import kubeconfig
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView


def connect(settings: ClusterSettings, namespace: str | None) -> tuple[Kube, str]:
    connection, usual = kubeconfig.find_cluster(settings)
    return kubeconfig.connect(settings, connection), namespace or usual


def stack_ref(name: str, namespace: str) -> Ref:
    """Takes NAME, kubectl's stack/NAME, or NAMESPACE/NAME."""
    prefix, _, name = name.rpartition("/")
    is_kind = prefix.lower().removesuffix(".pulumi.com") in ("", "stack", "stacks")
    return STACK.ref(namespace if is_kind else prefix, name)


def existing(kube: Kube, ref: Ref) -> StackView:
    if (found := kube.read(StackView, ref.namespace, ref.name)) is None:
        raise EbbtideError(f"there is no Stack {ref.name} in the namespace {ref.namespace}")
    return found


def stack(settings: ClusterSettings, name: str, namespace: str | None) -> tuple[Kube, StackView]:
    kube, namespace = connect(settings, namespace)
    return kube, existing(kube, stack_ref(name, namespace))


def annotate(kube: Kube, stack: StackView, key: str, value: str | None) -> StackView:
    return StackView(kube.patch(stack.ref, {"metadata": {"annotations": {key: value}}}))
