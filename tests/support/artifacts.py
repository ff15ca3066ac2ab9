"""Artifacts as Flux serves them: tar.gz files over HTTP on loopback."""

import gzip
import hashlib
import io
import tarfile
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def tar(files, **attributes):
    """`attributes` are set on the last entry. None as a file's content makes a folder."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for number, (name, text) in enumerate(files.items(), start=1):
            entry, content = tarfile.TarInfo(name), (text or "").encode()
            entry.size, entry.type = len(content), tarfile.DIRTYPE if text is None else tarfile.REGTYPE
            for key, value in attributes.items() if number == len(files) else ():
                setattr(entry, key, value)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def pack(files, **attributes):
    return gzip.compress(tar(files, **attributes), 1)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if (body := self.server.bodies.get(self.path)) is None:
            return self.send_error(404)
        if callable(body):
            return body(self)
        return self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body)

    def log_message(self, *_):
        pass


@contextmanager
def server():
    """Gives `publish`, which takes bytes, or a function that answers, and gives the artifact's url and digest."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as http:
        http.bodies = {}

        def publish(body, algorithm="sha256"):
            http.bodies[path := f"/{uuid.uuid4().hex}.tar.gz"] = body
            digest = hashlib.new(algorithm, b"" if callable(body) else body).hexdigest()
            return {"url": f"http://127.0.0.1:{http.server_port}{path}", "digest": f"{algorithm}:{digest}"}

        threading.Thread(target=http.serve_forever, args=[0.05]).start()
        try:
            yield publish
        finally:
            http.shutdown()
