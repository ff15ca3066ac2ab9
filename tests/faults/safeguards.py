"""Safeguards to take out, which shows that the harness finds the bugs that they prevent."""

from collections.abc import Callable
from contextlib import ExitStack
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from ebbtide.agent import loop
from ebbtide.agent.plans.saved import Saved
from ebbtide.agent.state import journal
from ebbtide.controllers.stack.lifecycle import schedule
from ebbtide.kube import client
from ebbtide.kube.reader import Reader
from ebbtide.runtime import apply, resync
from tests.faults.schedules import Fault, Schedule, at_each


class Safeguard(NamedTuple):
    #: Gives a context in which it is missing.
    removal: Callable
    #: Where to search: this fault at each such point of this life cycle.
    cycle: str
    action: str
    points: str
    #: The rule that must then be broken.
    rule: str
    #: A fault that it takes as well. Three replicas then meet both in many orders, at the first of the points.
    beside: Fault | None = None

    def suspects(self, player):
        if self.beside:
            faults = Fault(self.action, self.points, 1), self.beside
            return [Schedule(self.cycle, faults, replicas=3, shuffle=shuffle) for shuffle in range(1, 30)]
        return at_each(self.cycle, player.points_of(self.cycle), [self.action], self.points)


def _unconditional_deletes():
    return patch.object(client.Kube, "delete", lambda self, ref, observed: self.request("DELETE", ref.path))


def _unconditional_patches():
    return patch.object(apply, "preconditions", lambda observed: {"uid": observed["metadata"]["uid"]})


def _one_id_for_all_agents():
    return patch.object(loop, "secrets", SimpleNamespace(token_hex=lambda length: "the-same"))


def _no_journal():
    return patch.object(journal, "untracked", lambda creates, tracked: [])


def _approval_outlasts_a_change():
    parts = ExitStack()
    parts.enter_context(patch.object(schedule, "is_current", lambda *_: True))
    parts.enter_context(patch.object(Saved, "outdated_by", lambda *_, **__: None))
    return parts


def _no_confirmation():
    return patch.object(Reader, "confirm", lambda *_: None)


def _no_resync():
    return patch.object(resync, "step", lambda *_: ())


SAFEGUARDS = {
    "delete-preconditions": Safeguard(
        _unconditional_deletes, "cleanup", "overtake", "write configmaps", "no live object is deleted"
    ),
    "reclaim-preconditions": Safeguard(
        _unconditional_deletes, "reclaim", "overtake", "write workspaces DELETE", "no busy workspace is deleted"
    ),
    "patch-preconditions": Safeguard(
        _unconditional_patches, "sizing", "freeze", "write sizingcheckpoints", "no sample is lost"
    ),
    "agent-id": Safeguard(
        _one_id_for_all_agents, "destroy", "crash-after", "write secrets by agent", "no Update runs twice"
    ),
    "journal": Safeguard(_no_journal, "destroy", "crash-before", "write secrets by agent", "nothing is made twice"),
    "plan-binding": Safeguard(
        _approval_outlasts_a_change, "second_thoughts", "stall", "write workspaces", "nothing unapproved is applied"
    ),
    "confirmation": Safeguard(
        _no_confirmation,
        "destroy",
        "behind",
        "watch Pod",
        "no live run is aborted",
        Fault("freeze", "write secrets by agent PATCH", 1),
    ),
    "resync": Safeguard(_no_resync, "cleanup", "drop", "event", "the life cycle goes on"),
}
