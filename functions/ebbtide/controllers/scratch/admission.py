"""Admission of pods: a request that covers the claim, a refusal of what cannot fit, and warnings about limits."""

import time
from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from ebbtide.common.model import OpenModel, Quantity
from ebbtide.controllers.scratch import metrics
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.sizes import WAIT_SECONDS, Misfit, SizeCache, read_sizes
from ebbtide.controllers.scratch.usage import MIRROR
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import annotation
from ebbtide.pods import storage
from ebbtide.resources.workspace.schema import Named, PodSpec
from ebbtide.runtime.admission import Request, Response

_REMEDY = "Lower its ephemeral-storage requests or the sizeLimit of its emptyDirs."


class _EmptyDir(OpenModel):
    size_limit: Quantity | None = None


class _Volume(Named):
    empty_dir: _EmptyDir | None = None


class _Sized(OpenModel):
    """What the claim reads, besides the containers."""

    volumes: list[_Volume] = Field(default_factory=list)
    overhead: dict[str, Quantity] = Field(default_factory=dict)
    node_name: str = ""


class Admission:
    """A mutator. Keep it for the life of the process, as it holds the sizes of the nodes."""

    def __init__(self, connect: Callable[[], Kube]) -> None:
        """`connect` is called for each reading of the sizes. While it fails, no pod is refused."""
        self._sizes = SizeCache(lambda: read_sizes(connect()))

    def __call__(self, request: Request, settings: ScratchSettings) -> Response:
        pod = request.object
        # A mirror only shows a pod that the kubelet already runs.
        if not request.is_for(POD, "CREATE") or annotation(pod, MIRROR) is not None:
            return Response(pod)
        PodSpec.read(pod.get("spec"), "spec")
        node = _Sized.read(spec := pod["spec"], "spec").node_name
        warnings, covered = list(storage.surprises(spec)), storage.covered(spec)
        misfit = self._misfit(storage.claim(spec), node)
        if misfit and not misfit.tolerated:
            metrics.ADMISSIONS.labels("refused").inc()
            return Response(pod, warnings, f"{misfit.words} {_REMEDY}")
        metrics.ADMISSIONS.labels("oversized" if misfit else "unchanged" if covered == spec else "raised").inc()
        return Response(pod | {"spec": covered}, [misfit.words, *warnings] if misfit else warnings)

    def _misfit(self, claim: int, node: str) -> Misfit | None:
        """Old sizes may admit a pod, or warn of it. Only sizes read since it arrived can refuse it."""
        arrived = time.monotonic()
        suspected = self._sizes.recent().misfit(claim, node) if claim else None
        if suspected is None or suspected.tolerated:
            return suspected
        sizes = self._sizes.current(arrived + WAIT_SECONDS - time.monotonic())
        return sizes.misfit(claim, node) if sizes else replace(suspected, tolerated=True)
