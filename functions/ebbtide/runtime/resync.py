"""The periodic resync. It finds due work from the objects alone, so every event and marker may be lost."""

import time
from collections.abc import Iterable, Iterator

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.kube.cache import Cache
from ebbtide.kube.client import PAGE_SIZE
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind
from ebbtide.kube.objects import Obj
from ebbtide.runtime.agenda import Agenda
from ebbtide.runtime.controller import Context, Controllers, Interest, watches_by_kind
from ebbtide.runtime.hints import Resume, Resync, Wake
from ebbtide.runtime.settings import DEFAULT_SHARD, RuntimeSettings
from ebbtide.runtime.shards import Shard

PAGES_PER_INVOCATION = 10
SECONDS_PER_INVOCATION = 10


def step(
    context: Context[RuntimeSettings],
    controllers: Controllers,
    position: Resync,
    cached: Cache,
    page_size: int = PAGE_SIZE,
) -> Iterator[Wake | Resume | Resync]:
    """Markers for the work that falls due before the next resync, then one to go on from if the budget ran out."""
    settings, interests = context.settings, watches_by_kind(controllers)
    if not position.kind and settings.shard in (None, DEFAULT_SHARD):
        yield from _due_jobs(context, controllers)
    kinds = [kind for kind in interests if any(watch.due for _, watch in interests[kind])]
    while kinds and position.kind not in ("", kinds[0].name):
        kinds.pop(0)
    agenda, shard = Agenda(time.time(), settings.sweep_interval), Shard(settings.shard, context.kube, cached)
    token, pages, stop_at = position.token, 0, time.monotonic() + SECONDS_PER_INVOCATION
    while kinds:
        kind = kinds[0]
        items: Iterable[Obj] | None = None
        if kind in cached and not token:
            items = cached[kind].items(settings.watch_namespace or "", "")
        if items is None:
            if (pages := pages + 1) > PAGES_PER_INVOCATION or time.monotonic() > stop_at:
                break
            try:
                items, token = _page(context, kind, token, page_size)
            except ApiError:  # One kind that cannot be listed must not cost those before it their work.
                yield from agenda.wakes()
                raise
        for item in items:
            shard.note(kind, item)
            _enter(agenda, item, interests[kind], shard)
        if not token:
            kinds.pop(0)
    yield from agenda.wakes()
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


def _enter(agenda: Agenda, item: Obj, interests: list[Interest], shard: Shard) -> None:
    for reconciler, watch in interests:
        if watch.due is None:
            continue
        view = watch.of(item)
        try:
            due = watch.due(view, agenda.now)
            waiting_since = watch.waiting_since(view) if due is not None and due <= agenda.now else None
        except Exception as error:  # One odd object must not hide all that follow it.
            logs.failure("could not tell whether work is due", error, object=view.ref)
            due, waiting_since = agenda.now, None
        if due is None or due > agenda.horizon or not (name := watch.owner(view.name, view)):
            continue
        # A key that names no object, such as that of a poll, is for each shard that has a member.
        if shard.has(reconciler.kind or view.kind, view.namespace, name if reconciler.kind else view.name):
            wake = Wake(reconciler.name, view.namespace if reconciler.namespaced else "", name)
            member = f"{view.namespace}/{view.name}" if watch.names_members else None
            agenda.add(wake, due, waiting_since, member)
