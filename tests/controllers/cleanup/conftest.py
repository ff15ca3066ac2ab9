import pytest

from tests.support.litter import Stepper
from tests.support.proxy import Proxy


@pytest.fixture
def proxy(bare):
    """With an administrator's rights, since the functions' account has none to clean up with."""
    with Proxy(bare.site.cluster, bare.folder / "proxy-kubeconfig", bare.site.cluster.token) as proxy:
        yield proxy


@pytest.fixture
def stepper(bare, proxy):
    return Stepper(bare, proxy.kubeconfig)
