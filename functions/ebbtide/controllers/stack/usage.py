"""What a Stack's runs have used, and what the next should ask for. The history is an annotation of the Stack."""

import json
from typing import NamedTuple

from ebbtide.common.documents import parse_json
from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import note
from ebbtide.common.times import parse_time
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.wish import Wish
from ebbtide.kube.conditions import Condition
from ebbtide.kube.objects import Obj, annotation, dig
from ebbtide.pods import requests, specs
from ebbtide.recommender.amounts import CPU, MEMORY, Amounts, from_quantities, from_quantity, to_quantities
from ebbtide.recommender.estimate import capped, estimate, rounded_up
from ebbtide.recommender.history import History
from ebbtide.resources import names
from ebbtide.resources.update import runs
from ebbtide.resources.update.usage import Usage

SIZED = "Sized"
# All runs count as one container, so that memory has one peak a day however many there are.
_TRACK = "runs"
_STEP = {CPU: 1, MEMORY: 2**20}


class Sizing(NamedTuple):
    #: The annotation as it should be.
    history: str | None = None
    condition: Condition | None = None
    #: For the Workspace, if the recommendation is to be applied.
    requests: str | None = None

    def applied_to(self, workspace: Obj) -> Obj:
        if self.requests is None:
            return workspace
        notes = workspace["metadata"]["annotations"] | {names.RUN_REQUESTS: self.requests}
        return workspace | {"metadata": workspace["metadata"] | {"annotations": notes}}


def judge(
    stack: Obj, wish: Wish | BadInput, workspace: Obj | None, update: Obj | None, settings: StackSettings
) -> Sizing:
    """Entering an Update twice changes nothing, so the history needs no common write with the status."""
    stored = annotation(stack, names.USAGE)
    if isinstance(wish, BadInput) or wish.sizing == "off":
        return Sizing(stored)
    try:
        history = History.load(parse_json(stored.encode()), settings.tuning) if stored else History.new(settings.tuning)
    except BadInput as error:
        return Sizing(stored, Condition(SIZED, False, "HistoryUnreadable", f"Remove {names.USAGE}: {error}"))
    if update and runs.is_complete(update) and _enter(history, update, workspace, settings):
        stored = json.dumps(history.save(), separators=(",", ":"))
    if not history.measured():
        return Sizing(stored, Condition(SIZED, False, "NoHistory", "The next run is measured."))
    target = {name: rounded_up(estimate(history).target[name], _STEP[name]) for name in history.measured()}
    most = from_quantities({**settings.most_for_a_run, **wish.sizing_max})
    allowed = capped(target, {}, most)
    message = f"A run should ask for {_note(allowed)}." + ("" if allowed == target else f" Uncapped: {_note(target)}.")
    return Sizing(
        stored, Condition(SIZED, True, "Recommended", message), _note(allowed) if wish.sizing == "auto" else None
    )


def _enter(history: History, update: Obj, workspace: Obj | None, settings: StackSettings) -> bool:
    if not (ended := dig(update, "status", "endTime")):
        return False
    at, entered = parse_time(ended), False
    if used := Usage.of(update):
        entered = history.add_cpu(_TRACK, at, used.cpu) | history.add_memory(_TRACK, at, used.memory)
    if runs.outcome(update) == runs.OUT_OF_MEMORY and not history.knows_oom(_TRACK, at):
        entered |= history.add_oom(_TRACK, at, _memory_of(workspace, settings, measured=used is not None))
    return entered


def _memory_of(workspace: Obj | None, settings: StackSettings, *, measured: bool) -> int:
    """What a killed run had, so that each kill raises the next request. A container that died had reached its limit."""
    spec = dig(workspace, "spec") or {}
    own = specs.main_container(specs.with_template(spec, resources=spec.get("resources") or {})).get("resources", {})
    sizes = [settings.default_requests, requests.noted(workspace, names.RUN_REQUESTS), own.get("requests")]
    sizes += [] if measured else [own.get("limits")]
    return max(from_quantity(MEMORY, size[MEMORY]) for size in sizes if size and MEMORY in size)


def _note(amounts: Amounts) -> str:
    return note(to_quantities(amounts))
