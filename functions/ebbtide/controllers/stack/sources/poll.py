"""One look at a source for all the Stacks that follow it. The key is their label `ebbtide.dev/source`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ebbtide import takeover
from ebbtide.common.codec import Line
from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack import wakes
from ebbtide.controllers.stack.desired import Desired, Origin, desired_or_error
from ebbtide.controllers.stack.lifecycle import schedule
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.sources import revisions
from ebbtide.controllers.stack.sources.lookup import Finder
from ebbtide.controllers.stack.sources.revisions import Revision, Unavailable
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj, compact, digest
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.schema import GitSource
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Marker, Resume, Wake
from ebbtide.runtime.plan import KubeEvent, Plan, Write

CHANGES_PER_INVOCATION = 500
SECONDS_PER_INVOCATION = 10


@dataclass(frozen=True, order=True)
class _Position:
    #: Keeps together the Stacks that ask the same question.
    question: str = ""
    stack: str = ""


_POSITION_FORM = Line(_Position, "{question}/{stack}", question="[0-9a-f]{16}")
_START = _Position()


class _Subscriber(NamedTuple):
    position: _Position
    stack: StackView
    origin: Origin
    ready: bool


def reconcile(context: Context[StackSettings], key: Key, after: _Position = _START) -> Plan:
    # Stacks first: a write that is guarded by a Stack's version then cannot replace a newer commit with an older one.
    subscribers = sorted(each for each in _subscribers(context, key.name) if each.position > after)
    finder, stop_at = Finder(context), float("inf")
    writes: list[Write] = []
    markers: list[Marker] = []
    for position, stack, origin, ready in subscribers:
        if len(writes) + len(markers) >= CHANGES_PER_INVOCATION or time.monotonic() > stop_at:
            markers.append(Resume(wakes.POLL, "", key.name, {"after": _POSITION_FORM.encode(after)}))
            break
        revision, after = finder.find(stack, origin).revision, position
        # The first look-up is free. Otherwise a silent server would be asked again for each Stack.
        stop_at = min(stop_at, time.monotonic() + SECONDS_PER_INVOCATION)
        if not isinstance(origin, GitSource):
            if not (ready and _has_run(stack, revision)):
                markers.append(Wake(wakes.STACK, stack.namespace, stack.name))
        elif stack.annotations.get(names.REVISION) != (text := revisions.annotation(stack, revision)):
            writes.append(plan.patch_metadata(stack, annotations={names.REVISION: text}))
    return _past_refusals(Plan(writes, markers=markers))


def resume(context: Context[StackSettings], applier: Applier, key: Key, progress: Obj) -> Plan:
    """Starting again is harmless, so a position that cannot be read counts as none."""
    return reconcile(context, key, _POSITION_FORM.read(str(progress.get("after", ""))) or _START)


def due(stack: StackView, now: float) -> float | None:
    if stack.source_key is None:
        return None
    if isinstance(revisions.stored(stack), Unavailable):
        return now
    desired = desired_or_error(stack)
    return None if isinstance(desired, BadInput) else schedule.poll_time(desired, now)


def _past_refusals(planned: Plan) -> Plan:
    """A policy that refuses writes to one Stack must not keep a commit from the others."""

    def refused(write: Write, error: ApiError) -> Plan:
        message = f"A new commit cannot be recorded on the Stack, and so does not run: {error}"
        warning = KubeEvent(StackView(write.observed or {}), "SourceUnavailable", message, warning=True)
        rest: Sequence[Write] = planned.writes[planned.writes.index(write) + 1 :]
        return _past_refusals(replace(planned, writes=rest, events=[*planned.events, warning]))

    return replace(planned, if_refused=refused)


def _has_run(stack: StackView, revision: Revision) -> bool:
    ran_at = stack.last_update.last_attempted_commit if stack.last_update else ""
    return bool(ran_at) and isinstance(revision, str) and takeover.is_same_revision(ran_at, revision)


def _subscribers(context: Context[StackSettings], source_key: str) -> Iterator[_Subscriber]:
    if len(source_key) > names.MAX_LABEL:
        return
    for stack in _labelled(context, source_key):
        desired = desired_or_error(stack)
        if (
            isinstance(desired, Desired)
            and desired.origin
            and desired.source_key == source_key
            and not desired.suspended
        ):
            position = _Position(digest(desired.origin.model_dump(exclude={"dir", "shallow"})), str(stack.ref))
            yield _Subscriber(position, _essentials(stack), desired.origin, stack.holds("Ready"))


def _labelled(context: Context[StackSettings], source_key: str) -> Iterable[StackView]:
    """For a list by label, the API server goes through all Stacks. A write to one that is out of date fails."""
    kube, scope = context.kube.cached, context.settings.watch_namespace
    if not context.about:
        return kube.read_all(StackView, scope or "", labels=f"{names.SOURCE}={source_key}")
    return filter(None, (kube.read(StackView, *key) for key in context.about if scope in (None, key.namespace)))


def _essentials(stack: StackView) -> StackView:
    """No more than a poll needs, as thousands may follow one branch."""
    metadata = compact(
        namespace=stack.namespace,
        name=stack.name,
        uid=stack.uid,
        generation=stack.generation,
        resourceVersion=stack.resource_version,
        annotations=compact(**{key: stack.annotations.get(key) for key in (names.RECONCILE_REQUEST, names.REVISION)}),
    )
    needed = {"generation", "reconcile_request", "last_attempted_commit"}
    last = stack.last_update.model_dump(by_alias=True, include=needed) if stack.last_update else None
    return StackView({"metadata": metadata, "status": compact(lastUpdate=last)})
