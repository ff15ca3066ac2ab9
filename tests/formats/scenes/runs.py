"""Stacks that have run and one that is running, with their events and a resync that is half done."""

from unittest.mock import patch

from ebbtide.controllers import registry
from ebbtide.kube import kinds
from ebbtide.kube.cache import Cache
from ebbtide.kube.objects import dig
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.runtime import resync
from ebbtide.runtime.hints import Resync
from tests.support.waiting import until

KINDS = (
    *(STACK, WORKSPACE, UPDATE, kinds.SECRET, kinds.POD, kinds.STATEFUL_SET),
    *(kinds.SERVICE, kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING),
)
SLOW = {"config": {"command": "sleep 200"}}


def await_run(stage, name):
    update = until(lambda: dig(stage.get(STACK, name), "status", "currentUpdate", "name"))
    stage.reach(update, "Progressing", kind=UPDATE)


def play(stage):
    stage.serve(f"--record={stage.folder}/recording.jsonl")
    stage.stack("reclaimed", workspaceReclaimPolicy="Delete")
    stage.reach("reclaimed", "WorkspaceReclaimed")
    until(lambda: not stage.get(kinds.POD, "reclaimed-workspace-0"))
    stage.save("recording.jsonl", (stage.folder / "recording.jsonl").read_text().splitlines())
    stage.stack("retained", {"ebbtide.dev/retain-for": "1h"})
    stage.reach("retained", "Ready")
    stage.stack("busy", **SLOW)
    await_run(stage, "busy")
    with patch.object(resync, "PAGES_PER_INVOCATION", 1):
        *_, rest = resync.step(stage.context(), registry.load_all(), Resync(), Cache(), page_size=1)
    stage.queue.put(rest.event(), 60)
    stage.freeze(*KINDS)
