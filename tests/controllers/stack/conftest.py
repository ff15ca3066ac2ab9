"""Fixtures for the tests that set their own functions up."""

import pytest

from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.install import installer
from ebbtide.kube.kinds import CRD
from ebbtide.resources.kinds import FLUX_SOURCES
from tests.support.commands import serving


@pytest.fixture
def serve(bare, keep):
    """Starts a replica of the functions beside a local node. No resync makes up for a lost event or marker."""
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    usual = ("--concerns=stack,workspace", "--sweep-interval=1h")
    return lambda *flags: keep(serving(bare.site.account, bare.folder, *usual, *flags))


@pytest.fixture
def flux(bare):
    """A stand-in for Flux's CRD. The tests write the status that its controller would."""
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
