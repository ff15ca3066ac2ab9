"""Makes docs/status.png from real runs on a real node.

Run `uv run -m tests.support.node python -m benchmarks.status_screenshot`.
"""

import time
from pathlib import Path

from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, SCRATCH_POLICY
from tests.dashboard import browser
from tests.support import litter
from tests.support.commands import serving
from tests.support.node import Node
from tests.support.node.world import PodWorld

PICTURE = Path(__file__).parents[1] / "docs/status.png"
RECLAIMED = {"workspaceReclaimPolicy": "Delete"}


def main():
    node = Node()
    world = PodWorld(node, "platform", node.new_repository("platform"), node.cluster.folder)
    sized = RECLAIMED | {"annotations": {names.SIZING: "auto"}}
    world.script_stack(name="cluster", **sized)
    world.script_stack("sleep 3", "database", **sized)
    world.script_stack(name="dns", **RECLAIMED)
    world.script_stack(
        "echo 'The quota for addresses is used up.'; false", "gateway", retryMaxBackoffDurationSeconds=600
    )
    scratch = {names.SCRATCH_SIZE: "600Mi"}
    world.script_stack("fallocate -l 350M /share/plugins; sleep 600", "network", annotations=scratch)
    for name in ("cluster", "database", "dns"):
        world.condition("WorkspaceReclaimed", "Reclaimed", name)
    litter.litter(world, 240)
    world.kube.create(SCRATCH_POLICY, SCRATCH_POLICY.new({"name": "all"}, spec={"nodeSelector": "*"}))
    policy = litter.policy(world, pageSize=20) | {"metadata": {"name": "pod-notes"}}
    world.kube.create(CLEANUP_POLICY, policy)
    # The node's own host runs `stack` and `workspace`. This one only looks at those.
    with serving(node.cluster.kubeconfig, world.folder, "--concerns=cleanup,scratch"):
        world.condition("Ready", name="pod-notes", kind=CLEANUP_POLICY)
    with (
        serving(node.account, world.folder, "--no-watch", "--no-pump", "--no-sweep") as server,
        browser.launched(world.folder / "profile") as page,
    ):
        page.screen(1200, 600)
        page.open(server.url)
        page.shows("#nodes", "used")
        page.shows("#sizing", "peak")
        time.sleep(3)
        page.screenshot(PICTURE)


if __name__ == "__main__":
    main()
