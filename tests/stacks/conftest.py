"""A stand-in for Flux's CRD. The tests write the status that its controller would."""

import pytest

from ebbtide.api.kinds import CRD, FLUX_SOURCES
from ebbtide.runtime import installer


@pytest.fixture
def flux(bare):
    kind = FLUX_SOURCES[0]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": kind.group,
        "scope": "Namespaced",
        "names": {"kind": kind.name, "plural": kind.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    installer.apply(bare.kube, [(CRD, CRD.new({"name": f"{kind.plural}.{kind.group}"}, spec=spec))])
    return kind
