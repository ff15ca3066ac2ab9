"""The embedded cluster, the controllers, the local node and the examples, in a folder that goes with them."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ebbtide.dev import examples
from ebbtide.dev.cluster import Cluster
from ebbtide.dev.node import LocalNode
from ebbtide.hosts.http import server
from ebbtide.hosts.loops import running
from ebbtide.hosts.serve import serving
from ebbtide.kube import kubeconfig
from ebbtide.runtime.controller import Context
from ebbtide.runtime.settings import HostSettings


@dataclass(frozen=True)
class Emulator:
    cluster: Cluster
    context: Context[HostSettings]
    url: str
    examples: Path


@contextmanager
def emulating(tools: Path, settings: HostSettings, record: Path | None = None) -> Iterator[Emulator]:
    """Whatever cluster or queue the settings name, neither is touched."""
    server.check(settings)
    with ExitStack() as parts:
        folder = Path(parts.enter_context(tempfile.TemporaryDirectory(prefix="ebbtide-", ignore_cleanup_errors=True)))
        cluster = Cluster(folder, tools)
        admin = parts.enter_context(cluster.running())
        own = {"kubeconfig": str(cluster.kubeconfig), "context": None, "queue": f"sqlite:///{folder}/queue.db"}
        settings = settings.model_copy(update=own)
        context = Context(kubeconfig.connect(settings), settings)
        samples = parts.enter_context(examples.served(folder / "examples"))
        parts.enter_context(running(LocalNode(admin, folder / "pods", disposable=True).run))
        yield Emulator(cluster, context, parts.enter_context(serving(context, record=record)), samples)
