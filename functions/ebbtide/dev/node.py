"""Runs the pods of workspaces as local processes, in a cluster that has no nodes."""

import signal
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

from ebbtide.common import logs
from ebbtide.common.errors import EbbtideError
from ebbtide.dev.pod import FINALIZER, HOLDER, LocalPod
from ebbtide.dev.view import PodView
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import POD, STATEFUL_SET
from ebbtide.kube.objects import Obj
from ebbtide.kube.watcher import Key, Watcher
from ebbtide.resources import names

_TICK_SECONDS = 0.2
_DRAIN_SECONDS = 3
_ORPHAN_GRACE_SECONDS = 600


class LocalNode:
    def __init__(self, kube: Kube, folder: Path, *, disposable: bool) -> None:
        """In a `disposable` cluster everything dies with us. In any other, a run goes on and is taken over later."""
        self._kube, self._folder, self._disposable = kube, folder, disposable
        self._id = ""
        self._pods: dict[Key, PodView] = {}
        self._local: dict[str, LocalPod] = {}
        self._changed = threading.Event()

    def run(self, stop: threading.Event) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):  # A link is made whole or not at all.
            (self._folder / "id").symlink_to(uuid.uuid4().hex)
        self._id = (self._folder / "id").readlink().name
        watcher = Watcher(self._kube, POD, self._on_change, labels=names.WORKSPACE_LABEL)
        threading.Thread(target=watcher.run, args=(stop,), daemon=True).start()
        while not stop.is_set():
            self._changed.clear()
            self._sync_all()
            self._changed.wait(_TICK_SECONDS)
        self._shut_down()

    def _on_change(self, key: Key, pod: Obj | None) -> None:
        if pod is None:
            self._pods.pop(key, None)
        else:
            self._pods[key] = PodView(pod)
        self._changed.set()

    def _sync_all(self) -> None:
        pods = {pod.uid: pod for pod in list(self._pods.values()) if _is_ours(pod, self._id)}
        for uid, pod in pods.items():
            try:
                if uid not in self._local:
                    self._local[uid] = LocalPod(self._kube, self._folder / uid, outlives_us=not self._disposable)
                self._local[uid].sync(pod, self._id)
            except BlockingIOError:
                continue
            except Exception as error:
                if not (isinstance(error, ApiError) and error.code in (404, 409)):  # The watch will bring the news.
                    logs.failure("could not tend a pod", error, object=pod.ref)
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
            for pod in [] if self._disposable else list(self._pods.values()):
                if (ours := self._local.get(pod.uid)) and not ours.container.is_running:
                    ours.release(pod)
        for local in self._local.values():
            local.close(erase=False)


def _is_ours(pod: PodView, node: str) -> bool:
    if FINALIZER not in pod.finalizers:
        return not pod.is_scheduled and not pod.is_deleting and pod.owner(STATEFUL_SET) is not None
    # The node of a pod that is overdue has gone for good, and any other may let the pod go.
    is_overdue = pod.deleted_at is not None and time.time() > pod.deleted_at + pod.grace_period
    return is_overdue or pod.annotations.get(HOLDER, node) == node
