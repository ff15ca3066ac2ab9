"""One step of a pass over a namespace: the stalest VPAs first, then a marker for the rest."""

import contextvars
import json
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from pydantic import Field

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.model import Model
from ebbtide.controllers.sizing.observe import NamespaceReader, find_vpa, list_checkpoints, listed
from ebbtide.controllers.sizing.schedule import NAME
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.update import VpaUpdate
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj
from ebbtide.resources.kinds import VPA
from ebbtide.resources.sizing.view import CLOCK_SKEW, CheckpointView, VpaView
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan
from ebbtide.runtime.warm import Warm

#: A VPA's place in the order of a pass: when the pass that last wrote its checkpoint began, and its name.
_Position = tuple[float, str]
_COLLECTED_AT_ONCE = 50
# By then the samples of a pass have given way to newer ones.
_LATE_SECONDS = 60


class Progress(Model):
    began: float = Field(alias="round", gt=0, allow_inf_nan=False)
    #: A VPA with no new sample is not written and stays stalest, so the marker must say how far the pass has come.
    after: _Position | None = None

    def is_late(self) -> bool:
        return time.time() - self.began >= _LATE_SECONDS


class _Queued(NamedTuple):
    position: _Position
    #: As JSON text, which takes a fifth of the memory.
    vpa: str
    checkpoint: CheckpointView | None


#: By marker. Without it, a namespace would cost its VPAs times its steps.
_warm = Warm[tuple[NamespaceReader, deque[_Queued]]](4)


def step(context: Context[SizingSettings], applier: Applier, key: Key, data: Obj) -> Plan:
    """The marker is either that of a pass, or the reconciler's for one VPA."""
    ref = VPA.ref(*key)
    if "round" not in data:
        return _update_one(context, applier, ref)
    progress = Progress.read(data, "data.progress")
    if progress.began > time.time() + CLOCK_SKEW:
        raise BadInput("data.progress.round is in the future")
    if context.settings.ignores_vpas_in(ref.namespace):
        return Plan()
    try:
        return _Step(context, applier, ref, progress).run()
    except ApiError as error:
        if _is_transient(error) and not progress.is_late():
            raise
        # The next pass tries again. A lasting fault would otherwise leave a dead letter in each.
        logs.lasting_failure("could not finish a pass", error)
        return Plan()


def _update_one(context: Context[SizingSettings], applier: Applier, ref: Ref) -> Plan:
    if (vpa := find_vpa(context.kube, ref.namespace, ref.name)) and context.settings.serves_vpa(vpa):
        reader = NamespaceReader(context, ref.namespace, time.time(), many=False)
        checkpoint = context.kube.read(CheckpointView, ref.namespace, ref.name)
        error = VpaUpdate(context, applier, reader).run(vpa, checkpoint)
        if error and _is_transient(error):
            raise error
    return Plan()


def _is_transient(error: Exception) -> bool:
    """Worth another delivery of the marker while the samples are still to be had. Others wait for the next pass."""
    return isinstance(error, ApiError) and (error.code in (0, 409, 410, 429) or error.code >= 500)


class _Step:
    def __init__(self, context: Context[SizingSettings], applier: Applier, ref: Ref, progress: Progress) -> None:
        self._context, self._applier, self._ref, self._progress = context, applier, ref, progress
        self._kube, self._settings = context.kube, context.settings
        self._reader = NamespaceReader(context, ref.namespace, progress.began, many=True)
        self._queue: deque[_Queued] = deque()
        # A pass that starts late counts from now, and so ends those that have queued up behind it.
        self._began = time.time() if progress.after is None and progress.is_late() else progress.began
        self._reached, self._lock = progress.after, threading.Lock()
        self._stop_at: float | None = None
        self._transient_errors: list[Exception] = []

    def run(self) -> Plan:
        if not self._reuse_lists():
            for orphan in self._fill_queue()[:_COLLECTED_AT_ONCE]:  # First, so that slow writes cannot starve this.
                self._collect(orphan)
        with ThreadPoolExecutor(self._settings.update_worker_count) as pool:
            count = min(self._settings.update_worker_count, len(self._queue))
            for worker in [pool.submit(contextvars.copy_context().run, self._work) for _ in range(count)]:
                worker.result()
        if self._queue:
            # The reader remembers a list that failed, which the next step should try again.
            if not (self._transient_errors or self._reader.lacks_usage()):
                _warm.keep(self._warm_key(), (self._reader, self._queue))
            progress = {"round": self._began, "after": self._reached}
            return Plan(markers=[Resume(NAME, self._ref.namespace, self._ref.name, progress)])
        if self._transient_errors:
            raise self._transient_errors[0]
        return Plan()

    def _warm_key(self) -> tuple[object, ...]:
        return self._context, self._ref, self._began, self._reached

    def _reuse_lists(self) -> bool:
        """Those of the step before, until the next pass is due. Only a new list shows whether that has begun."""
        kept = _warm.take(self._warm_key())
        if kept is None or time.time() - self._began >= min(self._settings.recommender_interval, _LATE_SECONDS):
            return False
        self._reader, self._queue = kept
        return True

    def _fill_queue(self) -> list[CheckpointView]:
        """Returns the checkpoints that seem to have no VPA."""
        now, began, after = time.time(), self._progress.began, self._progress.after
        # VPAs first, so that a status cannot be replaced by one from an older checkpoint than its own.
        vpas = {
            vpa.name: json.dumps(vpa.raw) if self._settings.serves_vpa(vpa) else None
            for vpa in listed(self._kube, VpaView, self._ref.namespace, limit=200)
        }
        checkpoints, queued = list_checkpoints(self._kube, self._ref.namespace), []
        for name, vpa in vpas.items():
            checkpoint = checkpoints.pop(name, None)
            if vpa is None:
                continue
            last_pass = checkpoint.pass_began(now) if checkpoint else 0
            if last_pass > began:
                return []  # A later pass has begun, and does the rest. So passes that run long do not pile up.
            # A first marker that comes again may owe a status to a VPA whose checkpoint it wrote.
            if after is None or ((last_pass, name) > after and last_pass != began):
                queued.append(_Queued((last_pass, name), vpa, checkpoint))
        self._queue.extend(sorted(queued, key=lambda each: each.position))
        return [each for each in checkpoints.values() if each.age(now) >= self._settings.checkpoints_gc_interval]

    def _collect(self, checkpoint: CheckpointView) -> None:
        try:
            if self._kube.read(VpaView, checkpoint.namespace, checkpoint.name) is None:
                self._applier.write(plan.delete(checkpoint))
        except EbbtideError as error:
            logs.lasting_failure("could not collect a checkpoint", error)

    def _work(self) -> None:
        applier = replace(self._applier, routine=True)
        while queued := self._take():
            update = VpaUpdate(self._context, applier, self._reader, self._began)
            error = update.run(VpaView(json.loads(queued.vpa)), queued.checkpoint)
            if error and _is_transient(error):
                self._transient_errors.append(error)
            # The clock starts only now, so every invocation gets on, however slow its lists were.
            if self._stop_at is None:
                self._stop_at = time.monotonic() + self._settings.checkpoints_timeout

    def _take(self) -> _Queued | None:
        with self._lock:
            if not self._queue or (self._stop_at is not None and time.monotonic() >= self._stop_at):
                return None
            queued = self._queue.popleft()
            self._reached = queued.position
            return queued
