"""Notifications, from a Stack's status to a sink on loopback."""

import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from ebbtide.resources.kinds import STACK
from ebbtide.runtime import events
from tests.support.commands import serving


def test_a_sink_that_was_down_gets_the_event_and_its_url_reaches_no_log(bare, keep):
    got, answers = queue.Queue(), [500]

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            got.put(events.from_http(self.headers, self.rfile.read(int(self.headers["Content-Length"])))[0])
            self.send_response(answers.pop() if answers else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    chat = keep(HTTPServer(("127.0.0.1", 0), Chat))
    threading.Thread(target=chat.serve_forever, daemon=True).start()
    flags = f"--notify-url=http://127.0.0.1:{chat.server_port}/hush-hush", f"--watch-namespace={bare.namespace}"
    server = keep(serving(bare.site.account, bare.folder, "--concerns=stack", *flags))
    bare.create(STACK, "app", spec={"stack": "<!channel>"})
    first, second = got.get(timeout=60), got.get(timeout=60)
    chat.shutdown()
    assert (first.get_id(), first.get_type()) == (second.get_id(), "dev.ebbtide.stack.stalled.v1")
    assert (second.get_subject(), second.get_data()["reason"]) == (f"{bare.namespace}/app", "SpecInvalid")
    assert "&lt;!channel&gt;" in second.get_data()["text"]
    assert "answered 500" in server.log.read_text()
    assert "hush-hush" not in server.log.read_text()
    assert server.metric("ebbtide_objects", condition="Stalled") == 1
    assert server.post(events.to_json(second), {"Content-Type": events.STRUCTURED}).status < 300
    bare.delete(STACK)
    bare.until(lambda: server.metric("ebbtide_objects", condition="Stalled") == 0)
