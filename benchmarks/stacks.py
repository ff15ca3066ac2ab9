"""What settled Stacks cost. Run `uv run -m benchmarks.stacks`."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ebbtide.api.kinds import EVENT, POD, ROLE, SECRET, STACK, STATEFUL_SET, UPDATE, WORKSPACE
from ebbtide.hosts.loops import running
from ebbtide.local import tools
from ebbtide.local.cluster import Cluster
from ebbtide.local.node import LocalNode
from ebbtide.runtime.queues import open_queue
from tests.support import git
from tests.support.commands import serving
from tests.support.proxy import Proxy
from tests.support.world import Site, World

SETTLED, REST_SECONDS = 8, 130


def report_rest(site, world):
    def versions():
        kinds = (STACK, WORKSPACE, UPDATE, STATEFUL_SET, POD, ROLE, SECRET, EVENT)
        return {(obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]) for k in kinds for obj in world.all(k)}

    with ExitStack() as parts:
        proxy = parts.enter_context(Proxy(site.cluster, world.folder / "kubeconfig", site.token))
        parts.enter_context(running(LocalNode(site.admin, world.folder / "pods", disposable=True).run))
        parts.enter_context(serving(proxy.kubeconfig, world.folder))
        for number in range(SETTLED):
            policy, reason = (("Retain", "Retained"), ("Delete", "Reclaimed"))[number % 2]
            source = {"commit": None, "branch": "main"} if number < SETTLED / 2 else {}
            world.stack(f"s{number}", workspaceReclaimPolicy=policy, **source)
            world.condition("WorkspaceReclaimed", reason, f"s{number}")
        time.sleep(5)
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
        with cluster.running() as admin, git.daemon(folder) as new_repository:
            site = Site(cluster, admin)
            report_rest(site, World(site, "rest", new_repository("rest"), Path(tempfile.mkdtemp(dir=folder))))


if __name__ == "__main__":
    main()
