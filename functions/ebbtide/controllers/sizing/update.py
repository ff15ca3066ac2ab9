"""Brings one VPA up to date: first its checkpoint, then its status."""

import time
from dataclasses import dataclass

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers.sizing import checkpoints, decide, metrics
from ebbtide.controllers.sizing.observe import Namespace, Observed
from ebbtide.controllers.sizing.prometheus import NoHistory
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.survey import is_ours
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import CHECKPOINT, VPA
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import MAX_ATTEMPTS
from ebbtide.runtime.plan import Write


class _Overtaken(Exception):
    """Someone wrote after we read."""


@dataclass
class Update:
    context: Context[SizingSettings]
    applier: Applier
    namespace: Namespace
    tuning: Tuning
    #: The round to note on the checkpoint. Outside one it is 0, and the note stays.
    began: float
    wrote_checkpoint: bool = False

    def run(self, vpa: Obj, checkpoint: Obj | None) -> None:
        """After a conflict, the same samples go into what the winner wrote. Those that it has already are ignored."""
        kube, ref, observed = self.context.kube, VPA.ref_to(vpa), self.namespace.observe(vpa)
        for _ in range(MAX_ATTEMPTS):
            try:
                return self._attempt(vpa, checkpoint, observed)
            except _Overtaken:
                metrics.UPDATES.labels("conflict").inc()
            if (fresh := kube.get(ref)) is None or not is_ours(fresh, self.context.settings):
                return None
            if fresh["spec"] != vpa["spec"]:
                observed = self.namespace.observe(fresh)
            vpa, checkpoint = fresh, kube.get(CHECKPOINT.ref(ref.namespace, ref.name))
        raise ApiError(409, f"{ref} kept changing for {MAX_ATTEMPTS} passes")

    def _attempt(self, vpa: Obj, checkpoint: Obj | None, observed: Observed) -> None:
        now, target = time.time(), checkpoints.target_of(vpa, observed.selector)
        try:
            if checkpoint:
                histories = checkpoints.load(checkpoint, self.tuning)
                if checkpoints.is_of_another(checkpoint, target):
                    histories = {}
            else:
                histories = self.namespace.first_histories(vpa, observed, now)
            is_import = checkpoint is None and bool(histories)
            taken = decide.enter(vpa, histories, observed, self.tuning, now)
            status = decide.status(vpa, histories, observed, self.context.settings, now)
        except NoHistory as error:
            self._hold(vpa, "FetchingHistory", "PrometheusFailed", error)
        except BadInput as error:
            self._hold(vpa, "ConfigUnsupported", "Unreadable", error)
        else:
            if taken or is_import:
                began = max(self.began, checkpoints.round_of(checkpoint, now))
                self._write(checkpoints.write(VPA.ref_to(vpa), checkpoint, histories, began, target))
                self.wrote_checkpoint = True
                for kind, count in taken.items():
                    metrics.SAMPLES.labels(kind).inc(count)
            self._write(*status)

    def _hold(self, vpa: Obj, type_: str, reason: str, error: EbbtideError) -> None:
        self._write(*decide.held(vpa, Condition(type_, True, reason, str(error)), time.time()))
        raise error

    def _write(self, *writes: Write) -> None:
        for write in writes:
            try:
                self.applier.write(write)
            except ApiError as error:
                if error.code == 409 or error.is_absence_of(write.ref):
                    raise _Overtaken from None
                raise
