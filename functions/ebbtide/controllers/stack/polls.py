"""One look at a source on behalf of all the Stacks that follow it. A label on each says which source that is."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ebbtide import takeover
from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import schedule, sources
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.wish import Origin, read_wish
from ebbtide.git.credentials import SourceError
from ebbtide.kube import conditions
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj, annotation, compact, dig, digest, label
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.plan import KubeEvent, Plan, Write

NAME = "source"
CHANGES_PER_INVOCATION = 500
SECONDS_PER_INVOCATION = 10


class _Follower(NamedTuple):
    #: Keeps together those that ask the same question.
    position: str
    stack: Obj
    origin: Origin
    ready: bool


def reconcile(context: Context[StackSettings], key: Key, after: str = "") -> Plan:
    # Stacks first: a write that is guarded by a Stack's version then cannot replace a newer commit with an older one.
    followers = sorted(each for each in _followers(context, key.name) if each.position > after)
    finder, stop_at = sources.Finder(context), float("inf")
    writes: list[Write] = []
    wakes: list[Wake | Resume] = []
    for position, stack, origin, ready in followers:
        if len(writes) + len(wakes) >= CHANGES_PER_INVOCATION or time.monotonic() > stop_at:
            wakes.append(Resume(NAME, "", key.name, {"after": after}))
            break
        revision, after = finder.find(stack, origin).revision, position
        # The first look-up is free. Otherwise a silent server would be asked again for each Stack.
        stop_at = min(stop_at, time.monotonic() + SECONDS_PER_INVOCATION)
        if not isinstance(origin, GitSource):
            if not (ready and _has_run(stack, revision)):
                wakes.append(Wake("stack", stack["metadata"]["namespace"], stack["metadata"]["name"]))
        elif annotation(stack, names.REVISION) != (note := sources.note(stack, revision)):
            writes.append(plan.patch_metadata(View(stack, STACK), annotations={names.REVISION: note}))
    return _past_refusals(Plan(writes, markers=wakes))


def resume(context: Context[StackSettings], applier: Applier, key: Key, progress: Obj) -> Plan:
    after = str(progress.get("after", ""))
    # An earlier release went by name alone. Its place means nothing in this order, and starting again is harmless.
    return reconcile(context, key, "" if after.startswith(f"{STACK.name}/") else after)


def source_of(name: str, stack: Obj | None) -> str | None:
    return label(stack, names.SOURCE)


def sweep_time(stack: Obj, now: float) -> float | None:
    if label(stack, names.SOURCE) is None:
        return None
    if isinstance(sources.noted(stack), SourceError):
        return now
    with suppress(BadInput):
        return schedule.poll_time(read_wish(stack), now)
    return None


def _past_refusals(planned: Plan) -> Plan:
    """A policy that refuses writes to one Stack must not keep a commit from the others."""

    def refused(write: Write, error: ApiError) -> Plan:
        message = f"A new commit cannot be noted on the Stack, and so does not run: {error}"
        warning = KubeEvent(View(write.observed or {}, STACK), "SourceUnavailable", message, warning=True)
        rest: Sequence[Write] = planned.writes[planned.writes.index(write) + 1 :]
        return _past_refusals(replace(planned, writes=rest, events=[*planned.events, warning]))

    return replace(planned, if_refused=refused)


def _has_run(stack: Obj, revision: str | SourceError) -> bool:
    ran_at = dig(stack, "status", "lastUpdate", "lastAttemptedCommit")
    return bool(ran_at) and isinstance(revision, str) and takeover.is_same_revision(ran_at, revision)


def _followers(context: Context[StackSettings], key: str) -> Iterator[_Follower]:
    if len(key) > names.MAX_LABEL:
        return
    for stack in context.kube.items(STACK, context.settings.watch_namespace or "", labels=f"{names.SOURCE}={key}"):
        with suppress(BadInput):
            if (wish := read_wish(stack)).origin and wish.source_key == key and not wish.suspended:
                question = wish.origin.model_dump(exclude={"dir", "shallow"})
                position = f"{digest(question)}/{STACK.ref_to(stack)}"
                yield _Follower(position, _essentials(stack), wish.origin, conditions.holds(stack, "Ready"))


def _essentials(stack: Obj) -> Obj:
    """No more than a poll needs, as thousands may follow one branch."""
    identity = {key: stack["metadata"][key] for key in ("namespace", "name", "uid", "generation", "resourceVersion")}
    notes = {key: annotation(stack, key) for key in (names.RECONCILE_REQUEST, names.REVISION)}
    last = {
        key: dig(stack, "status", "lastUpdate", key)
        for key in ("generation", "reconcileRequest", "lastAttemptedCommit")
    }
    return {"metadata": identity | {"annotations": compact(**notes)}, "status": {"lastUpdate": compact(**last)}}
