"""OpenTofu's `-json` output: into the journal, and into the log as the text that it would have been."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ebbtide.agent.state.journal import Journal
from ebbtide.agent.state.snapshot import Resource
from ebbtide.kube.objects import Obj, dig

# These exist in the state alone, so there is nothing that a lost state could leave behind.
_STATE_ONLY = ("terraform", "null", "random", "time", "tls")
# What OpenTofu says when a provider has died, perhaps after it made something.
_PROVIDER_LOST = ("Plugin did not respond", "Plugin error", "Request cancelled")
# Each of these means that the command holds the lock.
_WITH_LOCK = ("refresh_", "apply_", "provision_", "planned_change", "resource_drift")
# The whole plan is shown after it.
_NOT_SHOWN = ("version", "planned_change", "resource_drift", "outputs")


@dataclass
class Events:
    """Of one command or, in a replay, of a whole run."""

    journal: Journal
    say: Callable[[str], None] = lambda line: None
    #: The action for each resource that a plan changes, and for each that its refresh found changed.
    planned: dict[str, str] = field(default_factory=dict)
    drifted: dict[str, str] = field(default_factory=dict)
    creates: list[Resource] = field(default_factory=list)
    imports: list[Resource] = field(default_factory=list)
    changes_outputs: bool = False
    lost_provider: bool = False
    #: The resources that failed by themselves, before any interrupt.
    failed: list[str] = field(default_factory=list)
    is_stopping: Callable[[], bool] = lambda: True
    _has_lock: bool = False

    def read(self, line: bytes) -> None:
        try:
            event = json.loads(line)
            self._take(event["type"], event)
            self._show(event["type"], event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # Such as a remote run's own text.
            self.say(line.decode(errors="replace").rstrip("\n"))

    def _take(self, type_: str, event: Obj) -> None:
        if type_ == "version":  # Each command begins so.
            self._has_lock = False
        elif type_.startswith(_WITH_LOCK) and not self._has_lock:
            self._has_lock = True
            self.journal.held_lock_at = datetime.fromisoformat(event["@timestamp"]).timestamp()
        if type_ == "apply_start" and (hook := event["hook"])["action"] != "delete":
            self.journal.advance(hook["resource"]["addr"], "started")
        elif type_ == "apply_complete" and (hook := event["hook"])["action"] != "delete":
            self.journal.advance(hook["resource"]["addr"], "made", str(hook.get("id_value") or ""))
        elif type_ == "apply_errored" and not self.is_stopping():
            self.failed.append(event["hook"]["resource"]["addr"])
        elif type_ == "planned_change":
            self._plan(event["change"])
        elif type_ == "resource_drift" and event["change"]["action"] not in ("noop", "move"):
            self.drifted[event["change"]["resource"]["addr"]] = event["change"]["action"]
        elif type_ == "outputs":
            self.changes_outputs = any(each.get("action", "noop") != "noop" for each in event["outputs"].values())
        elif type_ == "diagnostic":
            self.lost_provider |= event["diagnostic"]["summary"] in _PROVIDER_LOST

    def _show(self, type_: str, event: Obj) -> None:
        if type_ == "diagnostic":
            self.say(_diagnostic(event["diagnostic"]))
        elif type_ not in _NOT_SHOWN:
            self.say(event["@message"])

    def _plan(self, change: Obj) -> None:
        about, action = change["resource"], change["action"]
        resource = Resource(about["addr"], about["resource_type"], dig(change, "importing", "id") or "")
        self.planned[resource.address] = action
        if "importing" in change:
            self.imports.append(resource)
        if action in ("create", "replace") and about["implied_provider"] not in _STATE_ONLY:
            self.creates.append(resource)


def replay(file: Path, journal: Journal) -> None:
    with suppress(OSError), file.open("rb") as lines:
        events = Events(journal)
        for line in lines:
            events.read(line)


def _diagnostic(found: Obj) -> str:
    lines = [f"\n{found['severity'].title()}: {found['summary']}\n"]
    if address := found.get("address"):
        lines.append(f"  with {address},")
    if place := found.get("range"):
        lines.append(f"  on {place['filename']} line {place['start']['line']}:")
    if snippet := found.get("snippet"):
        lines.append(f"  {snippet['code']}")
        lines += [f"    {each['traversal']} {each['statement']}" for each in snippet.get("values") or ()]
    return "\n".join([*lines, found.get("detail", ""), ""])
