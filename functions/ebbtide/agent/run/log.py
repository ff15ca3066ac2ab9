"""A run's log: bounded, free of the secrets we know, and kept in the cluster so that it outlives the pod."""

import base64
import json
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import encode_data
from ebbtide.resources import names

MAX_BYTES = 512 * 1024
# Shorter values would match all over the text, and so give themselves away.
SHORTEST_SECRET = 4
_MASK = b"[secret]"
_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}
# An engine may print a URL in another spelling, or its password alone.
_IN_URL = re.compile(
    r"://[^/:@\s]*+:([^/\s]+)@|[?&](?:\w*password|sig|\w*token|\w*secret\w*)=([^&\s]++)", re.IGNORECASE
)
_STRING = re.compile(r'("(?:[^"\\]|\\.)*+"?)(\s*+[:=])?', re.DOTALL)


def _forms(line: str) -> tuple[str, ...]:
    """As it is, as the JSON of JavaScript, Python and Go spells it, and as it goes into a URL."""
    quoted, raw = json.dumps(line, ensure_ascii=False)[1:-1], line.encode(errors="surrogateescape")
    return line, quoted, json.dumps(line)[1:-1], quoted.translate(_GO_ESCAPES), quote(raw, safe=""), quote_plus(raw)


class RunLog:
    def __init__(self, kube: Kube, secret: Ref) -> None:
        self._kube, self._secret, self._lock = kube, secret, threading.Lock()
        self._tail, self._pending, self._total, self._saved = bytearray(), b"", 0, 0
        self._secrets: set[str] = set()
        #: Each form of each secret, with its longest word.
        self._hidden: dict[bytes, bytes] = {}
        self._pattern = re.compile(b"(?!)")

    def hide(self, values: Iterable[str]) -> None:
        """Line by line and also escaped, since engines indent, quote and wrap what they print."""
        lines = set()
        for value in values:
            self._secrets.add(value)
            lines |= {form for found in _IN_URL.findall(value) for part in found for form in (part, unquote(part))}
            lines |= {line.strip() for line in value.splitlines()}
            if len(value) >= SHORTEST_SECRET:
                lines.add(base64.b64encode(value.encode(errors="surrogateescape")).decode())
        forms = {form for line in lines for form in _forms(line) if len(form) >= SHORTEST_SECRET}
        for form in (each.encode(errors="surrogateescape") for each in forms):
            self._hidden[form] = max(form.split(), key=len)
        if self._hidden:
            longest_first = sorted(self._hidden, key=len, reverse=True)
            self._pattern = re.compile(b"|".join(rb"\s++".join(map(re.escape, form.split())) for form in longest_first))

    def hide_parts(self, secret: str) -> None:
        """Also the strings in it, but not its keys, if it is JSON or HCL. An engine may print each by itself."""
        found = [secret]
        for text in found:
            for literal, is_key in _STRING.findall(text) if text.lstrip().startswith(("{", "[")) else ():
                with suppress(ValueError):
                    found += [] if is_key else [json.loads(literal)]
        self.hide(found)

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets)

    def is_secret(self, text: str) -> bool:
        return text in self._secrets

    def redact(self, text: str) -> str:
        return self._pattern.sub(_MASK, text.encode(errors="replace")).decode(errors="replace")

    def say(self, line: str) -> None:
        self.write(f"{line}\n".encode(errors="replace"))

    def write(self, chunk: bytes) -> None:
        """An unfinished line waits, as a secret may be split between two chunks."""
        with self._lock:
            data = self._pending + chunk
            cut = data.rfind(b"\n") + 1
            if len(data) - cut > MAX_BYTES:
                cut = len(data) - max(map(len, self._hidden), default=0)
                cut = next((m.end() for m in self._pattern.finditer(data) if m.start() < cut < m.end()), cut)
            clean, self._pending = data[:cut], data[cut:]
            if any(word in clean for word in self._hidden.values()):  # Far quicker than the pattern.
                clean = self._pattern.sub(_MASK, clean)
            self._tail += clean
            self._total += len(clean)
            del self._tail[:-MAX_BYTES]

    def end_line(self) -> None:
        if self._pending:
            self.write(b"\n")

    @property
    def position(self) -> int:
        return self._total

    def since(self, position: int) -> str:
        with self._lock:
            return self._tail[max(0, len(self._tail) - (self._total - position)) :].decode(errors="replace")

    def save(self) -> None:
        with self._lock:
            tail, total = bytes(self._tail), self._total
        if total != self._saved:
            data = encode_data({"log": tail, "skipped": str(total - len(tail)).encode()})
            self._kube.patch(self._secret, {"metadata": {"annotations": {names.FORMAT: "1"}}, "data": data})
            self._saved = total
