"""Admission of pods: a request that covers the claim, a refusal of what cannot fit, and warnings about limits."""

import time
from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from ebbtide.common.model import OpenModel, Quantity
from ebbtide.controllers.scratch import metrics
from ebbtide.controllers.scratch.nodes.observe import read_policies
from ebbtide.controllers.scratch.nodes.view import NodeView, PodView
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.webhook.cache import WAIT_SECONDS, SizeCache
from ebbtide.controllers.scratch.webhook.sizes import Oversize, Sizes
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import POD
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
        self._sizes = SizeCache(lambda: _read_sizes(connect()))

    def __call__(self, request: Request, settings: ScratchSettings) -> Response:
        pod = request.object
        # A mirror pod only shows a pod that the kubelet already runs.
        if not request.is_for(POD, "CREATE") or PodView(pod).static_uid is not None:
            return Response(pod)
        PodSpec.read(pod.get("spec"), "spec")
        node = _Sized.read(spec := pod["spec"], "spec").node_name
        warnings, covered = list(storage.limit_warnings(spec)), storage.covered(spec)
        oversize = self._oversize(storage.claim(spec), node)
        if oversize and not oversize.warn_only:
            metrics.ADMISSIONS.labels("refused").inc()
            return Response(pod, warnings, f"{oversize.message} {_REMEDY}")
        metrics.ADMISSIONS.labels("oversized" if oversize else "unchanged" if covered == spec else "raised").inc()
        return Response(pod | {"spec": covered}, [oversize.message, *warnings] if oversize else warnings)

    def _oversize(self, claim: int, node: str) -> Oversize | None:
        """Old sizes may admit a pod, or warn of it. Only sizes read since it arrived can refuse it."""
        arrived, by_clock = time.monotonic(), time.time()
        suspected = self._sizes.recent().oversize(claim, node) if claim else None
        if suspected is None or suspected.warn_only:
            return suspected
        sizes = self._sizes.current(arrived + WAIT_SECONDS - time.monotonic(), since=by_clock)
        return sizes.oversize(claim, node) if sizes else replace(suspected, warn_only=True)


def _read_sizes(kube: Kube) -> Sizes:
    return Sizes.of(kube.read_all(NodeView, limit=200), read_policies(kube))
