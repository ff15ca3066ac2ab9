"""What a Stack's runs have used, and what the next should ask for. The history is an annotation of the Stack."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from ebbtide.common.codec import Line
from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import format_requests, parse_requests
from ebbtide.controllers.stack.desired import Desired
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj
from ebbtide.pods import requests, specs
from ebbtide.recommender.amounts import CPU, MEMORY, Amounts, from_quantities, from_quantity, to_quantities
from ebbtide.recommender.estimate import capped, estimate, rounded_up
from ebbtide.recommender.history import History
from ebbtide.resources import names
from ebbtide.resources.stack.view import SIZED, StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

# All runs count as one container, so that memory has one peak a day however many there are.
_TRACK = "runs"
_STEP = {CPU: 1, MEMORY: 2**20}


@dataclass(frozen=True)
class _Advice:
    requests: str
    remark: str


_ADVICE_FORM = Line(_Advice, "A run should ask for {requests}.{remark}", remark="| .*")


class Sizing(NamedTuple):
    #: The annotation as it should be.
    history: str | None = None
    condition: Condition | None = None
    #: For the Workspace, if the recommendation is to be applied.
    requests: str | None = None

    def applied_to(self, workspace: Obj) -> Obj:
        if self.requests is None:
            return workspace
        annotations = workspace["metadata"]["annotations"] | {names.RUN_REQUESTS: self.requests}
        return workspace | {"metadata": workspace["metadata"] | {"annotations": annotations}}


def recommend(
    stack: StackView,
    desired: Desired | BadInput,
    workspace: WorkspaceView | None,
    update: UpdateView | None,
    settings: StackSettings,
) -> Sizing:
    """Entering an Update twice changes nothing, so the history needs no common write with the status."""
    stored = stack.annotations.get(names.USAGE)
    if isinstance(desired, BadInput) or desired.sizing == "off":
        return Sizing(stored)
    try:
        history = History.load(parse_json(stored.encode()), settings) if stored else History.new(settings)
    except BadInput as error:
        return Sizing(stored, Condition(SIZED, False, "HistoryUnreadable", f"Remove {names.USAGE}: {error}"))
    if update and update.is_complete and _enter(history, update, workspace, settings):
        stored = json.dumps(history.save(), separators=(",", ":"))
    if not history.measured():
        return Sizing(stored, Condition(SIZED, False, "NoHistory", "The next run is measured."))
    target = {name: rounded_up(estimate(history).target[name], _STEP[name]) for name in history.measured()}
    most = from_quantities({**settings.most_for_a_run, **desired.sizing_max})
    allowed = capped(target, {}, most)
    message = _ADVICE_FORM.encode(_Advice(_text(allowed), "" if allowed == target else f" Uncapped: {_text(target)}."))
    return Sizing(
        stored, Condition(SIZED, True, "Recommended", message), _text(allowed) if desired.sizing == "auto" else None
    )


def advised(stack: StackView) -> Amounts | None:
    """What was last recommended, under the caps of the process that did so."""
    sized = stack.condition(SIZED)
    advice = _ADVICE_FORM.read(sized.message) if sized and sized.status else None
    return from_quantities({**parse_requests(advice.requests)}) if advice else None


def _enter(history: History, update: UpdateView, workspace: WorkspaceView | None, settings: StackSettings) -> bool:
    if (at := update.ended_at) is None:
        return False
    entered = False
    if used := update.usage:
        entered = history.add_cpu(_TRACK, at, used.cpu) | history.add_memory(_TRACK, at, used.memory)
    if update.outcome == runs.OUT_OF_MEMORY and not history.knows_oom(_TRACK, at):
        entered |= history.add_oom(_TRACK, at, _memory_of(workspace, settings, measured=used is not None))
    return entered


def _memory_of(workspace: WorkspaceView | None, settings: StackSettings, *, measured: bool) -> int:
    """What a killed run had, so that each kill raises the next request. A container that died had reached its limit."""
    spec = workspace.spec if workspace else {}
    own = specs.main_container(specs.with_template(spec, resources=spec.get("resources") or {})).get("resources", {})
    sizes = [
        settings.default_requests,
        requests.for_runs(workspace) if workspace else None,
        own.get("requests"),
    ]
    sizes += [] if measured else [own.get("limits")]
    return max(from_quantity(MEMORY, size[MEMORY]) for size in sizes if size and MEMORY in size)


def _text(amounts: Amounts) -> str:
    return format_requests(to_quantities(amounts))
