"""A Stack on a branch has the only slot. One waits for the slot, and one for that Stack."""

from ebbtide.kube.kinds import CONFIG_MAP
from tests.formats.scenes.runs import KINDS, SLOW, await_run


def play(stage):
    stage.serve("--max-runs=1", f"--home-namespace={stage.namespace}")
    stage.stack("busy", branch="refs/heads/main", **SLOW)
    await_run(stage, "busy")
    stage.stack("queued")
    stage.stack("dependent", prerequisites=[{"name": "busy"}])
    stage.reach("queued", "Reconciling", "WaitingForSlot")
    stage.reach("dependent", "Reconciling")
    stage.freeze(*KINDS, CONFIG_MAP)
