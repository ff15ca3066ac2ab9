"""One look at a source on behalf of all the Stacks that follow it. A label on each says which source that is."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ebbtide.api import conditions, names, programs
from ebbtide.api.errors import BadInput
from ebbtide.api.kinds import STACK, Kind, Ref
from ebbtide.api.objects import Obj, annotation, compact, dig, digest, label
from ebbtide.api.workspace import GitSource
from ebbtide.concerns.stack import schedule, sources
from ebbtide.concerns.stack.wish import Origin, read_wish
from ebbtide.runtime import plan
from ebbtide.runtime.act import Actor
from ebbtide.runtime.function import Context
from ebbtide.runtime.git.credentials import SourceError
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.kube import ApiError
from ebbtide.runtime.plan import Notice, Plan, Write

NAME = "source"
#: No such object is stored. Its name is the value of the label.
SOURCE = Kind("ebbtide.dev/v1alpha1", "Source", "sources", namespaced=False, optional=True)
CHANGES_PER_INVOCATION = 500
SECONDS_PER_INVOCATION = 10


class _Follower(NamedTuple):
    #: Keeps together those that ask the same question.
    position: str
    stack: Obj
    origin: Origin
    ready: bool


def reconcile(context: Context, ref: Ref, after: str = "") -> Plan:
    # Stacks first: a write that is guarded by a Stack's version then cannot replace a newer commit with an older one.
    followers = sorted(each for each in _followers(context, ref.name) if each.position > after)
    finder, stop_at = sources.Finder(context), float("inf")
    writes: list[Write] = []
    wakes: list[Wake | Resume] = []
    for position, stack, origin, ready in followers:
        if len(writes) + len(wakes) >= CHANGES_PER_INVOCATION or time.monotonic() > stop_at:
            wakes.append(Resume(NAME, "", ref.name, {"after": after}))
            break
        revision, after = finder.find(stack, origin).revision, position
        # The first look-up is free. Otherwise a silent server would be asked again for each Stack.
        stop_at = min(stop_at, time.monotonic() + SECONDS_PER_INVOCATION)
        if not isinstance(origin, GitSource):
            if not (ready and _has_run(stack, revision)):
                wakes.append(Wake("stack", stack["metadata"]["namespace"], stack["metadata"]["name"]))
        elif annotation(stack, names.REVISION) != (note := sources.note(stack, revision)):
            writes.append(plan.patch_metadata(STACK, stack, annotations={names.REVISION: note}))
    return _past_refusals(Plan(writes, wakes=wakes))


def resume(context: Context, actor: Actor, ref: Ref, progress: Obj) -> Plan:
    after = str(progress.get("after", ""))
    # An earlier release went by name alone. Its place means nothing in this order, and starting again is harmless.
    return reconcile(context, ref, "" if after.startswith(f"{STACK.name}/") else after)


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
        warning = Notice(STACK, write.seen or {}, "SourceUnavailable", message, warning=True)
        rest: Sequence[Write] = planned.writes[planned.writes.index(write) + 1 :]
        return _past_refusals(replace(planned, writes=rest, notices=[*planned.notices, warning]))

    return replace(planned, if_refused=refused)


def _has_run(stack: Obj, revision: str | SourceError) -> bool:
    ran_at = dig(stack, "status", "lastUpdate", "lastAttemptedCommit")
    return bool(ran_at) and isinstance(revision, str) and programs.is_same_revision(ran_at, revision)


def _followers(context: Context, key: str) -> Iterator[_Follower]:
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
