"""The resync, against a real API server."""

import pytest

from ebbtide.controllers import registry
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.cache import Cache
from ebbtide.kube.errors import ApiError
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime import resync
from ebbtide.runtime.controller import Context
from ebbtide.runtime.hints import Resync, Wake
from tests.support.proxy import Answer


def test_a_resync_goes_on_through_markers_and_wakes_every_object(bare, proxy):
    kube = kubeconfig.connect(AllSettings(kubeconfig=str(proxy.kubeconfig)))
    made = {bare.stack(f"s{number}")["metadata"]["name"] for number in range(25)}
    woken, positions, steps = set(), [Resync()], 0
    while positions:
        markers = list(
            resync.step(Context(kube, AllSettings()), registry.load_all(), positions.pop(), Cache(), page_size=1)
        )
        woken |= {marker.name for marker in markers if isinstance(marker, Wake) and marker.namespace == bare.namespace}
        positions, steps = [marker for marker in markers if isinstance(marker, Resync)], steps + 1
    assert woken == made
    assert steps >= 3


def test_a_kind_that_cannot_be_listed_does_not_cost_those_before_it_their_wakes(bare, proxy):
    kube = kubeconfig.connect(AllSettings(kubeconfig=str(proxy.kubeconfig)))
    bare.stack()
    proxy.once(lambda request: request.path == CLEANUP_POLICY.path(), lambda _: Answer(500))
    markers = []
    with pytest.raises(ApiError):
        markers.extend(resync.step(Context(kube, AllSettings()), registry.load_all(), Resync(), Cache()))
    assert Wake("stack", bare.namespace, "app") in markers
