"""The reason that is kept with an event which Knative gave up on."""

import pytest

from ebbtide.hosts.http.dead_letters import dead_letter
from ebbtide.runtime import events
from ebbtide.runtime.hints import Resync
from ebbtide.runtime.queues import open_queue


@pytest.mark.parametrize(
    ("data", "end"),
    [
        ("bm8gcmlnaHRzCg==", "503: no rights"),
        ("/wBubw==", "503: \ufffd no"),
        ("not base64, süß", "503: not base64, süß"),
        (None, "503"),
    ],
)
def test_the_reason_has_the_last_status_and_body(tmp_path, data, end):
    queue = open_queue(f"sqlite:///{tmp_path}/queue.db")
    dead_letter(queue, events.extended(Resync().event(), knativeerrorcode="503", knativeerrordata=data))
    assert [entry.error for entry in queue.entries(dead=True)] == [f"the sender gave up; the last answer was {end}"]
