"""Brings one VPA up to date: first its checkpoint, then its status."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.controllers.sizing import metrics, status
from ebbtide.controllers.sizing.decide import decide
from ebbtide.controllers.sizing.observe import NamespaceReader
from ebbtide.controllers.sizing.observed import Observed
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.controllers.sizing.sources.prometheus import NoHistory
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.resources.sizing.view import CheckpointView, VpaView
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import MAX_ATTEMPTS
from ebbtide.runtime.plan import Write


@dataclass
class VpaUpdate:
    context: Context[SizingSettings]
    applier: Applier
    reader: NamespaceReader
    #: When the pass began. Outside a pass it is 0, and the checkpoint keeps the time that it has.
    began: float = 0
    _stored_samples: bool = False

    def run(self, vpa: VpaView, checkpoint: CheckpointView | None) -> Exception | None:
        """Returns its failure, which must not hold up other VPAs."""
        try:
            self._retry_conflicts(vpa, checkpoint)
        except Exception as error:
            metrics.UPDATES.labels("failed").inc()
            logs.lasting_failure("could not update a VPA", error, target=vpa.ref)
            return error
        metrics.UPDATES.labels("sampled" if self._stored_samples else "unchanged").inc()
        return None

    def _retry_conflicts(self, vpa: VpaView, checkpoint: CheckpointView | None) -> None:
        """After a conflict, the same samples go into what the winner wrote. Those that it has already are ignored."""
        kube, ref, observed = self.context.kube, vpa.ref, self.reader.observe(vpa)
        for _ in range(MAX_ATTEMPTS):
            try:
                return self._attempt(vpa, checkpoint, observed)
            except ApiError as error:
                if not error.is_stale(ref):  # This covers the checkpoint, which has the same name.
                    raise
            metrics.UPDATES.labels("conflict").inc()
            fresh = kube.read(VpaView, ref.namespace, ref.name)
            if fresh is None or not self.context.settings.serves_vpa(fresh):
                return None
            if fresh.spec != vpa.spec:
                observed = self.reader.observe(fresh)
            vpa, checkpoint = fresh, kube.read(CheckpointView, ref.namespace, ref.name)
        raise ApiError(409, f"{ref} kept changing for {MAX_ATTEMPTS} attempts")

    def _attempt(self, vpa: VpaView, checkpoint: CheckpointView | None, observed: Observed) -> None:
        now = time.time()
        try:
            imported = {} if checkpoint else self.reader.first_histories(vpa, observed, now)
            decision = decide(vpa, checkpoint, imported, observed, self.context.settings, self.began, now)
        except NoHistory as error:
            self._report_failure(vpa, Condition("FetchingHistory", True, "PrometheusFailed", str(error)))
            raise
        except BadInput as error:
            self._report_failure(vpa, Condition("ConfigUnsupported", True, "Unreadable", str(error)))
            raise
        if decision.checkpoint:
            self.applier.write(decision.checkpoint)
            self._stored_samples = True
            for kind, count in decision.new_samples.items():
                metrics.SAMPLES.labels(kind).inc(count)
        self._write(decision.status)

    def _report_failure(self, vpa: VpaView, why: Condition) -> None:
        self._write(status.report_failure(vpa, why, time.time()))

    def _write(self, writes: Iterable[Write]) -> None:
        for write in writes:
            self.applier.write(write)
