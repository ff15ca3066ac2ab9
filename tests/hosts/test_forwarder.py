"""The forwarder misses nothing, whatever happens to its watches or its sink."""

import threading
import time

import pytest

from ebbtide.controllers import registry
from ebbtide.dev.cluster import free_port
from ebbtide.hosts.forwarder import Forwarder
from ebbtide.hosts.loops import running
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime.controller import Context
from tests.support.commands import serving, started
from tests.support.waiting import stays


class Collector:
    def __init__(self, namespace):
        self.namespace, self.names, self.open = namespace, [], threading.Event()
        self.open.set()

    def __call__(self, event):
        if event.get_data()["namespace"] == self.namespace:
            self.names.append(event.get_data()["name"])
            self.open.wait()


@pytest.fixture
def forward(bare, proxy, keep):
    def start(watch_timeout=2):
        settings, sink = (
            AllSettings(kubeconfig=str(proxy.kubeconfig), watch_timeout=watch_timeout),
            Collector(bare.namespace),
        )
        keep(running(Forwarder(Context(kubeconfig.connect(settings), settings), registry.load_all(), sink).run))
        bare.until(lambda: of_stacks(proxy, watch=True))
        return sink

    return start


def of_stacks(proxy, *, watch):
    return [request for request in proxy.requests if request.path == STACK.path() and request.is_watch == watch]


def test_changes_that_no_reconciler_cares_about_are_skipped(bare, forward):
    bare.stack()
    sink = forward()
    bare.until(lambda: sink.names == ["app"])
    bare.patch(STACK, metadata={"labels": {"team": "tide"}, "annotations": {"remark": "hello"}})
    bare.kube.patch(STACK.ref(bare.namespace, "app"), {"status": {"observedGeneration": 1}}, "status")
    stays(lambda: sink.names == ["app"], seconds=1)
    bare.ask_for_run("now")
    bare.until(lambda: sink.names == ["app", "app"])


def test_a_burst_for_one_object_becomes_one_more_event(bare, forward):
    sink = forward()
    sink.open.clear()
    bare.stack()
    bare.until(lambda: sink.names)
    for request in range(30):
        bare.ask_for_run(str(request))
    bare.stack("last")
    bare.until(lambda: "last" in sink.names)
    sink.open.set()
    bare.until(lambda: sink.names.count("app") == 2)
    stays(lambda: sink.names.count("app") == 2, seconds=1)


def test_a_silent_socket_is_given_up_and_nothing_is_missed(bare, proxy, forward):
    proxy.once(lambda r: r.is_watch and r.path == STACK.path(), lambda request: setattr(request, "muted", True))
    sink = forward()
    bare.stack()
    bare.until(lambda: sink.names == ["app"])
    assert of_stacks(proxy, watch=True)[0].received


def test_after_a_410_what_changed_and_what_went_is_found(bare, proxy, forward):
    for name in ("quiet", "changed", "deleted"):
        bare.stack(name)
    sink = forward()
    bare.until(lambda: len(sink.names) == 3)
    sink.names.clear()

    def expire(request):
        bare.ask_for_run("now", "changed")
        bare.delete(STACK, "deleted")
        request.query["resourceVersion"] = "1"  # Older than the API server's cache, which makes it answer 410.

    proxy.once(lambda r: r.is_watch and r.path == STACK.path(), expire)
    bare.until(lambda: sorted(sink.names) == ["changed", "deleted"])
    assert len(of_stacks(proxy, watch=False)) == 2


def test_a_watch_on_quiet_objects_resumes_without_a_new_list(bare, proxy, forward):
    old = int(bare.stack()["metadata"]["resourceVersion"])
    bare.delete(STACK, bare.stack("passing")["metadata"]["name"])
    sink = forward(watch_timeout=1)
    bare.until(lambda: len(of_stacks(proxy, watch=True)) >= 3)
    assert len(of_stacks(proxy, watch=False)) == 1
    assert all(int(request.query["resourceVersion"]) > old for request in of_stacks(proxy, watch=True))
    assert sink.names == ["app"]


@pytest.mark.long
def test_changes_made_while_the_sink_is_down_for_ten_seconds_are_reconciled(bare, keep):
    port = free_port()
    forwarder = keep(
        started(bare.folder, "forward", f"--kubeconfig={bare.site.account}", f"--sink=http://127.0.0.1:{port}")
    )
    bare.stack()
    bare.until(lambda: forwarder.lines("will send the event again"))
    time.sleep(10)
    assert bare.get(WORKSPACE) is None
    # With no resync, only the forwarder's events can bring the Stack to it.
    keep(serving(bare.site.account, bare.folder, "--no-watch", "--no-sweep", f"--port={port}"))
    bare.until(bare.pod)
