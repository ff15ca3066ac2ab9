from contextlib import suppress

import pytest

from ebbtide.install import installer
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CRD
from ebbtide.resources.kinds import CHECKPOINT, VPA
from tests.controllers.sizing.fleet import DEFINITIONS, Fleet
from tests.support.proxy import Proxy
from tests.support.waiting import until


@pytest.fixture(scope="module")
def undefine(bare_site):
    """Also runs at the end, since other tests share the cluster and know only one kind of `pods`."""

    def remove():
        refs = [CRD.ref_to(crd) for _, crd in DEFINITIONS]
        for ref in refs:
            with suppress(ApiError):
                bare_site.admin.request("DELETE", ref.path)
        until(lambda: not any(map(bare_site.admin.get, refs)))

    yield remove
    remove()


@pytest.fixture
def proxy(bare):
    """With the rights of the account that the function runs under."""
    with Proxy(bare.site.cluster, bare.folder / "proxy-kubeconfig", bare.site.token_of("ebbtide-sizing")) as proxy:
        yield proxy


@pytest.fixture
def fleet(bare, proxy, undefine):
    installer.apply(bare.kube, DEFINITIONS)
    yield Fleet(bare, proxy.kubeconfig)
    for kind in (VPA, CHECKPOINT):
        with suppress(ApiError):
            bare.kube.request("DELETE", kind.path(bare.namespace))
