"""What a release stored, in a folder named after the scene and that release's commit."""

import json
import re
import sqlite3
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import closing
from pathlib import Path

import pytest

from ebbtide.runtime import events, hints
from ebbtide.runtime.queues import open_queue

# The API server's continue tokens all begin with {"v":"meta.k8s.io/v1".
_TOKEN = re.compile(r"eyJ2IjoibWV0YS5rOHMuaW8vdjEi[-\w]*")


class Sample:
    def __init__(self, folder):
        self.folder, self.name, self.time = folder, folder.name, float((folder / "time.txt").read_text())

    def __str__(self):
        return self.name

    def text(self, name):
        """Empty if the sample has no such file."""
        path = self.folder / name
        return _TOKEN.sub(_for_any_cluster, path.read_text()) if path.exists() else ""

    def documents(self, name="objects.jsonl"):
        return [json.loads(line) for line in self.text(name).splitlines()]

    def find(self, kind, name):
        return next(obj for obj in self.documents() if (obj["kind"], obj["metadata"]["name"]) == (kind.name, name))

    def turn_back_clock(self, monkeypatch, later=0):
        """To when the sample was taken, from where it runs on."""
        began = time.monotonic()
        monkeypatch.setattr(time, "time", lambda: self.time + later + time.monotonic() - began)

    def sqlite_queue(self, folder):
        with closing(sqlite3.connect(file := folder / f"{self.name}.db")) as database:
            database.executescript(self.text("sqlite.dump"))
        return open_queue(f"sqlite:///{file}")


def samples(scene="*"):
    return [Sample(folder) for folder in sorted(Path(__file__).with_name("samples").glob(f"{scene}-*"))]


def each_sample(scene):
    return pytest.mark.parametrize("sample", samples(scene), ids=str)


def event_in(entry):
    return events.from_document(json.loads(entry.body))


def hint_in(entry):
    return hints.read(event_in(entry))


def _for_any_cluster(match):
    """A token names a version of the cluster that gave it. -1 is what the API server puts there once it has expired."""
    token = json.loads(urlsafe_b64decode(match[0] + "==")) | {"rv": -1}
    return urlsafe_b64encode(json.dumps(token).encode()).decode().rstrip("=")
