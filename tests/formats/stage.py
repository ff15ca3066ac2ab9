"""Where a scene is played."""

import importlib
import json
import sqlite3
import sys
import time
from base64 import b64decode, b64encode
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from ebbtide.controllers import registry
from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import conditions, kubeconfig
from ebbtide.kube.kinds import NAMESPACE, SERVICE_ACCOUNT
from ebbtide.resources.kinds import STACK
from ebbtide.runtime import events
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.queues import open_queue
from tests.support import git
from tests.support.commands import serving
from tests.support.waiting import until

PROJECT = Path(__file__).with_name("project.tf").read_text()
#: Stands in a sample for the folder that it was made in.
_ANY_FOLDER = "/node"
_IN_EVERY_NAMESPACE = ("default", "kube-root-ca.crt")


class Stage:
    """It passes for a `World` with the helpers of other tests."""

    until = staticmethod(until)

    def __init__(self, sample, folder, parts):
        self.sample, self.namespace, self.folder, self.keep = sample, sample.name, folder, parts.enter_context
        self.queue = open_queue(f"sqlite:///{folder}/queue.db")
        self._cluster = Cluster(folder, tools.fetch())

    @cached_property
    def kube(self):
        kube = self.keep(self._cluster.running())
        kube.create(NAMESPACE, NAMESPACE.new({"name": self.namespace}))
        until(lambda: kube.get(SERVICE_ACCOUNT.ref(self.namespace, "default")))
        return kube

    @cached_property
    def site(self):
        return SimpleNamespace(cluster=self._cluster, admin=self.kube)

    @cached_property
    def repository(self):
        repository = self.keep(git.daemon(self.folder))("project")
        repository.head = repository.commit({"main.tf": PROJECT})
        return repository

    def create(self, kind, name, metadata=None, **fields):
        where = {"name": name, "namespace": self._scope(kind)}
        return self.kube.create(kind, kind.new(where | (metadata or {}), **fields))

    def get(self, kind, name):
        return self.kube.get(kind.ref(self.namespace, name))

    def stack(self, name, annotations=None, **spec):
        pin = {} if "branch" in spec else {"commit": self.repository.head}
        spec = {"stack": "dev", "projectRepo": self.repository.url} | pin | spec
        return self.create(STACK, name, {"annotations": annotations or {}}, spec=spec)

    def reach(self, name, type_, reason=None, kind=STACK):
        """Waits for the condition to hold, or to have that reason."""

        def is_reached():
            found = conditions.find(self.get(kind, name), type_)
            return found and (found.reason == reason if reason else found.status)

        until(is_reached, lambda: json.dumps(self.get(kind, name)))

    def serve(self, *flags):
        self.keep(running(LocalNode(self.kube, self.folder / "pods", disposable=True).run))
        self.keep(serving(self.site.cluster.kubeconfig, self.folder, "--sweep-interval=1h", *flags))

    def context(self, **settings):
        chosen = AllSettings(kubeconfig=str(self.site.cluster.kubeconfig), **settings)
        return Context(kubeconfig.connect(chosen), chosen)

    def dispatch(self, event, **settings):
        Dispatcher(self.context(**settings), registry.load_all(), self.queue.put)(event)

    def step(self, **settings):
        """Delivers the marker that is due first."""
        [entry] = until(lambda: self.queue.receive(1, 60))
        self.dispatch(events.from_document(json.loads(entry.body)), **settings)
        self.queue.ack(entry)

    def freeze(self, *kinds):
        """Saves the queue, and the objects of these kinds."""
        objects = [
            {"apiVersion": kind.api_version, "kind": kind.name} | obj
            for kind in kinds
            for obj in self.kube.items(kind, self._scope(kind))
            if obj["metadata"]["name"] not in _IN_EVERY_NAMESPACE
        ]
        for data in (obj["data"] for obj in objects if "log" in obj.get("data", ())):
            data["log"] = b64encode(b64decode(data["log"]).replace(bytes(self.folder), _ANY_FOLDER.encode())).decode()
        self.save("objects.jsonl", (json.dumps(obj, separators=(",", ":")) for obj in objects))
        self.save_queue()

    def save_queue(self):
        with closing(sqlite3.connect(self.folder / "queue.db")) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            self.save("sqlite.dump", [*database.iterdump(), f"PRAGMA user_version = {version};"])

    def save(self, name, lines):
        text = "".join(f"{line}\n" for line in lines)
        (self.sample / name).write_text(text.replace(str(self.folder), _ANY_FOLDER))
        (self.sample / "time.txt").write_text(f"{time.time()}\n")

    def _scope(self, kind):
        return self.namespace if getattr(kind, "namespaced", True) else ""


if __name__ == "__main__":
    scene, sample = sys.argv[1], Path(sys.argv[2])
    sample.mkdir()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, ExitStack() as parts:
        importlib.import_module(f"tests.formats.scenes.{scene}").play(Stage(sample, Path(folder), parts))
