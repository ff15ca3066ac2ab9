"""What the watches cost the API server, and how they recover."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

from ebbtide.dashboard import cache
from ebbtide.resources.kinds import STACK
from tests.dashboard import scene
from tests.support.proxy import Answer
from tests.support.waiting import until


def test_viewers_share_one_list_and_follow_changes_by_watch(bare, proxy, host, monkeypatch):
    for number in range(17):
        scene.stack(bare, f"s{number:02}", "Stalled" if number == 16 else "Ready")
    page, earlier = host(proxy.kubeconfig, watch_timeout=1), set(threading.enumerate())
    assert proxy.requests == []
    with ThreadPoolExecutor(4) as pool:
        first, *_ = pool.map(lambda _: page.shows("stacks", "Page 1 of 2"), range(12))
    assert re.findall(r"/(s\d+)", first)[:2] == ["s16", "s00"]
    assert re.findall(r"/(s\d+)", page.text("stacks", "stacks=2")) == ["s14", "s15"]
    assert re.findall(r"/(s\d+)", page.text("stacks", "q=/s1&state=Stalled")) == ["s16"]
    scene.set_state(bare, "s16")
    bare.delete(STACK, "s00")
    page.shows("ready", "16 of 16 none stalled")
    assert len(scene.lists_of(proxy, STACK)) == 1

    with monkeypatch.context() as patch:
        patch.setattr(cache, "IDLE_SECONDS", 0)
        until(lambda: not any(thread.name == "status Stack" for thread in set(threading.enumerate()) - earlier))
    bare.delete(STACK, "s01")
    page.shows("ready", "15 of 15")
    assert len(scene.lists_of(proxy, STACK)) == 2


def test_a_silent_api_server_holds_up_no_request_and_a_failed_one_is_caught_up_with(bare, proxy, host, monkeypatch):
    monkeypatch.setattr(cache, "_PAUSE", 0.1)
    answers = threading.Event()
    proxy.intercept = lambda request: answers.wait() and None
    page = host(proxy.kubeconfig, watch_timeout=1)
    assert "Still reading" in page.text("stacks")
    assert "unknown" in page.text("ready")
    answers.set()
    page.shows("stacks", "There are no Stacks yet")
    proxy.intercept = lambda request: Answer(500, {"message": "etcd is down"})
    page.shows("stacks", "This may be out of date. etcd is down")
    scene.stack(bare, "meanwhile")
    proxy.intercept = lambda request: None
    assert "out of date" not in page.shows("stacks", "/meanwhile")
