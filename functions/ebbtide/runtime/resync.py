"""The periodic resync. It finds due work from the objects alone, so every event and marker may be lost."""

import time
from collections.abc import Iterator

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.kube.client import PAGE_SIZE
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.runtime.controller import Context, Controllers, Interest, watches_by_kind
from ebbtide.runtime.hints import Resume, Resync, Wake
from ebbtide.runtime.settings import RuntimeSettings

PAGES_PER_INVOCATION = 10
SECONDS_PER_INVOCATION = 10
# Resyncs overlap, so that a late tick leaves no gap between what two of them schedule.
LOOK_AHEAD = 1.5


def step(
    context: Context[RuntimeSettings], controllers: Controllers, position: Resync, page_size: int = PAGE_SIZE
) -> Iterator[Wake | Resume | Resync]:
    """Markers for the work that falls due before the next resync, then one to go on from if the budget ran out."""
    if not position.kind:
        yield from _due_jobs(context, controllers)
    interests = watches_by_kind(controllers)
    kinds = [kind for kind in interests if any(watch.due for _, watch in interests[kind])]
    while kinds and position.kind not in ("", kinds[0].name):
        kinds.pop(0)
    token, stop_at = position.token, time.monotonic() + SECONDS_PER_INVOCATION
    horizon = LOOK_AHEAD * context.settings.sweep_interval
    given: set[Wake] = set()
    for _ in range(PAGES_PER_INVOCATION):
        if not kinds or time.monotonic() > stop_at:
            break
        items, token = _page(context, kinds[0], token, page_size)
        # Many objects may call for one marker, and not every queue drops a double.
        wakes = dict.fromkeys(wake for item in items for wake in _wakes(item, interests[kinds[0]], horizon))
        del items  # Or two pages would be held while the next is read.
        yield from (wake for wake in wakes if wake not in given)
        given.update(wakes)
        if not token:
            kinds.pop(0)
    if kinds:
        yield Resync(kinds[0].name, token)


def _due_jobs(context: Context[RuntimeSettings], controllers: Controllers) -> Iterator[Resume]:
    for job in (each for controller in controllers for each in controller.jobs):
        try:
            yield from job.due(context) if job.due else ()
        except Exception as error:  # It must not keep the others from their resync.
            logs.lasting_failure("could not look for due work", error, function=job.name)


def _page(context: Context[RuntimeSettings], kind: Kind, token: str, size: int) -> tuple[list[Obj], str]:
    try:
        page = context.kube.page(kind, context.settings.watch_namespace or "", token=token, limit=size)
    except ApiError as error:
        if error.code == 410:  # Without a fresh token, the rest of this kind is left to the next resync.
            return [], error.fresh_token
        if error.code == 404 and kind.optional:
            return [], ""
        if error.code == 400:
            raise BadInput(f"data.token: {error}") from None
        raise
    return page["items"], page["metadata"].get("continue", "")


def _wakes(item: Obj, interests: list[Interest], horizon: float) -> Iterator[Wake]:
    now = time.time()
    for reconciler, watch in interests:
        view = watch.of(item)
        try:
            due = watch.due(view, now) if watch.due else None
        except Exception as error:  # One odd object must not hide all that follow it.
            logs.failure("could not tell whether work is due", error, object=view.ref)
            due = now
        if due is not None and due <= now + horizon and (name := watch.owner(view.name, view)):
            namespace = view.namespace if reconciler.namespaced else ""
            yield Wake(reconciler.name, namespace, name, due if due > now else None)
