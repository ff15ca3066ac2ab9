"""One invocation's share of a round over a namespace: the stalest VPAs first, then a marker for the rest."""

import contextvars
import json
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pydantic import Field

from ebbtide.common import logs
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.model import Model
from ebbtide.controllers.sizing import checkpoints, metrics
from ebbtide.controllers.sizing.observe import Namespace, find, listed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.survey import NAME, is_ignored, is_ours
from ebbtide.controllers.sizing.update import Update
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj, compact
from ebbtide.kube.view import View
from ebbtide.resources.kinds import CHECKPOINT, VPA
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan
from ebbtide.runtime.warm import Warm

#: The round that last wrote a VPA's checkpoint, and its name.
_Place = tuple[float, str]
#: A VPA waits as JSON, which takes a fifth of the memory, and with its checkpoint.
_Line = deque[tuple[_Place, str, Obj | None]]
_COLLECTED_AT_ONCE = 50
# By then a round's samples have given way to newer ones.
_LATE_SECONDS = 60
#: By marker. Without it, a namespace would cost its VPAs times its steps.
_warm = Warm[tuple[Namespace, _Line]](4)


class Progress(Model):
    round: float = Field(gt=0, allow_inf_nan=False)
    #: A VPA with no new sample is not written and stays stalest, so the marker must say how far the round has come.
    after: _Place | None = None

    def is_late(self) -> bool:
        return time.time() - self.round >= _LATE_SECONDS


def resume(context: Context[SizingSettings], applier: Applier, key: Key, data: Obj) -> Plan:
    ref = VPA.ref(*key)
    if "round" not in data:
        return _one(context, applier, ref)
    progress = Progress.read(data, "data.progress")
    if progress.round > time.time() + checkpoints.CLOCK_SKEW:
        raise BadInput("data.progress.round is in the future")
    if is_ignored(ref.namespace, context.settings):
        return Plan()
    try:
        return _Step(context, applier, ref, progress).run()
    except ApiError as error:
        if _may_pass(error) and not progress.is_late():
            raise
        # The next round tries again. A lasting fault would otherwise leave a dead letter in each.
        logs.lasting_failure("could not finish a round", error)
        return Plan()


def _one(context: Context[SizingSettings], applier: Applier, ref: Ref) -> Plan:
    if (vpa := find(context.kube, ref)) and is_ours(vpa, context.settings):
        namespace = Namespace(context, ref.namespace, time.time(), many=False)
        checkpoint = context.kube.get(CHECKPOINT.ref(ref.namespace, ref.name))
        error = _attempt(Update(context, applier, namespace, context.settings.tuning, 0), vpa, checkpoint)
        if error and _may_pass(error):
            raise error
    return Plan()


def _attempt(update: Update, vpa: Obj, checkpoint: Obj | None) -> Exception | None:
    """One VPA's failure does not keep the others from their turn."""
    try:
        update.run(vpa, checkpoint)
    except Exception as error:
        metrics.UPDATES.labels("failed").inc()
        logs.lasting_failure("could not update a VPA", error, target=VPA.ref_to(vpa))
        return error
    metrics.UPDATES.labels("sampled" if update.wrote_checkpoint else "unchanged").inc()
    return None


def _may_pass(error: Exception) -> bool:
    """Worth another delivery of the marker while the samples are still to be had. Others wait for the next round."""
    return isinstance(error, ApiError) and (error.code in (0, 409, 410, 429) or error.code >= 500)


class _Step:
    def __init__(self, context: Context[SizingSettings], applier: Applier, ref: Ref, progress: Progress) -> None:
        self._context, self._applier, self._ref, self._progress = context, applier, ref, progress
        self._kube, self._settings, self._tuning = context.kube, context.settings, context.settings.tuning
        self._namespace = Namespace(context, ref.namespace, progress.round, many=True)
        self._waiting: _Line = deque()
        # A round that starts late counts from now, and so ends those that have queued up behind it.
        self._began = time.time() if progress.after is None and progress.is_late() else progress.round
        self._reached, self._lock = progress.after, threading.Lock()
        self._stop_at: float | None = None
        self._errors: list[Exception] = []

    def run(self) -> Plan:
        if not self._take_over():
            for orphan in self._line_up()[:_COLLECTED_AT_ONCE]:  # First, so that slow writes cannot starve this.
                self._collect(orphan)
        with ThreadPoolExecutor(self._settings.update_worker_count) as pool:
            count = min(self._settings.update_worker_count, len(self._waiting))
            for worker in [pool.submit(contextvars.copy_context().run, self._work) for _ in range(count)]:
                worker.result()
        if self._waiting:
            progress = {"round": self._began, "after": self._reached}
            # The namespace remembers a list that failed, which the next step should try again.
            if not (any(map(_may_pass, self._errors)) or self._namespace.lacks_usage()):
                _warm.keep((self._context, self._ref, self._began, self._reached), (self._namespace, self._waiting))
            return Plan(markers=[Resume(NAME, self._ref.namespace, self._ref.name, progress)])
        if error := next(filter(_may_pass, self._errors), None):
            raise error
        return Plan()

    def _take_over(self) -> bool:
        """From the step before, until the next round is due. Only a new list shows whether that has begun."""
        left = _warm.take((self._context, self._ref, self._began, self._reached))
        if left is None or time.time() - self._began >= min(self._settings.recommender_interval, _LATE_SECONDS):
            return False
        self._namespace, self._waiting = left
        return True

    def _line_up(self) -> list[Obj]:
        """Returns the checkpoints that seem to have no VPA."""
        now, namespace, began = time.time(), self._ref.namespace, self._progress.round
        # VPAs first, so that a status cannot be replaced by one from an older checkpoint than its own.
        vpas = {
            vpa["metadata"]["name"]: json.dumps(vpa) if is_ours(vpa, self._settings) else None
            for vpa in listed(self._kube, VPA, namespace, limit=200)
        }
        saved = {each["metadata"]["name"]: _slim(each) for each in self._kube.items(CHECKPOINT, namespace, limit=200)}
        waiting = []
        for name, vpa in vpas.items():
            checkpoint = saved.pop(name, None)
            place = checkpoints.round_of(checkpoint, now), name
            if vpa and place[0] > began:
                return []  # A later round has begun, and does the rest. So rounds that run long do not pile up.
            # A first marker that comes again may owe a status to a VPA whose checkpoint it wrote.
            is_done = self._progress.after is not None and (place <= self._progress.after or place[0] == began)
            if vpa and not is_done:
                waiting.append((place, vpa, checkpoint))
        self._waiting.extend(sorted(waiting, key=lambda each: each[0]))
        return [each for each in saved.values() if checkpoints.is_old(each, self._settings, now)]

    def _collect(self, checkpoint: Obj) -> None:
        try:
            if self._kube.get(VPA.ref_to(checkpoint)) is None:
                self._applier.write(plan.delete(View(checkpoint, CHECKPOINT)))
        except EbbtideError as error:
            logs.lasting_failure("could not collect a checkpoint", error)

    def _work(self) -> None:
        applier = replace(self._applier, routine=True)
        while turn := self._take():
            update = Update(self._context, applier, self._namespace, self._tuning, self._began)
            if error := _attempt(update, *turn):
                self._errors.append(error)
            # The clock starts only now, so every invocation gets on, however slow its lists were.
            if self._stop_at is None:
                self._stop_at = time.monotonic() + self._settings.checkpoints_timeout

    def _take(self) -> tuple[Obj, Obj | None] | None:
        with self._lock:
            if not self._waiting or (self._stop_at is not None and time.monotonic() >= self._stop_at):
                return None
            self._reached, vpa, checkpoint = self._waiting.popleft()
            return json.loads(vpa), checkpoint


def _slim(checkpoint: Obj) -> Obj:
    kept = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "annotations")
    return compact(metadata={key: checkpoint["metadata"].get(key) for key in kept}, spec=checkpoint.get("spec"))
