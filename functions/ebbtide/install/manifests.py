"""What `ebbtide install` applies. Each object is labelled as ours."""

from ebbtide.controllers import registry
from ebbtide.install import approval, crds, rbac, webhooks
from ebbtide.install.common import HOME, NAME, Manifests
from ebbtide.kube.kinds import CRD, WEBHOOK
from ebbtide.kube.merge import merge
from ebbtide.resources import names

__all__ = ["HOME", "NAME", "access", "access_within", "definitions", "webhook"]


def definitions() -> Manifests:
    return _labelled([*((CRD, definition) for definition in crds.definitions()), *approval.policy()])


def access(namespace: str = HOME) -> Manifests:
    return _labelled([*rbac.cluster_wide(namespace), *approval.roles()])


def access_within(namespace: str) -> Manifests:
    return _labelled(rbac.within(namespace))


def webhook(url: str, ca: bytes = b"") -> Manifests:
    return _labelled([(WEBHOOK, webhooks.below_url(registry.load_all(), url, ca))])


def _labelled(manifests: Manifests) -> Manifests:
    return [(kind, merge(obj, {"metadata": {"labels": {names.MANAGED_BY: NAME}}})) for kind, obj in manifests]
