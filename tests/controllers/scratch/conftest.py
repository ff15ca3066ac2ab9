"""Nodes whose stats a test sets, and the controller under its own account."""

import pytest

from ebbtide.kube.kinds import SERVICE_ACCOUNT
from ebbtide.resources.kinds import SCRATCH_POLICY, SCRATCH_PRESSURE
from tests.controllers.scratch.driver import Driver
from tests.support.kubelets import Kubelet
from tests.support.proxy import Proxy


@pytest.fixture
def new_node(bare, keep):
    bare.until(lambda: bare.get(SERVICE_ACCOUNT, "default"))
    yield lambda suffix, **more: keep(Kubelet(bare, f"{bare.namespace}-{suffix}", **more))
    for kind in (SCRATCH_POLICY, SCRATCH_PRESSURE):
        bare.kube.request("DELETE", kind.path())


@pytest.fixture
def node(new_node):
    """It has 1000Mi, of which 900Mi are allocatable."""
    return new_node("a")


@pytest.fixture
def proxy(bare):
    with Proxy(bare.site.cluster, bare.folder / "proxied", bare.site.token_of("ebbtide-scratch")) as proxy:
        yield proxy


@pytest.fixture
def controller(bare, proxy):
    return Driver(proxy.kubeconfig, kubelet_ca=str(bare.site.cluster.ca_file))
