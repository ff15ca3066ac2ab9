"""Chromium, driven through the DevTools protocol on a pipe, so that it needs neither a driver nor a port."""

import base64
import itertools
import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.waiting import until

CHROMIUM = shutil.which("chromium")
_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
    # No name is ever looked up. One stands for a site that has pointed its own at loopback.
    "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *["--no-sandbox"] * (os.geteuid() == 0),
]
_KEY_CODES = {"Tab": 9, "Enter": 13}


class Browser:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, itertools.count(1), b"", {}
        #: What the console would show in red, and every address that was fetched.
        self.errors, self.fetched = [], []
        #: Typed into the next prompt for a password.
        self.password = None
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Log", "Runtime"):
            self.call(f"{domain}.enable")
        self.call("Fetch.enable", handleAuthRequests=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **params):
        number = self._send(method, params)
        while (message := self._receive()).get("id") != number:
            self._note(message.get("method"), message.get("params"))
        assert "error" not in message, message
        return message["result"]

    def run(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, url):
        self.call("Page.navigate", url=url)
        self.until("document.readyState == 'complete'")

    def until(self, script):
        return until(lambda: self.run(script), self.text, seconds=40)

    def text(self, selector="body"):
        return self.run(f"document.querySelector({json.dumps(selector)})?.innerText ?? ''")

    def shows(self, selector, words):
        until(lambda: words in self.text(selector), self.text, seconds=40)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r", "Tab": ""}.get(key, key)
            for type_ in ("keyDown", "keyUp"):
                code = _KEY_CODES.get(key, 0)
                self.call("Input.dispatchKeyEvent", type=type_, key=key, text=text, windowsVirtualKeyCode=code)

    def screen(self, width, height=900, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self, path):
        clip = self.call("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        image = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip=clip)
        path.write_bytes(base64.b64decode(image["data"]))

    def _note(self, event, details):
        if event == "Fetch.requestPaused":
            self.fetched.append(details["request"]["url"])
            self._send("Fetch.continueRequest", {"requestId": details["requestId"]})
        elif event == "Fetch.authRequired":
            typed = {"response": "ProvideCredentials", "username": "", "password": self.password}
            answer, self.password = typed if self.password else {"response": "CancelAuth"}, None
            self._send("Fetch.continueWithAuth", {"requestId": details["requestId"], "authChallengeResponse": answer})
        elif event == "Runtime.exceptionThrown" or (event == "Log.entryAdded" and details["entry"]["level"] == "error"):
            self.errors.append(details)

    def _send(self, method, params):
        message = {"id": next(self._ids), "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        return message["id"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "the browser has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextmanager
def launched(profile):
    # A connection that was opened in advance, and never used, would hold up a host that is stopping.
    (profile / "Default").mkdir(parents=True)
    (profile / "Default/Preferences").write_text(json.dumps({"net": {"network_prediction_options": 2}}))
    # It reads descriptor 3 and writes 4, and ends when they are closed.
    argv = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, f"--user-data-dir={profile}"]
    with subprocess.Popen([*argv, *_FLAGS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
