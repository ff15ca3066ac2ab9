"""Puts a sample into a cluster with today's CRDs, and runs today's functions on it."""

import json
import subprocess
from functools import cache

from ebbtide.controllers import registry
from ebbtide.dev import tools
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import discovery, kubeconfig
from ebbtide.kube.kinds import NAMESPACE
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.hints import Resume, Resync, Wake
from tests.formats.sample import event_in, hint_in
from tests.support.world import World

_ETCD_FOLDERS = {"Service": "services/specs"}


class Upgrade(World):
    """In the sample's own namespace, as names and digests hold it. So a cluster takes each sample only once."""

    def __init__(self, site, sample, new_repository, folder):
        super().__init__(site, sample.name, new_repository(f"{sample}-{folder.name}"), folder)
        self.sample, self.queue, self.writes = sample, sample.sqlite_queue(folder), []
        self._kind, self._restored = cache(lambda *named: discovery.find_kind(self.kube, *named)), []

    def restore(self, wanted=lambda obj: True):
        """Straight into etcd, as the API server would give the objects new UIDs, generations and times."""
        objects = {self._ref(obj): _unversioned(obj) for obj in filter(wanted, self.sample.documents())}
        puts = "".join(f"put {_key(ref)} {json.dumps(json.dumps(obj))}\n" for ref, obj in objects.items())
        etcdctl = [tools.folder() / "etcdctl", "--endpoints=unix://etcd:0", "--command-timeout=1m", "txn"]
        subprocess.run(etcdctl, input=f"\n{puts}\n\n".encode(), cwd=self.site.cluster.folder, check=True)
        self._restored += objects
        return objects

    def check_whole(self, objects):
        """Today's CRDs prune nothing from them, and would take the same specs again."""
        for ref, obj in objects.items():
            if _is_custom(ref.kind):
                assert _unversioned(self.kube.get(ref)) == obj
                fresh = obj | {"metadata": {"name": "again"}}
                options = {"dryRun": "All", "fieldValidation": "Strict"}
                self.kube.request("POST", ref.kind.path(ref.namespace), fresh, query=options)

    def start(self, **settings):
        chosen = AllSettings(**{"kubeconfig": str(self.site.account)} | settings)
        self.context = Context(kubeconfig.connect(chosen), chosen)
        applier = Applier(self.context.kube, on_write=self.writes.append)
        self.dispatch = Dispatcher(self.context, registry.load_all(), self.queue.put, applier)

    def wake(self, function, name):
        self.dispatch(Wake(function, self.namespace, name).event())

    def pending(self, type_=Wake | Resume | Resync):
        return [hint for hint in map(hint_in, self.queue.entries()) if isinstance(hint, type_)]

    def deliver(self):
        """Every marker that is due, and those that follow."""
        while entries := self.queue.receive(1, 60):
            self.dispatch(event_in(entries[0]))
            self.queue.ack(entries[0])

    def clear(self):
        super().clear()
        for ref in self._restored:
            if not ref.namespace and self.kube.get(ref):
                self.kube.request("DELETE", ref.path)
        self.delete(NAMESPACE, self.namespace)

    def _ref(self, obj):
        return self._kind(obj["apiVersion"], obj["kind"]).ref_to(obj)


def _is_custom(kind):
    return kind.group not in ("", "apps", "rbac.authorization.k8s.io")


def _key(ref):
    kind = ref.kind
    folder = f"{kind.group}/{kind.plural}" if _is_custom(kind) else _ETCD_FOLDERS.get(kind.name, kind.plural)
    return "/".join(filter(None, ("/registry", folder, ref.namespace, ref.name)))


def _unversioned(obj):
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "resourceVersion"}}
