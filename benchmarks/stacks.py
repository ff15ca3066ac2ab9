"""What a sync and a settled Stack cost, with real OpenTofu. Run `uv run -m benchmarks.stacks`."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.kube.kinds import EVENT, POD, ROLE, SECRET, STATEFUL_SET
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.runtime.queues import open_queue
from tests.support import git
from tests.support.commands import serving, started
from tests.support.proxy import Proxy
from tests.support.world import Site, World

SYNCS, SETTLED, REST_SECONDS, QUIET_SECONDS = 5, 8, 65, 1


@contextmanager
def watched(site, world, *flags):
    """Gives a host of the functions, and the proxy that all its requests pass."""
    with (
        Proxy(site.cluster, world.folder / "kubeconfig", site.token) as proxy,
        serving(proxy.kubeconfig, world.folder, f"--watch-namespace={world.namespace}", *flags) as host,
    ):
        yield host, proxy


@contextmanager
def apart(site, world, *flags):
    """The same with the forwarder in a process of its own, and so with no cache, as on Lambda."""
    with watched(site, world, "--no-watch", *flags) as (host, proxy):
        ours = f"--kubeconfig={site.account}", f"--watch-namespace={world.namespace}"
        with started(world.folder, "forward", *ours, f"--sink={host.url}"):
            yield host, proxy


def report_syncs(site, world, hosting=watched):
    def counts():
        time.sleep(QUIET_SECONDS)
        reads = [each for each in proxy.requests if each.method == "GET" and "watch" not in each.query]
        return host.metric("ebbtide_events_total"), len(reads), len(proxy.writes())

    def cost(sync, name):
        before = counts()
        sync(name)
        return [new - old for old, new in zip(before, counts(), strict=True)]

    def reclaimed(name):
        world.stack(name + "-gone", workspaceReclaimPolicy="Delete")
        world.condition("WorkspaceReclaimed", "Reclaimed", name + "-gone")
        world.gone(POD, name + "-gone-workspace-0")

    def retained(name):
        world.stack(name)
        world.ended(name=name)

    def warm(name):
        world.ask_for_run("again", name)
        world.ended(name=name)

    print(f"| A sync, {world.namespace} | Invocations | Reads | Writes |")
    with hosting(site, world, "--no-sweep") as (host, proxy):
        for sync in (reclaimed, retained, warm):
            costs = zip(*(cost(sync, f"s{number}") for number in range(SYNCS)), strict=True)
            print(f"| {sync.__name__} | {' | '.join(f'{statistics.median(each):.0f}' for each in costs)} |", flush=True)


def report_rest(site, world):
    def versions():
        kinds = (STACK, WORKSPACE, UPDATE, STATEFUL_SET, POD, ROLE, SECRET, EVENT)
        return {(obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]) for k in kinds for obj in world.all(k)}

    with watched(site, world) as (_, proxy):
        for number in range(SETTLED):
            policy, reason = (("Retain", "Retained"), ("Delete", "Reclaimed"))[number % 2]
            source = {"commit": None, "branch": "main"} if number < SETTLED / 2 else {}
            world.stack(f"s{number}", workspaceReclaimPolicy=policy, **source)
            world.condition("WorkspaceReclaimed", reason, f"s{number}")
        time.sleep(QUIET_SECONDS)
        before = versions()
        proxy.requests.clear()
        time.sleep(REST_SECONDS)
        print(
            f"{SETTLED} settled Stacks for {REST_SECONDS} s: {len(proxy.writes())} writes in {len(proxy.requests)} "
            f"requests, {len(versions() - before)} objects changed, "
            f"{open_queue(f'sqlite:///{world.folder}/queue.db').depth()} markers pending"
        )


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        cluster = Cluster(folder, tools.fetch())
        with (
            cluster.running() as admin,
            git.daemon(folder) as new_repository,
            running(LocalNode(admin, folder / "pods", disposable=True).run),
        ):
            site = Site(cluster, admin)
            reports = {"cached": report_syncs, "uncached": partial(report_syncs, hosting=apart), "rest": report_rest}
            for name, report in reports.items():
                report(site, World(site, name, new_repository(name), Path(tempfile.mkdtemp(dir=folder))))


if __name__ == "__main__":
    main()
