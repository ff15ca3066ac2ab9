"""Which pods are too large, and the cache of the nodes' sizes."""

import threading
import time

import pytest

from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.controllers.scratch.webhook.cache import REFRESH_SECONDS, SizeCache
from ebbtide.controllers.scratch.webhook.sizes import Sizes
from tests.controllers.scratch import builders
from tests.controllers.scratch.builders import MI, policy
from tests.support.waiting import until

SMALL, LARGE = builders.node("small", labels={"pool": "a"}), builders.node("large", "2000Mi", "1800Mi")
WARN_ONLY = policy(oversized="Warn", nodeSelector={"matchLabels": {"pool": "a"}})


@pytest.mark.parametrize(
    ("nodes", "policies", "claim", "on", "expected"),
    [
        ([SMALL, LARGE], [], 1800, "", "fits"),
        ([SMALL, LARGE], [], 1801, "", "refused"),
        ([SMALL, LARGE], [], 901, "small", "refused"),
        ([SMALL, LARGE], [policy(reserve="1Mi")], 1800, "", "refused"),
        ([LARGE], [WARN_ONLY], 1801, "", "warned"),
        ([SMALL, LARGE], [WARN_ONLY], 901, "small", "warned"),
        ([SMALL, LARGE], [WARN_ONLY], 1801, "large", "refused"),
        ([SMALL], [], 901, "absent", "fits"),
        ([], [], 901, "", "fits"),
        *[
            ([SMALL, builders.node("odd", size, size)], [], 901, on, "fits")
            for size in (None, "0")
            for on in ("", "odd")
        ],
    ],
)
def test_only_a_pod_that_is_known_not_to_fit_is_refused(nodes, policies, claim, on, expected):
    oversize = Sizes.of(map(NodeView, nodes), policies).oversize(claim * MI, on)
    assert ("fits" if oversize is None else "warned" if oversize.warn_only else "refused") == expected


def test_old_sizes_are_served_while_newer_are_read(monkeypatch):
    readings, go_on = [Sizes({"new": 1}), Sizes({"old": 1})], threading.Event()
    sizes = SizeCache(lambda: readings.pop() if len(readings) == 2 or go_on.wait(60) else None)
    assert "old" in sizes.current(60).allocatable
    later = time.time() + REFRESH_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert "old" in sizes.recent().allocatable
    go_on.set()
    until(lambda: "new" in sizes.recent().allocatable)


@pytest.mark.parametrize("first", [OSError("the connection died during a freeze"), Sizes({"old": 1})])
def test_a_reading_is_waited_for_after_a_failure_or_a_long_pause_as_lambda_runs_no_thread_by_itself(monkeypatch, first):
    readings = [Sizes({"new": 1}), first]

    def read():
        time.sleep(0.05)
        if isinstance(found := readings.pop(), OSError):
            raise found
        return found

    (sizes := SizeCache(read)).recent()
    later = time.time() + 2 * REFRESH_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert "new" in sizes.recent().allocatable
