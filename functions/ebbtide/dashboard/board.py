"""Gathers what each panel shows. A panel that cannot be read says why, and leaves the others alone."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers import registry
from ebbtide.controllers.scratch import report
from ebbtide.controllers.stack.report import explain
from ebbtide.dashboard import markers, plots, rows, story
from ebbtide.dashboard.mirror import Mirror
from ebbtide.dashboard.plots import Plot
from ebbtide.dashboard.reading import PATIENCE, Reading
from ebbtide.dashboard.recent import Recent
from ebbtide.dashboard.rows import StackRow, VpaRow
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.kube.kinds import POD, Ref
from ebbtide.kube.objects import Obj, dig
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, STACK, VPA, WORKSPACE
from ebbtide.resources.sizing.view import CheckpointView
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context
from ebbtide.runtime.queues import Queue

T = TypeVar("T")
_PAGE_SIZES = {"stacks": 15, "workspaces": 6, "sweeps": 4, "sizing": 4, "nodes": 6}


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    pages: int
    total: int


@dataclass(frozen=True)
class Look:
    """One request."""

    query: Mapping[str, str]
    deadline: float = field(default_factory=lambda: time.monotonic() + PATIENCE)

    def matching(self, found: Sequence[Any]) -> Sequence[Any]:
        text = self.query.get("q", "").strip().lower()
        return [row for row in found if text in f"{row.namespace}/{row.name}"] if text else found

    def page(self, panel: str, found: Sequence[T]) -> Page[T]:
        """A page that is not there, as the list may have shrunk, gives the nearest."""
        size, asked = _PAGE_SIZES[panel], self.query.get(panel, "")[:9]
        pages = max(1, -(-len(found) // size))
        number = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
        return Page(found[(number - 1) * size : number * size], number, pages, len(found))


class Board:
    def __init__(self, context: Context[DashboardSettings], queue: Queue, stop: threading.Event) -> None:
        self._context, self._queue, self._recent = context, queue, Recent()
        self._concerns, settings = {each.name for each in registry.chosen(context.settings)}, context.settings
        self._stacks = Mirror(context, stop, STACK, partial(rows.stack, settings))
        self._workspaces = Mirror(context, stop, WORKSPACE, rows.workspace)
        self._pods = Mirror(context, stop, POD, rows.pod, names.WORKSPACE_LABEL)
        self._policies = Mirror(context, stop, CLEANUP_POLICY, rows.sweep)
        self._vpas = Mirror(context, stop, VPA, partial(rows.vpa, settings))

    def overview(self, look: Look) -> Obj:
        stacks = self._off("stack") or self._stacks.read(look.deadline)
        return {
            "stacks": Reading(_stack_list(stacks.value, look) if stacks.value is not None else None, stacks.problem),
            "workspaces": self._off("workspace") or self._live(look),
            "sweeps": self._off("cleanup") or self._sweeps(look),
            "sizing": self._sizing(look, [row for row in stacks.value or () if row.is_sized]),
            "scratch": self._off("scratch") or self._scratch(look),
            "markers": self._recent.read("markers", partial(markers.read, self._queue), 3, look.deadline),
        }

    def stack(self, look: Look, ref: Ref) -> Obj:
        def recent(key: Hashable, look_up: Callable[[], T], seconds: float) -> Reading[T]:
            return self._recent.read((ref, key), look_up, seconds, look.deadline)

        found = self._off("stack") or recent("stack", partial(self._describe, ref), 1)
        if (stack := found.value) is None:
            return {"ref": ref, "stack": found}
        kube, run = self._context.kube, look.query.get("run") or stack["run"]
        past = recent("runs", partial(story.read_runs, kube, ref), 1)
        return {
            "ref": ref,
            "stack": found,
            "timeline": Reading(story.timeline(stack["dates"], past.value or []), past.problem),
            "run": run,
            "log": recent(("log", run), partial(story.read_log, kube, ref, run), 1) if run else Reading(),
            "plots": self._stack_plots(look, ref) if stack["row"].is_sized else Reading(),
        }

    def _off(self, concern: str) -> Reading[Any] | None:
        return None if concern in self._concerns else Reading(None, f"This host does not run the {concern} concern.")

    def _get(self, ref: Ref) -> Obj:
        if self._context.settings.watch_namespace not in (None, ref.namespace):
            raise EbbtideError(f"This host does not serve the namespace {ref.namespace}.")
        if (found := self._context.kube.get(ref)) is None:
            raise EbbtideError(f"There is no {ref.kind.name} {ref.namespace}/{ref.name}.")
        return found

    def _describe(self, ref: Ref) -> Obj:
        stack = self._get(ref)
        told = explain(StackView(stack), time.time())
        del told["outputs"]
        status = {key: dig(stack, "status", key) for key in ("conditions", "lastUpdate")}
        times = {key: stack["metadata"].get(key) for key in ("creationTimestamp", "deletionTimestamp")}
        return told | {
            "row": rows.stack(self._context.settings, stack),
            "run": story.latest_run(stack),
            "next": [(rows.moment(step["at"]), step["what"]) for step in told["next"]],
            "dates": {"metadata": times, "status": status},
        }

    def _live(self, look: Look) -> Reading[Obj]:
        found = self._workspaces.read(look.deadline)
        if found.value is None:
            return Reading(None, found.problem)
        pods = self._pods.read(look.deadline)
        reserved = {(pod.namespace, pod.workspace): pod.reserved for pod in pods.value or ()}
        live = {
            "page": look.page("workspaces", look.matching(found.value)),
            "count": len(found.value),
            "running": sum(row.state == "Running" for row in found.value),
            "reserved": reserved,
            "total": None if pods.value is None else rows.total(pod.reserved for pod in pods.value),
        }
        return Reading(live, found.problem or pods.problem)

    def _sweeps(self, look: Look) -> Reading[Page[rows.SweepRow]]:
        found = self._policies.read(look.deadline)
        return Reading(None if found.value is None else look.page("sweeps", found.value), found.problem)

    def _sizing(self, look: Look, stacks: list[StackRow]) -> Reading[Obj]:
        """Histories are large, so only those on the page are read."""
        vpas = self._off("sizing") or self._vpas.read(look.deadline)
        page = look.page("sizing", look.matching([*(vpas.value or ()), *stacks]))
        shown = [
            (row, "VPA", self._vpa_plots(look, row))
            if isinstance(row, VpaRow)
            else (row, "Stack", self._stack_plots(look, STACK.ref(row.namespace, row.name)))
            for row in page.rows
        ]
        return Reading({"page": page, "shown": shown}, vpas.problem)

    def _stack_plots(self, look: Look, ref: Ref) -> Reading[dict[str, list[Plot]]]:
        def read() -> dict[str, list[Plot]]:
            return {"": plots.of_stack(StackView(self._get(ref)), self._context.settings)}

        return self._recent.read((ref, "plots"), read, 15, look.deadline)

    def _vpa_plots(self, look: Look, vpa: VpaRow) -> Reading[dict[str, list[Plot]]]:
        def read() -> dict[str, list[Plot]]:
            stored = self._context.kube.read(CheckpointView, vpa.namespace, vpa.name)
            histories = stored.histories(self._context.settings.tuning) if stored else {}
            return {
                container: plots.of_history(histories[container], target)
                for container, target in vpa.targets.items()
                if container in histories
            }

        return self._recent.read((vpa.namespace, vpa.name), read, 15, look.deadline)

    def _scratch(self, look: Look) -> Reading[Obj]:
        def read() -> Obj:
            found = report.gather(self._context, "", 0)
            nodes = sorted(found["nodes"], key=lambda node: (not node["pressure"], -_fullness(node)))
            return {"nodes": nodes, "at": time.time(), "warnings": found["warnings"]}

        found = self._recent.read("scratch", read, 15, look.deadline)
        if found.value is None:
            return found
        page = look.page("nodes", found.value["nodes"])
        return Reading({"page": page, "at": found.value["at"]}, " ".join(found.value["warnings"]))


def _stack_list(stacks: list[StackRow], look: Look) -> Obj:
    found, saved = look.matching(stacks), [row.saved for row in stacks if row.saved]
    counts = Counter(row.state for row in found)
    if state := look.query.get("state"):
        found = [row for row in found if row.state == state]
    return {
        "page": look.page("stacks", found),
        "matching": {state: counts[state] for state in rows.STATES},
        "all": Counter(row.state for row in stacks) if look.query.get("q") else counts,
        "reclaimed": len(saved),
        "saved": rows.total(saved),
    }


def _fullness(node: Obj) -> float:
    return float(max(node["used"] or 0, node["claimed"]) / node["allocatable"]) if node["allocatable"] else 0
