"""Finding the cluster, the namespace and the object that a command names."""

from contextlib import suppress

from ebbtide.common.errors import EbbtideError
from ebbtide.common.spelling import suggestion
from ebbtide.kube import kubeconfig
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NAMESPACE, Kind, Ref
from ebbtide.kube.settings import ClusterSettings
from ebbtide.kube.view import View
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.resources.kinds import CLEANUP_POLICY, STACK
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
        check_namespace(kube, ref.namespace)
        meant = nearest(kube, ref.kind, ref.namespace, ref.name)
        raise EbbtideError(f"there is no Stack {ref.name} in the namespace {ref.namespace}{meant}")
    return found


def nearest(kube: Kube, kind: Kind, namespace: str, name: str) -> str:
    """The end of a message about an object that does not exist."""
    try:
        return suggestion(name, (View(each, kind).name for each in kube.items(kind, namespace, metadata_only=True)))
    except ApiError:
        return ""


def check_namespace(kube: Kube, namespace: str) -> None:
    """For a list that came back empty. Whoever may not read namespaces learns nothing here."""
    with suppress(ApiError):
        if namespace and kube.get(NAMESPACE.ref("", namespace)) is None:
            raise EbbtideError(f"there is no namespace {namespace}{nearest(kube, NAMESPACE, '', namespace)}")


def policy_name(argument: str) -> str:
    """Takes NAME, or kubectl's cleanuppolicy/NAME."""
    prefix, _, name = argument.partition("/")
    return name if prefix.lower().removesuffix(".ebbtide.dev") in ("cleanuppolicy", "cleanuppolicies") else argument


def policy(kube: Kube, argument: str) -> CleanupPolicyView:
    if (found := kube.read(CleanupPolicyView, "", name := policy_name(argument))) is None:
        raise EbbtideError(f"there is no CleanupPolicy {name}{nearest(kube, CLEANUP_POLICY, '', name)}")
    return found


def stack(settings: ClusterSettings, name: str, namespace: str | None) -> tuple[Kube, StackView]:
    kube, namespace = connect(settings, namespace)
    return kube, existing(kube, stack_ref(name, namespace))


def annotate(kube: Kube, stack: StackView, key: str, value: str | None) -> StackView:
    return StackView(kube.patch(stack.ref, {"metadata": {"annotations": {key: value}}}))
