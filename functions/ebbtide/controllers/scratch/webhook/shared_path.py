"""`POST /admit` runs `defaults` too, so the pods that come there may have opted in to that alone."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import TTLCache, cached

from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.scratch.settings import ScratchSettings
from ebbtide.controllers.scratch.webhook.cache import REFRESH_SECONDS
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import NAMESPACE, POD, Kind
from ebbtide.kube.objects import Obj
from ebbtide.kube.view import View
from ebbtide.resources import names
from ebbtide.runtime.admission import Mutator, Request, Response


@dataclass(frozen=True)
class _NamespaceView(View):
    kind: Kind = NAMESPACE

    @property
    def has_only_defaults(self) -> bool:
        defaults, scratch = (self.labels.get(key) == "enabled" for key in (names.DEFAULTS_OPT_IN, names.SCRATCH_OPT_IN))
        return defaults and not scratch


def on_shared_path(admit: Mutator[ScratchSettings], connect: Callable[[], Kube]) -> Mutator[ScratchSettings]:
    """Skips those pods, and any whose namespace cannot be read."""

    def is_ours(name: str) -> bool:
        try:
            found = connect().read(_NamespaceView, "", name) if name else None
        except EbbtideError as error:
            logs.lasting_failure("scratch passes over the pods that come to /admit", error)
            return False
        return not (found and found.has_only_defaults)

    # The wall clock also runs while Lambda has the process frozen.
    was_ours = cached(TTLCache(1024, REFRESH_SECONDS, time.time), lock=threading.Lock())(is_ours)

    def mutate(request: Request, settings: ScratchSettings) -> Obj | Response:
        if not (request.is_for(POD, "CREATE") and was_ours(request.namespace)):
            return request.object
        answer = admit(request, settings)
        # No refusal rests on cached labels.
        outdated = isinstance(answer, Response) and answer.refusal and not is_ours(request.namespace)
        return request.object if outdated else answer

    return mutate
