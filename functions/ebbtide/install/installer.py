"""Applies our manifests to a cluster."""

import time

from ebbtide.common.errors import EbbtideError
from ebbtide.install.common import NAME, Manifests
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import CRD, NAMESPACE, Ref
from ebbtide.kube.view import View
from ebbtide.resources import names

_ESTABLISH_SECONDS = 30
#: The first with ValidatingAdmissionPolicy.
_OLDEST_MINOR = 30
_SHARED = (CRD, NAMESPACE)


def apply(kube: Kube, manifests: Manifests) -> dict[Ref, str]:
    """What became of each object. Replacing another product's CRD could drop fields from all its objects."""
    _check_release(kube)
    found = {kind.ref_to(wanted): (wanted, kube.get(kind.ref_to(wanted))) for kind, wanted in manifests}
    managers = {ref: View(live, ref.kind).labels.get(names.MANAGED_BY) for ref, (_, live) in found.items() if live}
    for ref, manager in managers.items():
        if manager == "Helm" and ref.kind not in _SHARED:
            raise EbbtideError(f"{ref} belongs to a Helm release, so nothing was changed; run `helm upgrade` instead")
    outcomes = {}
    for ref, (wanted, live) in found.items():
        if live and ref.kind in _SHARED and managers[ref] != NAME:
            outcomes[ref] = "left alone: not installed by Ebbtide"
        elif kube.apply(ref, wanted) == live:
            outcomes[ref] = "unchanged"
        else:
            outcomes[ref] = "updated" if live else "created"
    give_up_at = time.monotonic() + _ESTABLISH_SECONDS
    for ref in outcomes:
        while ref.kind == CRD and not _is_established(kube, ref):
            if time.monotonic() > give_up_at:
                raise EbbtideError(f"the API server has not accepted {ref}; see its status")
            time.sleep(0.05)
    return outcomes


def _check_release(kube: Kube) -> None:
    release = kube.request("GET", "/version")["gitVersion"]
    if int(release.split(".")[1]) < _OLDEST_MINOR:
        raise EbbtideError(f"Ebbtide needs Kubernetes 1.{_OLDEST_MINOR} or later, and this cluster has {release}")


def _is_established(kube: Kube, crd: Ref) -> bool:
    live = kube.get(crd)
    return live is not None and View(live, CRD).holds("Established")
