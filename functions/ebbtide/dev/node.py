"""Runs the pods of workspaces as local processes, in a cluster that has no nodes."""

import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.dev.pod import FINALIZER, LocalPod
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import POD, STATEFUL_SET
from ebbtide.kube.objects import Obj, finalizers, is_deleting
from ebbtide.kube.watcher import Key, Watcher
from ebbtide.resources import names

_TICK_SECONDS = 0.2
_DRAIN_SECONDS = 3
_ORPHAN_GRACE_SECONDS = 600


class LocalNode:
    def __init__(self, kube: Kube, folder: Path, *, disposable: bool) -> None:
        """In a `disposable` cluster everything dies with us. In any other, a run goes on and is taken over later."""
        self._kube, self._folder, self._disposable = kube, folder, disposable
        self._seen: dict[Key, Obj] = {}
        self._local: dict[str, LocalPod] = {}
        self._nudge = threading.Event()

    def run(self, stop: threading.Event) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        follower = Watcher(self._kube, POD, self._note, labels=names.WORKSPACE_LABEL)
        threading.Thread(target=follower.run, args=(stop,), daemon=True).start()
        while not stop.is_set():
            self._nudge.clear()
            self._tend_all()
            self._nudge.wait(_TICK_SECONDS)
        self._shut_down()

    def _note(self, key: Key, pod: Obj | None) -> None:
        if pod is None:
            self._seen.pop(key, None)
        else:
            self._seen[key] = pod
        self._nudge.set()

    def _tend_all(self) -> None:
        pods = {pod["metadata"]["uid"]: pod for pod in list(self._seen.values()) if _is_ours(pod)}
        for uid, pod in pods.items():
            try:
                if uid not in self._local:
                    self._local[uid] = LocalPod(self._kube, self._folder / uid, outlives_us=not self._disposable)
                self._local[uid].tend(pod)
            except BlockingIOError:
                continue
            except Exception as error:
                if not (isinstance(error, ApiError) and error.code in (404, 409)):  # The watch will bring the news.
                    logs.failure("could not tend a pod", error, object=POD.ref_to(pod))
        for uid in self._local.keys() - pods.keys():
            if self._local[uid].stop(_ORPHAN_GRACE_SECONDS):
                self._local.pop(uid).close(erase=True)

    def _shut_down(self) -> None:
        for local in self._local.values():
            if self._disposable:
                local.container.kill()
            else:
                local.container.signal(signal.SIGUSR1)
        give_up_at = time.monotonic() + _DRAIN_SECONDS
        while any(local.container.is_running for local in self._local.values()) and time.monotonic() < give_up_at:
            time.sleep(0.05)
        # Without this, a pod that is deleted while no node runs would never go.
        with suppress(EbbtideError):
            for pod in [] if self._disposable else list(self._seen.values()):
                if (ours := self._local.get(pod["metadata"]["uid"])) and not ours.container.is_running:
                    ours.release(pod)
        for local in self._local.values():
            local.close(erase=False)


def _is_ours(pod: Obj) -> bool:
    unclaimed = not pod["spec"].get("nodeName") and not is_deleting(pod) and STATEFUL_SET.owner_of(pod) is not None
    return unclaimed or FINALIZER in finalizers(pod)
