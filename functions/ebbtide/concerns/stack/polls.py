"""One look at a source on behalf of all the Stacks that follow it. A label on each says which source that is."""

import time
from collections.abc import Iterator
from contextlib import suppress

from ebbtide.api import names, programs
from ebbtide.api.errors import BadInput
from ebbtide.api.kinds import STACK, Kind, Ref
from ebbtide.api.objects import Obj, annotation, compact, dig, label
from ebbtide.api.workspace import GitSource
from ebbtide.concerns.stack import schedule, sources
from ebbtide.concerns.stack.wish import Origin, read_wish, request_of
from ebbtide.runtime import plan
from ebbtide.runtime.act import Actor
from ebbtide.runtime.function import Context
from ebbtide.runtime.git.credentials import SourceError
from ebbtide.runtime.hints import Resume, Wake
from ebbtide.runtime.plan import Plan, Write

NAME = "source"
#: No such object is stored. Its name is the value of the label.
SOURCE = Kind("ebbtide.dev/v1alpha1", "Source", "sources", namespaced=False, optional=True)
CHANGES_PER_INVOCATION = 500
SECONDS_PER_INVOCATION = 10


def reconcile(context: Context, ref: Ref, after: str = "") -> Plan:
    # Stacks first: a write that is guarded by a Stack's version then cannot replace a newer commit with an older one.
    followers = sorted(_followers(context, ref.name), key=lambda follower: _position(follower[0]))
    finder, stop_at = sources.Finder(context), time.monotonic() + SECONDS_PER_INVOCATION
    writes: list[Write] = []
    wakes: list[Wake | Resume] = []
    for stack, origin in followers:
        if _position(stack) <= after:
            continue
        if len(writes) + len(wakes) >= CHANGES_PER_INVOCATION or time.monotonic() > stop_at:
            return Plan(writes, wakes=[*wakes, Resume(NAME, "", ref.name, {"after": after})])
        namespace, name, after = stack["metadata"]["namespace"], stack["metadata"]["name"], _position(stack)
        revision = finder.find(namespace, origin).revision
        if not isinstance(origin, GitSource):
            if (
                isinstance(revision, SourceError)
                or not stack["ranAt"]
                or not programs.is_same_revision(stack["ranAt"], revision)
            ):
                wakes.append(Wake("stack", namespace, name))
        elif annotation(stack, names.REVISION) != (note := sources.note(stack, revision)):
            writes.append(plan.patch_metadata(STACK, stack, annotations={names.REVISION: note}))
    return Plan(writes, wakes=wakes)


def resume(context: Context, actor: Actor, ref: Ref, progress: Obj) -> Plan:
    return reconcile(context, ref, str(progress.get("after", "")))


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


def _followers(context: Context, key: str) -> Iterator[tuple[Obj, Origin]]:
    """No more of each Stack than a poll needs, as thousands may follow one branch."""
    if len(key) > names.MAX_LABEL:
        return
    for stack in context.kube.items(STACK, context.settings.watch_namespace or "", labels=f"{names.SOURCE}={key}"):
        with suppress(BadInput):
            if (wish := read_wish(stack)).origin and wish.source_key == key and not wish.suspended:
                notes = {names.RECONCILE_REQUEST: request_of(stack), names.REVISION: annotation(stack, names.REVISION)}
                metadata = {
                    k: stack["metadata"][k] for k in ("namespace", "name", "uid", "generation", "resourceVersion")
                }
                ran_at = dig(stack, "status", "lastUpdate", "lastAttemptedCommit") or ""
                yield {"metadata": metadata | {"annotations": compact(**notes)}, "ranAt": ran_at}, wish.origin


def _position(stack: Obj) -> str:
    return str(STACK.ref_to(stack))
