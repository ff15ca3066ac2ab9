"""The applier, against a real API server."""

import pytest

from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.errors import Stale
from ebbtide.kube.kinds import SECRET
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from tests.support.proxy import Answer


def test_a_create_is_skipped_only_if_the_object_exists(bare, proxy):
    kube = kubeconfig.connect(AllSettings(kubeconfig=str(proxy.kubeconfig)))
    making = plan.Plan([plan.create(SECRET, SECRET.new({"name": "app", "namespace": bare.namespace}))])
    # What the API server answers when two creates race for a ResourceQuota.
    proxy.once(lambda request: True, lambda request: Answer(409, {"kind": "Status", "reason": "Conflict"}))
    with pytest.raises(Stale):
        Applier(kube).apply(making)
    assert [Applier(kube).apply(making) for _ in range(2)] == [making] * 2
    assert bare.get(SECRET)
