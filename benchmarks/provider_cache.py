"""A run in a new pod with the Kubernetes provider, with and without a cache: `uv run -m benchmarks.provider_cache`."""

import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ebbtide.dev import tools
from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from tests.support import git, provider_mirror
from tests.support.commands import serving
from tests.support.world import new_site, new_world

ROUNDS = 5
CONTENDERS = {"plain": {}, "cached": {names.PROVIDER_CACHE: "providers"}}


def cold_run(world, mirror, name, request):
    """Seconds from the request to the result, and the megabytes that were fetched."""
    began, sent = time.perf_counter(), mirror.sent
    world.ask_for_run(request, name)
    world.ended(name=name)
    seconds = time.perf_counter() - began
    world.until(lambda: not world.get(WORKSPACE, name) and not world.pod(name))
    return seconds, (mirror.sent - sent) / 1e6


def compare(folder, keep):
    site = keep(new_site(folder, tools.fetch()))
    keep(running(LocalNode(site.admin, folder / "pods", disposable=True).run))
    keep(serving(site.account, folder, "--concerns=stack,workspace"))
    mirror = keep(provider_mirror.serving(folder, site.cluster.ca_file))
    repositories, worlds = keep(git.daemon(folder)), {}
    for name, annotations in CONTENDERS.items():
        worlds[name] = world = keep(new_world(site, repositories, folder))
        world.commit = world.repository.commit({"main.tf": provider_mirror.PROJECT})
        env = mirror.env | {"KUBE_CONFIG_PATH": str(site.cluster.kubeconfig)}
        literals = {key: {"type": "Literal", "literal": {"value": value}} for key, value in env.items()}
        config = {"folder": None, "word": None, "namespace": world.namespace}
        world.stack(name, annotations, config=config, envRefs=literals, workspaceReclaimPolicy="Delete")
        cold_run(world, mirror, name, None)
    rounds = [[cold_run(worlds[name], mirror, name, str(number)) for name in CONTENDERS] for number in range(ROUNDS)]
    print("| | Seconds | MB fetched |\n|---|---|---|")
    for name, results in zip(CONTENDERS, zip(*rounds, strict=True), strict=True):
        seconds, megabytes = map(statistics.median, zip(*results, strict=True))
        print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as parts:
        compare(Path(temporary), parts.enter_context)
