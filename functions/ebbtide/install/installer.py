"""Applies our manifests to a cluster."""

import time

from ebbtide.common.errors import EbbtideError
from ebbtide.install.common import NAME, Manifests
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import CRD, NAMESPACE, Ref
from ebbtide.kube.view import View
from ebbtide.resources import names

_ESTABLISH_SECONDS = 30


def apply(kube: Kube, manifests: Manifests) -> dict[Ref, str]:
    """What became of each object. Replacing another product's CRD could drop fields from all its objects."""
    outcomes = {}
    for kind, wanted in manifests:
        live = kube.get(ref := kind.ref_to(wanted))
        if live and kind in (CRD, NAMESPACE) and View(live, kind).labels.get(names.MANAGED_BY) != NAME:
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


def _is_established(kube: Kube, crd: Ref) -> bool:
    live = kube.get(crd)
    return live is not None and View(live, CRD).holds("Established")
