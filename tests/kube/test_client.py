"""The client is kind to the API server, and takes no error for absence."""

import time

import pytest

from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CONFIG_MAP, Kind
from ebbtide.resources.kinds import STACK
from tests.support.proxy import Answer


@pytest.fixture
def kube(proxy):
    return kubeconfig.connect(AllSettings(kubeconfig=str(proxy.kubeconfig), kube_api_timeout=2))


def test_only_a_real_404_means_gone(bare, proxy, kube):
    assert kube.get(STACK.ref(bare.namespace, "app")) is None
    with pytest.raises(ApiError, match="CRD installed"):
        bare.kube.get(Kind("missing.example/v1", "Thing", "things").ref(bare.namespace, "app"))
    proxy.intercept = lambda request: Answer(404)
    with pytest.raises(ApiError):
        kube.get(STACK.ref(bare.namespace, "app"))


def test_a_short_retry_after_is_waited_out(bare, proxy, kube):
    bare.stack()
    proxy.once(lambda request: True, lambda request: Answer(429, headers={"Retry-After": "1"}))
    began = time.monotonic()
    assert kube.get(STACK.ref(bare.namespace, "app"))
    assert time.monotonic() - began >= 1


def test_a_long_retry_after_ends_the_invocation_and_holds_back_that_kind_alone(bare, proxy, kube):
    proxy.once(lambda request: True, lambda request: Answer(429, headers={"Retry-After": "200"}))
    for _ in range(2):
        with pytest.raises(ApiError) as caught:
            kube.get(STACK.ref(bare.namespace, "app"))
        assert caught.value.retry_after > 100
    assert len(proxy.requests) == 1
    assert kube.get(CONFIG_MAP.ref(bare.namespace, "app")) is None


def test_a_read_on_a_connection_that_has_died_is_tried_again_and_a_write_is_not(bare, proxy, kube):
    proxy.once(lambda request: True, lambda request: Answer(0))
    assert kube.get(CONFIG_MAP.ref(bare.namespace, "app")) is None
    proxy.once(lambda request: True, lambda request: Answer(0))
    with pytest.raises(ApiError, match="no answer"):
        kube.create(CONFIG_MAP, CONFIG_MAP.new({"name": "app", "namespace": bare.namespace}))
    assert [request.method for request in proxy.requests] == ["GET", "GET", "POST"]


def test_a_call_that_gets_no_answer_times_out(bare, proxy, kube):
    proxy.intercept = lambda request: setattr(request, "muted", True)
    with pytest.raises(ApiError, match="no answer"):
        kube.get(STACK.ref(bare.namespace, "app"))


def test_a_delete_spares_an_object_that_replaced_the_one_that_was_read(bare):
    observed = bare.create(CONFIG_MAP, "app")
    bare.delete(CONFIG_MAP)
    bare.create(CONFIG_MAP, "app")
    with pytest.raises(ApiError) as caught:
        bare.kube.delete(CONFIG_MAP.ref_to(observed), observed)
    assert caught.value.code == 409
    assert bare.get(CONFIG_MAP)


def test_after_a_status_write_an_apply_still_removes_what_it_drops(bare):
    ref, spec = STACK.ref(bare.namespace, "app"), {"stack": "dev"}
    observed = bare.kube.apply(
        ref, STACK.new({"name": "app", "labels": {"team": "tide"}}, spec=spec | {"refresh": True})
    )
    bare.kube.set_status(ref, observed, {"observedGeneration": 1})
    after = bare.kube.apply(ref, STACK.new({"name": "app"}, spec=spec))
    assert (after["metadata"].get("labels"), after["spec"]) == (None, spec)
