"""What a kubelet does for one pod: start it, restart it, report on it and stop it."""

import fcntl
import os
import shutil
import signal
import time
from pathlib import Path

from ebbtide.common.errors import BadInput
from ebbtide.common.times import format_time
from ebbtide.dev.container import Container
from ebbtide.dev.view import PodView
from ebbtide.kube.client import Kube
from ebbtide.kube.objects import Obj, compact
from ebbtide.resources import names
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.plan import Plan

# The API server removes a pod that is bound to no node at once, which would cut a run short.
#: Finalizer on a pod of the local node: holds it until its processes have ended.
FINALIZER = "ebbtide.dev/local-node"
#: Annotation on a pod of the local node: which of several such nodes runs it.
HOLDER = "ebbtide.dev/local-node-id"
_STABLE_AFTER = 10
_LONGEST_BACKOFF = 30


class LocalPod:
    def __init__(self, kube: Kube, folder: Path, *, outlives_us: bool) -> None:
        """Raises BlockingIOError if another process on this machine looks after the pod."""
        folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise
        self._kube, self._folder = kube, folder
        self.container = Container(kube, folder, outlives_us=outlives_us)
        self._started_at = time.time() if self.container.is_running else None
        self._state: Obj = {"running": {"startedAt": format_time(time.time())}}
        self._last_state: Obj = {}
        self._restarts = self._crashes = 0
        self._retry_at, self._kill_at = 0.0, float("inf")

    def sync(self, pod: PodView, node: str) -> None:
        if pod.is_deleting or pod.is_scheduled:
            if self.stop(pod.grace_period):
                self.release(pod)
        elif FINALIZER not in pod.finalizers or pod.annotations.get(HOLDER) != node:
            held = list(dict.fromkeys([*pod.finalizers, FINALIZER]))
            Applier(self._kube).apply(Plan([plan.patch_metadata(pod, finalizers=held, annotations={HOLDER: node})]))
        else:
            self._keep_running(pod)
            self._report(pod)

    def stop(self, grace: float) -> bool:
        """Whether the pod's processes have ended."""
        if self._kill_at == float("inf"):
            self._kill_at = time.monotonic() + grace
            self.container.signal(signal.SIGTERM)
        if self.container.is_running and time.monotonic() < self._kill_at:
            return False
        self.container.kill()
        return True

    def release(self, pod: PodView) -> None:
        Applier(self._kube).apply(Plan(plan.drop_finalizer(pod, FINALIZER)))

    def close(self, *, erase: bool) -> None:
        if erase:
            shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._lock)

    def _keep_running(self, pod: PodView) -> None:
        if self.container.is_running:
            self.container.renew_token(pod)
            return
        if self._started_at is not None:
            self._record_exit(self._started_at)
        if time.monotonic() < self._retry_at:
            return
        self.container.kill()
        try:
            self.container.start(pod)
        except (BadInput, ValueError, OSError) as error:
            self._state = {"waiting": {"reason": "CreateContainerConfigError", "message": str(error)}}
            self._retry_at = time.monotonic() + 1
        else:
            self._started_at = time.time()
            self._state = {"running": {"startedAt": format_time(self._started_at)}}

    def _record_exit(self, started_at: float) -> None:
        self.container.kill()
        code = self.container.exit_code
        ending = {"exitCode": 137, "reason": "ContainerStatusUnknown"}
        if code is not None:
            ending = {"exitCode": code, "reason": "Error" if code else "Completed"}
        times = {"startedAt": format_time(started_at), "finishedAt": format_time(time.time())}
        self._last_state, self._state = {"terminated": ending | times}, {"waiting": {"reason": "CrashLoopBackOff"}}
        self._crashes = self._crashes + 1 if time.time() - started_at < _STABLE_AFTER else 1
        self._retry_at = time.monotonic() + min(2 ** (self._crashes - 1) - 1, _LONGEST_BACKOFF)
        self._started_at, self._restarts = None, self._restarts + 1

    def _report(self, pod: PodView) -> None:
        ready = "running" in self._state
        if pod.shows(self._state, self._last_state, ready=ready):
            return
        container = compact(
            name=names.MAIN_CONTAINER,
            image=pod.image,
            ready=ready,
            restartCount=self._restarts,
            state=self._state,
            lastState=self._last_state,
        )
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": format_time(time.time())}
        phase = "Running" if ready or self._last_state else "Pending"
        status = {"phase": phase, "conditions": [condition], "containerStatuses": [container]}
        self._kube.patch(pod.ref, {"metadata": {"resourceVersion": pod.resource_version}, "status": status}, "status")
