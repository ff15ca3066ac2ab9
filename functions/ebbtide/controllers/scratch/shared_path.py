"""On `/admit`, which `defaults` shares. An older webhook sends there the pods that opted in to `defaults` alone."""

import time
from collections.abc import Callable
from functools import lru_cache

from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.sizes import REFRESH_SECONDS
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import NAMESPACE, POD
from ebbtide.kube.objects import Obj, label
from ebbtide.resources import names
from ebbtide.runtime.admission import Mutator, Request, Response


def on_shared_path(admit: Mutator[ScratchSettings], connect: Callable[[], Kube]) -> Mutator[ScratchSettings]:
    """Passes over those pods, and over any whose namespace cannot be read."""

    def is_ours(name: str) -> bool:
        try:
            found = connect().get(NAMESPACE.ref("", name)) if name else None
        except EbbtideError as error:
            logs.lasting_failure("scratch passes over the pods that come to /admit", error)
            return False
        return label(found, names.SCRATCH_OPT_IN) == "enabled" or label(found, names.DEFAULTS_OPT_IN) != "enabled"

    @lru_cache(maxsize=1024)
    def was_ours(name: str, period: float) -> bool:
        return is_ours(name)

    def mutate(request: Request, settings: ScratchSettings) -> Obj | Response:
        if not (request.is_for(POD, "CREATE") and was_ours(request.namespace, time.time() // REFRESH_SECONDS)):
            return request.object
        said = admit(request, settings)
        outdated = isinstance(said, Response) and said.refusal and not is_ours(request.namespace)
        return request.object if outdated else said

    return mutate
